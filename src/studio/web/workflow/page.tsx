import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Caps } from "../../../spec/caps.js";
import type { JsonSchema } from "../../../spec/data/fields.js";
import type { RunForm } from "../../api.js";
import { call, type Output, useAction, useApi } from "../api.js";
import { CapFields } from "../caps.js";
import { Diagram } from "../diagram.js";
import { count, dollars, linkTo } from "../format.js";
import { Alert, Await, Button, Card, Choice, Form, Heading, Submit } from "../parts.js";
import { ChatLog } from "./chat.js";
import { argumentsOf, type FormValues, SchemaFields } from "./fields.js";

const RUN_FIELDS = Object.entries({
  model: { description: "A profile's or a model's name" },
  namespace: { description: "Whose memory to use" },
  docs: { description: "A folder to search" },
});

type PageProps = { workflow: string; thread?: string };
const LIST_FIELDS: [string, JsonSchema][] = [
  ["out", { type: "string", description: "A .csv, .xlsx or .jsonl file to write the table to" }],
  [
    "sample",
    { type: "integer", minimum: 1, description: "Try this many items first, and see what all would cost" },
  ],
];
const READING_FIELDS: [string, JsonSchema][] = [
  [
    "reuse",
    { type: "string", description: 'With "last", it pays only for items that are new since the last run' },
  ],
  ["sheet", { type: "string", description: "The only sheet to read of a workbook" }],
  ["encoding", { type: "string", description: "The file's encoding, such as windows-1252" }],
];

type StartFormProps = PageProps & { signature: Output<"signature"> };

export function WorkflowPage({ workflow, thread }: PageProps): JSX.Element {
  const signature = useApi("signature", { workflow });
  const threads = useApi("threads", { limit: 50 }).data;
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
            options={["", ...named]}
            label={(name) => (name ? `Thread: ${name}` : "No thread")}
          />
        )}
        <Button onClick={() => open(`chat-${Math.random().toString(16).slice(2, 10)}`)}>New chat</Button>
      </Heading>
      <Await of={signature}>
        {(known) => <StartForm workflow={workflow} thread={thread} signature={known} />}
      </Await>
    </>
  );
}

function StartForm({ workflow, thread, signature }: StartFormProps): JSX.Element {
  const { fields, required } = signature;
  const [values, setValues] = useState<FormValues>({});
  const [options, setOptions] = useState<FormValues>({});
  const [caps, setCaps] = useState<Caps>({});
  const [sent, setSent] = useState(0);
  const { act, error, isBusy } = useAction();
  const defaults = useApi("defaults", { thread }).data;
  const form: RunForm = {
    workflow,
    thread,
    caps,
    args: argumentsOf(fields, values),
    model: options.model || undefined,
    namespace: options.namespace || defaults?.namespace,
    docs: options.docs ? [options.docs] : undefined,
    out: options.out || undefined,
    sample: options.sample ? Number(options.sample) : undefined,
    reuse: options.reuse || undefined,
    sheet: options.sheet || undefined,
    encoding: options.encoding || undefined,
  };
  const diagram = useApi("diagram", { workflow, args: { ...form.args, goal: undefined } }, { delay: 200 });

  const start = async (): Promise<void> => {
    const { run } = await call("start", form);
    if (!thread) location.hash = linkTo("runs", run);
    setValues(({ goal: _, ...rest }) => rest);
    setSent(sent + 1);
  };
  const isMain = (name: string): boolean =>
    name === "goal" ||
    required.includes(name) ||
    (fields[name]?.format === "schema" && "default" in fields[name]);
  const takesList = required.some((name) => fields[name]?.format === "items");
  const mainFields = Object.entries(fields).filter(([name]) => isMain(name));
  const otherFields = Object.entries(fields).filter(([name]) => !isMain(name));
  const sampleArgs = required.includes("goal") ? { goal: "A goal of a few words" } : {};
  return (
    <div class="halves is-ragged">
      <div class="stack">
        <Card title={thread ? "Chat" : "Start a run"}>
          {thread && defaults && <ChatLog thread={thread} namespace={defaults.namespace} version={sent} />}
          <Form onSubmit={() => act(start)}>
            <SchemaFields fields={mainFields} required={required} values={values} onChange={setValues} />
            {takesList && <SchemaFields fields={LIST_FIELDS} values={options} onChange={setOptions} />}
            <details>
              <summary>Options</summary>
              <div class="form">
                <SchemaFields fields={otherFields} values={values} onChange={setValues} />
                {takesList && <SchemaFields fields={READING_FIELDS} values={options} onChange={setOptions} />}
                <SchemaFields fields={RUN_FIELDS} values={options} onChange={setOptions} />
              </div>
            </details>
            <details>
              <summary>Caps</summary>
              <div class="form">
                <CapFields caps={caps} defaults={defaults?.caps} onChange={setCaps} />
              </div>
            </details>
            <Alert error={error} />
            <div class="row">
              <Submit isBusy={isBusy}>{thread ? "Send" : "Start the run"}</Submit>
              <small>Ctrl-Enter</small>
            </div>
          </Form>
        </Card>
        <Plan form={{ ...form, args: { ...sampleArgs, ...form.args } }} />
      </div>
      <Card title="Graph">
        <Await of={diagram.data ? { data: diagram.data } : diagram}>{(svg) => <Diagram svg={svg} />}</Await>
      </Card>
    </div>
  );
}

function Plan({ form }: { form: RunForm }): JSX.Element {
  const { data: plan, error } = useApi("plan", form, { delay: 400 });
  const row = (name: string, figures: Output<"plan">["typical"], style: string): JSX.Element => (
    <tr key={name} class={style}>
      <td class="grow">{name}</td>
      <td class="number">{count(figures.calls)}</td>
      <td class="number">{count(figures.tokens)}</td>
      <td class="number">{dollars(figures.usd)}</td>
    </tr>
  );
  return (
    <Card title="Plan" aside={<small>known before any request</small>}>
      {error || !plan ? (
        <p class="padded soft">{error ?? "Working it out…"}</p>
      ) : (
        <>
          <p class="padded">{plan.summary}</p>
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
              {row("At most", plan, "strong")}
              {row("A typical run", plan.typical, "strong")}
              {plan.nodes.map((node) => row(`${node.node}, at most`, node, "soft"))}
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
