import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Caps } from "../../../spec/caps.js";
import type { RunForm } from "../../api.js";
import { call, type Output, useAction, useApi } from "../api.js";
import { CapFields } from "../caps.js";
import { Diagram } from "../diagram.js";
import { count, dollars, linkTo } from "../format.js";
import { Await, Card, Choice, Form, Heading, Problem } from "../parts.js";
import { Chat } from "./chat.js";
import { argumentsOf, SchemaFields, type Typed } from "./fields.js";

const RUN_FIELDS = Object.entries({
  model: { description: "A profile's or a model's name" },
  namespace: { description: "Whose memory to use" },
  docs: { description: "A folder to search" },
});

export function WorkflowPage(given: { workflow: string; thread?: string }): JSX.Element {
  const signature = useApi("signature", { workflow: given.workflow });
  const threads = useApi("threads", { limit: 50 }).data;
  const { workflow, thread } = given;
  const open = (name: string): void =>
    void (location.hash = name ? linkTo("workflows", workflow, name) : linkTo("workflows", workflow));
  const named = new Set([
    ...(thread ? [thread] : []),
    ...(threads ?? []).map((known) => known.thread).filter((name) => !/^t-[\da-f]{12}$/.test(name)),
  ]);
  return (
    <>
      <Heading title={workflow} about={signature.data?.description}>
        {named.size > 0 && (
          <Choice
            name="Thread"
            value={thread ?? ""}
            onChange={open}
            options={[
              ["", "No thread"],
              ...Array.from(named, (name): [string, string] => [name, `Thread: ${name}`]),
            ]}
          />
        )}
        <button type="button" onClick={() => open(`chat-${Math.random().toString(16).slice(2, 10)}`)}>
          New chat
        </button>
      </Heading>
      <Await of={signature}>{(known) => <Starter {...given} signature={known} />}</Await>
    </>
  );
}

function Starter({
  workflow,
  thread,
  signature: { fields, required },
}: {
  workflow: string;
  thread?: string;
  signature: Output<"signature">;
}): JSX.Element {
  const [typed, setTyped] = useState<Typed>({});
  const [{ model, namespace, docs }, setOptions] = useState<Typed>({});
  const [caps, setCaps] = useState<Caps>({});
  const [sent, setSent] = useState(0);
  const { act, error, isBusy } = useAction();
  const usual = useApi("defaults", { thread }).data;
  const order: RunForm = {
    workflow,
    thread,
    caps,
    args: argumentsOf(fields, typed),
    model: model || undefined,
    namespace: namespace || usual?.namespace,
    docs: docs ? [docs] : undefined,
  };
  const diagram = useApi("diagram", { workflow, args: { ...order.args, goal: undefined } }, { delay: 200 });

  const start = async (): Promise<void> => {
    const { run } = await call("start", order);
    if (!thread) location.hash = linkTo("runs", run);
    setTyped(({ goal: _, ...rest }) => rest);
    setSent(sent + 1);
  };
  const those = (isMain: boolean): JSX.Element => (
    <SchemaFields
      fields={Object.entries(fields).filter(
        ([name]) => (name === "goal" || required.includes(name)) === isMain,
      )}
      required={required}
      typed={typed}
      onChange={setTyped}
    />
  );
  return (
    <div class="halves is-ragged">
      <div class="stack">
        <Card title={thread ? "Chat" : "Start a run"}>
          {thread && usual && <Chat thread={thread} namespace={usual.namespace} version={sent} />}
          <Form onSubmit={() => act(start)}>
            {those(true)}
            <details>
              <summary>Options</summary>
              <div class="form">
                {those(false)}
                <SchemaFields
                  fields={RUN_FIELDS}
                  required={[]}
                  typed={{ model, namespace, docs } as Typed}
                  onChange={setOptions}
                />
              </div>
            </details>
            <details>
              <summary>Caps</summary>
              <div class="form">
                <CapFields caps={caps} usual={usual?.caps} onChange={setCaps} />
              </div>
            </details>
            <Problem error={error} />
            <div class="row">
              <button type="submit" class="primary" aria-disabled={isBusy}>
                {thread ? "Send" : "Start the run"}
              </button>
              <small>Ctrl-Enter</small>
            </div>
          </Form>
        </Card>
        <Plan
          order={{
            ...order,
            args: required.includes("goal") ? { goal: "A goal of a few words", ...order.args } : order.args,
          }}
        />
      </div>
      <Card title="Graph">
        <Await of={diagram.data ? { data: diagram.data } : diagram}>{(svg) => <Diagram svg={svg} />}</Await>
      </Card>
    </div>
  );
}

function Plan({ order }: { order: RunForm }): JSX.Element {
  const { data: plan, error } = useApi("plan", order, { delay: 400 });
  const cells = ({ calls, tokens, usd }: Output<"plan">["typical"]): JSX.Element[] =>
    [count(calls), count(tokens), usd === null ? "no price" : dollars(usd)].map((text, index) => (
      <td key={index} class="number">
        {text}
      </td>
    ));
  return (
    <Card title="Plan" aside={<small>known before any request</small>}>
      {error || !plan ? (
        <p class="padded soft">{error ?? "Working it out…"}</p>
      ) : (
        <>
          <table>
            <thead>
              <tr>
                <th class="grow" />
                <th class="number">Calls</th>
                <th class="number">Tokens</th>
                <th class="number">Cost</th>
              </tr>
            </thead>
            <tbody>
              <tr class="strong">
                <td class="grow">At most</td>
                {cells(plan)}
              </tr>
              <tr class="strong">
                <td class="grow">A typical run</td>
                {cells(plan.typical)}
              </tr>
              {plan.nodes.map((node) => (
                <tr key={node.node} class="soft">
                  <td class="grow">{node.node}, at most</td>
                  {cells(node)}
                </tr>
              ))}
            </tbody>
          </table>
          {plan.notes.map((note) => (
            <p key={note} class="padded soft">
              {note}
            </p>
          ))}
        </>
      )}
    </Card>
  );
}
