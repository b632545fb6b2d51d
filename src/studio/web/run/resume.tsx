import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Caps } from "../../../spec/caps.js";
import { call, type Output, useAction } from "../api.js";
import { CapFields } from "../caps.js";
import { Dialog, Form, Problem } from "../parts.js";

export function ResumeDialog({
  run: { run, caps: usual, remedy },
  onClose,
}: {
  run: Output<"progress">;
  onClose: () => void;
}): JSX.Element {
  const [caps, setCaps] = useState<Caps>({});
  const { raise = [], retryFailed: mustRetry = false } = remedy?.action === "resume" ? remedy : {};
  const [retryFailed, setRetry] = useState(mustRetry);
  const { act, error, isBusy } = useAction();
  const resume = async (): Promise<void> => {
    const isRaised = (Object.keys(caps) as (keyof Caps)[]).some(
      (cap) => (caps[cap] ?? 0) > (usual[cap] ?? Infinity),
    );
    if (raise.some((limit) => limit in usual) && !isRaised)
      throw new Error("It has reached a cap, so raise that first. The grey figures are its caps now.");
    await call("resume", { run, caps, retryFailed });
    onClose();
  };
  return (
    <Dialog title="Resume this run" onClose={onClose}>
      <Form onSubmit={() => act(resume)}>
        <p class="soft">It pays only for what is left. Its caps count all that it has spent.</p>
        <CapFields caps={caps} usual={usual} onChange={setCaps} />
        <label class="check">
          <input type="checkbox" checked={retryFailed} onChange={() => setRetry(!retryFailed)} /> Try the
          failed items and steps again
        </label>
        <Problem error={error} />
        <button type="submit" class="primary" aria-disabled={isBusy} autofocus>
          Go on
        </button>
      </Form>
    </Dialog>
  );
}
