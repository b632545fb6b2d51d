import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Caps } from "../../../spec/caps.js";
import { call, type LiveRun, useAction } from "../api.js";
import { CapFields } from "../caps.js";
import { Alert, Dialog, Form, Submit } from "../parts.js";

export function ResumeDialog(props: { run: LiveRun; onClose: () => void }): JSX.Element {
  const { run, caps: current, remedy } = props.run;
  const [caps, setCaps] = useState<Caps>({});
  const { raise = [], retryFailed: mustRetry = false } = remedy?.action === "resume" ? remedy : {};
  const [retryFailed, setRetry] = useState(mustRetry);
  const { act, error, isBusy } = useAction();
  const resume = async (): Promise<void> => {
    const isRaised = (Object.keys(caps) as (keyof Caps)[]).some(
      (cap) => (caps[cap] ?? 0) > (current[cap] ?? Infinity),
    );
    if (raise.some((limit) => limit in current) && !isRaised)
      throw new Error("It has reached a cap, so raise that first. The grey figures are its caps now.");
    await call("resume", { run, caps, retryFailed });
    props.onClose();
  };
  return (
    <Dialog title="Resume this run" onClose={props.onClose}>
      <Form onSubmit={() => act(resume)}>
        <p class="soft">It pays only for what is left. Its caps count all that it has spent.</p>
        <CapFields caps={caps} defaults={current} onChange={setCaps} />
        <label>
          <input type="checkbox" checked={retryFailed} onChange={() => setRetry(!retryFailed)} /> Try the
          failed items and steps again
        </label>
        <Alert error={error} />
        <Submit isBusy={isBusy} autofocus>
          Go on
        </Submit>
      </Form>
    </Dialog>
  );
}
