import type { JSX } from "preact";
import { type LiveRun, type Output, useApi } from "../api.js";
import { pretty } from "../format.js";
import { Alert, Await, Dialog, Verbatim } from "../parts.js";
import { RetryButton } from "./failures.js";

/** Without `at`, `path` is that of a step, and its last call is shown. */
type CallDialogProps = { run: LiveRun; path: string; at?: number; onClose: () => void };
type ShownCall = NonNullable<Output<"call">>;

export function CallDialog({ run, path, at, onClose }: CallDialogProps): JSX.Element {
  const shown = useApi("call", { run: run.run, path, at });
  const { name, item } = shown.data?.listed ?? {};
  return (
    <Dialog title={[name, item ?? path].filter(Boolean).join(" · ")} onClose={onClose}>
      <div class="form">
        <Alert error={shown.data?.failure ?? shown.data?.error} />
        {(shown.data === null || shown.data?.failure) && (
          <div class="row">
            <RetryButton run={run} onChange={onClose} />
          </div>
        )}
        <Await of={shown}>
          {(found) => (found ? <CallParts call={found} /> : <p class="soft">This step has made no call.</p>)}
        </Await>
      </div>
    </Dialog>
  );
}

function CallParts({
  call: { messages, args, reply, result, listed, isReplaced },
}: {
  call: ShownCall;
}): JSX.Element {
  const part = (title: string, value: unknown): JSX.Element | false =>
    value !== undefined && (
      <section>
        <h3>{title}</h3>
        <Verbatim text={pretty(value) || "(empty)"} />
      </section>
    );
  const withCalls = (text: string, calls: { name: string; args: unknown }[] = []): string =>
    [text, ...calls.map(({ name, args }) => `${name} ${pretty(args)}`)].filter(Boolean).join("\n");
  return (
    <>
      {listed.state === "lost" && (
        <p class="notice">No reply came, as after a cancel or a broken connection.</p>
      )}
      {isReplaced && <p class="notice">A later attempt has replaced this one, whose reply is not kept.</p>}
      {messages?.map((message) =>
        part(message.role, withCalls(message.content, message.role === "assistant" ? message.toolCalls : [])),
      )}
      {listed.kind === "model" && !messages && <p class="soft">Its prompt is not kept.</p>}
      {part("arguments", args)}
      {part(reply?.cutOff ? "reply, cut off" : "reply", reply && withCalls(reply.text, reply.toolCalls))}
      {part("result", result)}
    </>
  );
}
