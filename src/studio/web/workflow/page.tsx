import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Fields } from "../../../spec/data/fields.js";
import type { RunForm } from "../../start-endpoints.js";
import { linkTo } from "../address.js";
import { call, type Output, useApi } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { CAP_NAMES, CapFields } from "../controls/caps.js";
import { SchemaFields } from "../controls/fields.js";
import { Form, Section } from "../controls/form.js";
import { Diagram } from "../diagram.js";
import { Await, Button, Card, Heading } from "../parts.js";
import { copyDraft, useDraft } from "../storage.js";
import { ChatLog } from "./chat.js";
import { PlanCard } from "./plan.js";

const MAIN_OPTIONS = ["out", "sample"];

type PageProps = { workflow: string; thread?: string };
type Draft = Pick<RunForm, "args" | "options">;

const BLANK: Draft = { args: {}, options: {} };

function changed(values: Draft["args"], base: Draft["args"]): Draft["args"] {
  return Object.fromEntries(Object.entries(values).filter(([name, text]) => text !== (base[name] ?? "")));
}

export function WorkflowPage({ workflow, thread }: PageProps): JSX.Element {
  const page = useApi("startPage", { workflow, thread });
  const newChat = (): void => {
    const name = `chat-${Math.random().toString(16).slice(2, 10)}`;
    copyDraft(["start", workflow, thread ?? ""], ["start", workflow, name]);
    location.hash = linkTo("workflows", workflow, name);
  };
  return (
    <>
      <Heading title={workflow} about={page.data?.description}>
        {thread && <a href={linkTo("threads", thread)}>Thread {thread}</a>}
        <Button onClick={newChat}>New chat</Button>
      </Heading>
      <Await of={page}>{(known) => <StartForm workflow={workflow} thread={thread} page={known} />}</Await>
    </>
  );
}

function split(fields: Fields, isFirst: (name: string) => boolean): [Fields, Fields] {
  const part = (isWanted: boolean): Fields =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => isFirst(name) === isWanted));
  return [part(true), part(false)];
}

function StartForm({ workflow, thread, page }: PageProps & { page: Output<"startPage"> }): JSX.Element {
  const { fields, required, caps } = page;
  // Only what differs from the thread's settings is kept here, so that an old draft cannot undo a cap that was set elsewhere.
  const [saved, setSaved] = useState(page.saved ?? BLANK);
  const [changes, setChanges] = useDraft<Draft>(["start", workflow, thread ?? ""], BLANK);
  const draft = {
    args: { ...saved.args, ...changes.args },
    options: { ...saved.options, ...changes.options },
  };
  const setDraft = (next: Draft, base = saved): void =>
    setChanges({ args: changed(next.args, base.args), options: changed(next.options, base.options) });
  const { args, options } = draft;
  const form: RunForm = { workflow, thread, args, options };
  const diagram = useApi(
    "formDiagram",
    { workflow, args: { ...args, goal: "" }, options: {} },
    { delay: 200 },
  );
  const [sent, setSent] = useState(0);
  const task = useTask();
  // The user may go on typing while a message is on its way.
  const latest = useRef(draft);
  latest.current = draft;

  const start = async (): Promise<void> => {
    const { run } = await call("start", form);
    if (!thread) return void (location.hash = linkTo("runs", run));
    const base = { args: { ...args, goal: "" }, options };
    const { goal = "" } = latest.current.args;
    setSaved(base);
    setDraft(
      { ...latest.current, args: { ...latest.current.args, goal: goal === args.goal ? "" : goal } },
      base,
    );
    setSent(sent + 1);
  };
  const isMain = (name: string): boolean =>
    name === "goal" ||
    required.includes(name) ||
    (fields[name]?.format === "schema" && "default" in fields[name]);
  const [mainArgs, otherArgs] = split(fields, isMain);
  const [mainOptions, otherOptions] = split(page.options, (name) => MAIN_OPTIONS.includes(name));
  const ofArgs = { values: args, onChange: (values: Draft["args"]) => setDraft({ ...draft, args: values }) };
  const ofOptions = {
    values: options,
    onChange: (values: Draft["options"]) => setDraft({ ...draft, options: values }),
  };
  const footer = (
    <>
      <Action task={task} kind="primary">
        {thread ? "Send" : "Start the run"}
      </Action>
      <small>Ctrl-Enter</small>
    </>
  );
  return (
    <div class="halves is-ragged">
      <div class="stack">
        <Card title={thread ? "Chat" : "Start a run"}>
          {thread && <ChatLog thread={thread} version={sent} />}
          <Form
            task={task}
            onSubmit={start}
            names={[...Object.keys({ ...fields, ...page.options }), ...CAP_NAMES]}
            footer={footer}
          >
            <SchemaFields fields={mainArgs} required={required} {...ofArgs} />
            <SchemaFields fields={mainOptions} {...ofOptions} />
            <Section
              title="Options"
              hasValues={
                Object.keys(otherArgs).some((name) => args[name]) ||
                Object.keys(otherOptions).some((name) => options[name])
              }
            >
              <SchemaFields fields={otherArgs} {...ofArgs} />
              <SchemaFields fields={otherOptions} {...ofOptions} />
            </Section>
            <Section title="Caps" hasValues={CAP_NAMES.some((name) => options[name])}>
              <CapFields defaults={caps} {...ofOptions} />
            </Section>
          </Form>
        </Card>
        <PlanCard form={form} needsGoal={required.includes("goal")} />
      </div>
      <Card title="Graph">
        <Await of={diagram.data ? { data: diagram.data } : diagram}>{(svg) => <Diagram svg={svg} />}</Await>
      </Card>
    </div>
  );
}
