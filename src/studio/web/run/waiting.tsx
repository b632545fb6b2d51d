import type { JSX } from "preact";
import { useRef } from "preact/hooks";
import type { JsonSchema } from "../../../spec/data/fields.js";
import {
  type Decision,
  escapeInvisible,
  isPending,
  type Resolution,
  type Waiting,
} from "../../../spec/run/waiting.js";
import { usePage } from "../address.js";
import { call, type LiveRun, type Output, useApi } from "../api.js";
import { Action, type Task, useHasSettled, useTask } from "../controls/action.js";
import { Form, FormField } from "../controls/form.js";
import { Pager, Table } from "../controls/table.js";
import { plural, pretty, timeOf } from "../format.js";
import { Alert, Card, TextInput, Verbatim } from "../parts.js";
import { useDraft } from "../storage.js";

const MAX_OPEN = 5;

const TITLES = {
  question: "A question for you",
  approval: "This call needs your approval",
  unknown_outcome: "awf did not see this call finish. Did it take effect?",
  repeat: "This step has called the tool before. Call it again?",
};

type Answered = Output<"answers">["rows"][number];

/** What a run asks of people. A request that has been shown keeps its place once it is decided, so that no other moves under the pointer. */
export function Requests({
  run: { run, waiting, updatedAt },
  onChange,
}: {
  run: LiveRun;
  onChange: () => void;
}): JSX.Element {
  const shown = useRef(new Map<string, { request: Waiting; answered?: Answered }>()).current;
  const version = `${updatedAt} ${waiting.length}`;
  const latest = useApi("answers", { run }, { version }).data?.rows ?? [];
  const listed = useApi("answers", { run, page: usePage("answers") }, { version }).data;
  const pendingFirst = waiting.toSorted((a, b) => Number(isPending(b)) - Number(isPending(a)));
  for (const request of pendingFirst.slice(0, MAX_OPEN)) shown.set(request.id, { request });
  for (const answered of latest)
    if (shown.has(answered.id)) shown.set(answered.id, { request: answered, answered });

  const hidden = waiting.filter(({ id }) => !shown.has(id)).length;
  const earlier = listed?.rows.filter(({ id }) => !shown.has(id)) ?? [];
  return (
    <>
      {Array.from(shown.values(), ({ request, answered }) => (
        <Request
          key={request.id}
          request={request}
          answered={answered}
          isOpen={!answered && waiting.some(({ id }) => id === request.id)}
          onChange={onChange}
        />
      ))}
      {hidden > 0 && <p class="notice">{plural(hidden, "more request")} will follow.</p>}
      {earlier.length > 0 && (
        <Card title="Decisions">
          <Table
            name="Decisions"
            columns={[
              ["Request", "grow"],
              ["Outcome", "wraps"],
            ]}
            rows={earlier.map((one) => [
              one.kind === "question"
                ? one.question
                : `${one.tool} ${escapeInvisible(JSON.stringify(one.args))}`,
              outcomeOf(one),
            ])}
          />
          <Pager param="answers" rows={listed?.total} />
        </Card>
      )}
    </>
  );
}

function outcomeOf({ kind, answer, answeredBy, answeredAt }: Answered): string {
  const when = timeOf(answeredAt ?? 0);
  if (answeredBy === null) return `It expired at ${when}, which denies it.`;
  const who = `by ${answeredBy} at ${when}`;
  if (kind === "question") return `Answered ${who}: ${pretty(answer)}`;
  if (kind !== "approval")
    return `${(answer as Resolution).retry ? "Made again" : "Counted as done"} ${who}.`;
  const { approved, reason } = answer as Decision;
  return `${approved ? "Approved" : "Denied"} ${who}${reason ? `: ${reason}` : "."}`;
}

type RequestProps = { request: Waiting; answered?: Answered; isOpen: boolean; onChange: () => void };

