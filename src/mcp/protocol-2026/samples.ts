/** Requests for a host's model. A server cannot send them, so they wait here for a call or a task's poll to carry them. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { AwfError } from "../../spec/errors.js";
import type { SamplingRequest, SamplingResponse } from "../protocol.js";

const block = z.object({ type: z.string(), text: z.string().optional() });
const responseSchema = z.object({
  content: z.union([
    block,
    z.array(block).transform((blocks) => ({ type: "text", text: blocks.map(({ text }) => text).join("") })),
  ]),
  stopReason: z.string().optional(),
});

/** After this long, a reply that carried a request may have been lost, and another call gets the request. */
const HOLD_MS = 30_000;

interface PendingSample {
  run: string;
  params: SamplingRequest;
  resolve: (response: SamplingResponse) => void;
  /** Until then, a call's reply has it, and a second call must not have the host pay for it again. */
  heldUntil: number;
}

export class Samples {
  readonly #pending = new Map<string, PendingSample>();

  request(run: string | undefined, params: SamplingRequest, signal: AbortSignal): Promise<SamplingResponse> {
    if (run === undefined)
      return Promise.reject(
        new AwfError("endpoint", "In this revision of MCP, only a run can use the host's model."),
      );
    const key = `sample_${randomUUID()}`;
    return new Promise<SamplingResponse>((resolve, reject) => {
      signal.throwIfAborted();
      const onAbort = (): void => reject(signal.reason);
      signal.addEventListener("abort", onAbort, { once: true });
      const settle = (response: SamplingResponse): void => {
        signal.removeEventListener("abort", onAbort);
        resolve(response);
      };
      this.#pending.set(key, { run, params, resolve: settle, heldUntil: 0 });
    }).finally(() => this.#pending.delete(key));
  }

  /** A run's requests that have no response yet, with their keys. */
  of(run: string | undefined): [key: string, sample: PendingSample][] {
    return [...this.#pending].filter(([, sample]) => sample.run === run);
  }

  hasUnsent(run: string | undefined): boolean {
    return this.of(run).some(([, { heldUntil }]) => heldUntil <= performance.now());
  }

  /** Returns the requests of a run that no call holds, and holds them. */
  take(run: string): [key: string, sample: PendingSample][] {
    const unsent = this.of(run).filter(([, { heldUntil }]) => heldUntil <= performance.now());
    for (const [, sample] of unsent) sample.heldUntil = performance.now() + HOLD_MS;
    return unsent;
  }

  /** A request that `responses` does not answer can be sent again. */
  settle(keys: string[], responses: Record<string, unknown>): void {
    for (const key of keys) {
      const sample = this.#pending.get(key);
      const { data } = responseSchema.safeParse(responses[key]);
      if (sample && data) sample.resolve(data);
      else if (sample) sample.heldUntil = 0;
    }
  }
}
