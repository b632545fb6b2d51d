import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { escapeInvisible, type Waiting } from "../../../spec/run/waiting.js";
import { call, useAction } from "../api.js";
import { plural } from "../format.js";
import { Alert, Button, Card, Form, Submit, TextInput, Verbatim } from "../parts.js";

const MAX_SHOWN = 5;

const TITLES = {
  question: "A question for you",
  approval: "This call needs your approval",
  unknown_outcome: "No end was seen of this call. Did it take effect?",
  repeat: "This step has called the tool before. Call it again?",
};

/** Lists the requests that a run is waiting on, each with the controls to answer it. */
export function Requests({ waiting, onChange }: { waiting: Waiting[]; onChange: () => void }): JSX.Element {
  return (
    <>
      {waiting.slice(0, MAX_SHOWN).map((request) => (
        <Request key={request.id} request={request} onChange={onChange} />
      ))}
      {waiting.length > MAX_SHOWN && (
        <p class="notice">{plural(waiting.length - MAX_SHOWN, "more request")} will follow.</p>
      )}
    </>
  );
}

function Request({ request, onChange }: { request: Waiting; onChange: () => void }): JSX.Element {
  const [text, setText] = useState("");
  const { act, error, isBusy } = useAction();
  const { id, kind, expiresAt } = request;
  const send = (work: () => Promise<unknown>): void => act(() => work().then(onChange));
  const button = (label: string, work: () => Promise<unknown>, style = ""): JSX.Element => (
    <Button key={label} class={style} aria-disabled={isBusy} onClick={() => send(work)}>
      {label}
    </Button>
  );
  const until = expiresAt && (
    <small>
      {expiresAt > Date.now()
        ? `until ${new Date(expiresAt).toLocaleString()}`
        : "It has expired, which denies it."}
    </small>
  );

  if (request.kind === "question") {
    const choices = request.type.type === "boolean" ? ["Yes", "No"] : request.type.enum?.map(String);
    return (
      <Card title={TITLES.question} kind="is-asking">
        <div class="form">
          <p class="question">{request.question}</p>
          {choices ? (
            <div class="row">
              {choices.map((choice) => button(choice, () => call("answer", { id, text: choice })))}
            </div>
          ) : (
            <Form kind="row filters" onSubmit={() => send(() => call("answer", { id, text }))}>
              <TextInput name="Your answer" value={text} onChange={setText} />
              <Submit isBusy={isBusy}>Answer</Submit>
            </Form>
          )}
          <Alert error={error} />
        </div>
      </Card>
    );
  }
  return (
    <Card title={TITLES[kind]} kind="is-asking" aside={until}>
      <div class="form">
        <b>{request.tool}</b>
        {"explanation" in request && <p>{request.explanation}</p>}
        <Verbatim text={JSON.stringify(request.args, null, 2).split("\n").map(escapeInvisible).join("\n")} />
        {kind === "approval" ? (
          <Form
            kind="row filters"
            onSubmit={() => send(() => call("deny", { id, reason: text || undefined }))}
          >
            {button("Approve", () => call("approve", { id }), "primary")}
            <TextInput name="A reason to deny it, which the agent is told" value={text} onChange={setText} />
            <button type="submit" aria-disabled={isBusy}>
              Deny
            </button>
          </Form>
        ) : (
          <div class="row">
            {button(kind === "repeat" ? "Let the earlier call stand" : "It did: go on", () =>
              call("resolve", { id, done: true }),
            )}
            {button("Make the call", () => call("resolve", { id, retry: true }), "danger")}
          </div>
        )}
        <Alert error={error} />
      </div>
    </Card>
  );
}