function Request({ request, answered, isOpen, onChange }: RequestProps): JSX.Element {
  const task = useTask();
  const { expiresAt } = request;
  const isSpent = !isOpen || !isPending(request);
  const open =
    expiresAt &&
    (isPending(request) ? `It expires at ${timeOf(expiresAt)}.` : "It has expired, which denies it.");
  const controls = { task, isSpent: !useHasSettled() || isSpent, onChange };
  return (
    <Card title={TITLES[request.kind]} kind={isSpent ? "request" : "request is-asking"}>
      {request.kind === "question" ? (
        <Question request={request} {...controls} />
      ) : (
        <CallDecision request={request} {...controls} />
      )}
      <p class="outcome" aria-live="polite">
        {answered
          ? outcomeOf(answered)
          : isOpen
            ? open || "Nobody has decided yet."
            : "It is no longer open."}
      </p>
    </Card>
  );
}

type ControlsProps<Request> = { request: Request; task: Task; isSpent: boolean; onChange: () => void };

function Question({
  request: { id, question, type },
  task,
  isSpent,
  onChange,
}: ControlsProps<Extract<Waiting, { kind: "question" }>>): JSX.Element {
  const [{ text }, setDraft] = useDraft(["answer", id], { text: "" });
  const answer = (given: string): Promise<unknown> => call("answer", { id, text: given }).finally(onChange);
  const choices = type.type === "boolean" ? ["Yes", "No"] : type.enum?.map(String);
  const buttons = (choices ?? ["Answer"]).map((label) => (
    <Action
      key={label}
      task={task}
      isSpent={isSpent}
      work={choices && (() => answer(label))}
      kind={choices ? undefined : "primary"}
    >
      {label}
    </Action>
  ));
  return (
    <Form task={task} onSubmit={async () => isSpent || answer(text)} footer={buttons}>
      <p class="question">{question}</p>
      {!choices && (
        <FormField name="text" label="Your answer" hint={answerHint(type)}>
          {(props) => (
            <input
              {...props}
              value={text}
              onInput={(event) => setDraft({ text: event.currentTarget.value })}
            />
          )}
        </FormField>
      )}
    </Form>
  );
}

function answerHint({ type, properties = {}, minimum, maximum }: JsonSchema): string | undefined {
  const range = `${minimum === undefined ? "" : `, at least ${minimum}`}${maximum === undefined ? "" : `, at most ${maximum}`}`;
  if (type === "number" || type === "integer")
    return `${type === "number" ? "A number" : "A whole number"}${range}`;
  if (type === "array") return 'A JSON list, such as ["a", "b"]';
  return type === "object"
    ? `JSON, such as {${Object.keys(properties)
        .map((key) => `"${key}": …`)
        .join(", ")}}`
    : undefined;
}

/** The two answers to a call whose outcome is in doubt. Only a lost batch has a `reason`. */
function outcomeLabels({ kind, ...request }: Waiting): [done: string, retry: string] {
  if (kind === "repeat") return ["Let the earlier call stand", "Call it again"];
  if ("reason" in request) return ["Let its requests fail", "Send its requests again"];
  return ["The call happened: continue", "The call did not happen: make it"];
}

/** This is not a form, so that pressing Enter in the reason's field decides nothing. */
function CallDecision({
  request,
  task,
  isSpent,
  onChange,
}: ControlsProps<Exclude<Waiting, { kind: "question" }>>): JSX.Element {
  const { id, kind, tool, args } = request;
  const [doneLabel, retryLabel] = outcomeLabels(request);
  const [{ reason }, setDraft] = useDraft(["denial", id], { reason: "" });
  const action = (label: string, work: () => Promise<unknown>, style?: "primary" | "danger"): JSX.Element => (
    <Action task={task} isSpent={isSpent} kind={style} work={() => work().finally(onChange)}>
      {label}
    </Action>
  );
  return (
    <div class="form">
      <b>{tool}</b>
      {"reason" in request && <p>{request.reason}</p>}
      <Verbatim text={JSON.stringify(args, null, 2).split("\n").map(escapeInvisible).join("\n")} />
      {kind === "approval" ? (
        <div class="row filters">
          {action("Approve", () => call("approve", { id }), "primary")}
          <TextInput
            name="A reason to deny it, which the agent is told"
            value={reason}
            onChange={(text) => setDraft({ reason: text })}
          />
          {action("Deny", () => call("deny", { id, reason: reason || undefined }))}
        </div>
      ) : (
        <div class="row">
          {action(doneLabel, () => call("resolve", { id, done: true }))}
          {action(retryLabel, () => call("resolve", { id, retry: true }), "danger")}
        </div>
      )}
      <Alert error={task.error?.message} />
    </div>
  );
}
