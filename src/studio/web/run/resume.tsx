import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { linkTo } from "../address.js";
import { call, type LiveRun, useApi } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { CAP_NAMES, CapFields } from "../controls/caps.js";
import { Form } from "../controls/form.js";
import { dollars, plural } from "../format.js";
import { Dialog } from "../parts.js";
import { useDraft } from "../storage.js";

/** Says which model a run's further requests would get, which is not always the one that it began with. */
export function ModelNote({ run }: { run: string }): JSX.Element | undefined {
  const model = useApi("model", { run }).data;
  return (
    model && (
      <p class="soft">
        Agents with no model of their own will use{" "}
        {model.isOffline ? "the offline model, which only selects sentences" : model.name}.
      </p>
    )
  );
}

export function ResumeDialog({
  run: { run, caps: current, remedy },
  onClose,
}: {
  run: LiveRun;
  onClose: () => void;
}): JSX.Element {
  const {
    raise = [],
    retryFailed: mustRetry = false,
    held,
    account,
  } = remedy?.action === "resume" ? remedy : {};
  const [caps, setCaps] = useDraft<Record<string, string>>(["resume", run], {});
  const [retryFailed, setRetry] = useState(mustRetry);
  const [releaseHeld, setRelease] = useState(false);
  const task = useTask();
  const resume = (): Promise<void> => call("resume", { run, caps, retryFailed, releaseHeld }).then(onClose);
  return (
    <Dialog title="Resume this run" onClose={onClose}>
      <Form
        task={task}
        onSubmit={resume}
        names={CAP_NAMES}
        footer={
          <Action task={task} kind="primary">
            Continue
          </Action>
        }
      >
        <p class="soft">
          It pays only for what is left. Its caps count all that it has spent, and the grey figures are its
          caps now.
        </p>
        {raise.includes("maxOutputTokens") && (
          <p class="notice">
            A reply was cut off, and would be again. Start the studio with a higher AWF_MAX_OUTPUT_TOKENS
            first.
          </p>
        )}
        {account !== undefined && (
          <p class="notice">
            The <a href={linkTo("accounts")}>account {account}</a> needs room first.
          </p>
        )}
        <ModelNote run={run} />
        <CapFields values={caps} defaults={current} onChange={setCaps} />
        <label>
          <input type="checkbox" checked={retryFailed} onChange={() => setRetry(!retryFailed)} /> Try the
          failed items and steps again
        </label>
        {held && (
          <label>
            <input type="checkbox" checked={releaseHeld} onChange={() => setRelease(!releaseHeld)} /> Stop
            counting the {dollars(held.usd)} and {plural(held.tokens, "token")} that are held for requests
            with no reply. They may have been billed
          </label>
        )}
      </Form>
    </Dialog>
  );
}
