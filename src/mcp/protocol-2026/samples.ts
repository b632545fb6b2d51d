/** Requests for a host's model. A server cannot send them, so they wait here for a call or a task's poll to carry them. */
import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { SamplingRequest, SamplingResponse } from "../protocol.js";

const block = z.object({ type: z.string(), text: z.string().optional() });
const responseSchema = z.object({
  content: z.union([
    block,
    z.array(block).transform((blocks) => ({ type: "text", text: blocks.map(({ text }) => text).join("") })),
  ]),
  stopReason: z.string().optional(),
});

interface PendingSample {
  run: string | undefined;
  params: SamplingRequest;
  resolve: (response: SamplingResponse) => void;
  /** It has gone out with a call's reply. A second call must not have the host pay for it again. */
  isSent: boolean;
}

export class Samples {
  readonly #pending = new Map<string, PendingSample>();

  request(run: string | undefined, params: SamplingRequest, signal: AbortSignal): Promise<SamplingResponse> {
    const key = `sample_${randomUUID()}`;
    return new Promise<SamplingResponse>((resolve, reject) => {
      signal.throwIfAborted();
      const onAbort = (): void => reject(signal.reason);
      signal.addEventListener("abort", onAbort, { once: true });
      const settle = (response: SamplingResponse): void => {
        signal.removeEventListener("abort", onAbort);
        resolve(response);
      };
      this.#pending.set(key, { run, params, resolve: settle, isSent: false });
    }).finally(() => this.#pending.delete(key));
  }

  /** A run's requests that have no response yet, with their keys. */
  of(run: string | undefined): [key: string, sample: PendingSample][] {
    return [...this.#pending].filter(([, sample]) => sample.run === run);
  }

  /** A request that `responses` does not answer can be sent again. */
  settle(keys: string[], responses: Record<string, unknown>): void {
    for (const key of keys) {
      const sample = this.#pending.get(key);
      const { data } = responseSchema.safeParse(responses[key]);
      if (sample && data) sample.resolve(data);
      else if (sample) sample.isSent = false;
    }
  }
}
