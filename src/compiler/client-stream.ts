/** Turns what a run reports into the chunks that LangGraph's `stream` would give. */
import { Readable } from "node:stream";
import { isCheckpointEnvelope, isInterrupted, type StreamMode } from "@langchain/langgraph";
import type { Emit } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";
import { type CallConfig, type Chunk, parentStream } from "./internals.js";
import { interruptsOf } from "./interrupts.js";

export interface GraphStream {
  modes: StreamMode[];
  /** Whether the client wants the steps of subgraphs. */
  subgraphs: boolean;
  onChunk: (chunk: Chunk) => void;
}

export interface Watcher {
  stream?: GraphStream;
  onEvent?: Emit;
  /** Called with the result, even if the call then throws. */
  onResult?: (result: Result) => void;
}

/** These come from inside a step, and are given for called workflows too without `subgraphs`. */
const MODES_WITHIN_STEPS: StreamMode[] = ["messages", "custom", "tools"];

export function withInterruptKey(result: Result): Result {
  if (result.status !== "waiting") return result;
  return Object.assign({ __interrupt__: interruptsOf(result.waiting) }, result);
}

export async function* clientStream(
  config: CallConfig,
  run: (watcher: Watcher) => Promise<unknown>,
): AsyncGenerator {
  const { streamMode = "updates", subgraphs = false, encoding, version } = config;
  const modes = [streamMode].flat();
  const wantsEnvelopes = version === "v3" || (version !== undefined && subgraphs && modes.includes("values"));
  const chunks = new Readable({ objectMode: true, read: () => {} });
  const push = (chunk: Chunk): void => {
    const [namespace, mode, payload] = chunk;
    const isWanted =
      mode === "checkpoints" && isCheckpointEnvelope(payload) ? wantsEnvelopes : modes.includes(mode);
    if (isWanted && (subgraphs || namespace.length === 0 || MODES_WITHIN_STEPS.includes(mode)))
      chunks.push(chunk);
  };
  const onChunk = (chunk: Chunk): void => {
    // The run's own interrupt comes with its result, when it has been stored and can be answered.
    if (chunk[0].length > 0 || !isInterrupted(chunk[2])) push(chunk);
  };
  const onResult = (result: Result): void => {
    if (result.status === "waiting") push([[], "updates", { __interrupt__: interruptsOf(result.waiting) }]);
    push([[], "updates", { $result: result }]);
    push([[], "values", withInterruptKey(result)]);
  };

  let failure: Error | undefined;
  void run({
    stream: { modes, subgraphs, onChunk },
    onEvent: (event) => push([[], "custom", event]),
    onResult,
  })
    .catch((error: Error) => (failure = error))
    .finally(() => chunks.push(null));

  for await (const [namespace, mode, payload] of chunks as AsyncIterable<Chunk>) {
    const labels = [...(subgraphs ? [namespace] : []), ...(Array.isArray(streamMode) ? [mode] : [])];
    if (encoding && version === undefined) yield [subgraphs ? namespace : null, mode, payload];
    else yield labels.length > 0 ? [...labels, payload] : payload;
  }
  if (failure) throw failure;
}

/** As a node, passes the run's steps to a parent graph that streams its subgraphs. Callbacks carry the other modes. */
export function parentWatcher(config: CallConfig): Watcher {
  const parent = parentStream(config);
  if (!parent) return {};
  const own = String(config.configurable?.checkpoint_ns).split("|");
  const modes = [...parent.modes].filter((mode) => !MODES_WITHIN_STEPS.includes(mode));
  const onChunk = ([namespace, mode, payload]: Chunk): void => {
    if (modes.includes(mode)) parent.push([[...own, ...namespace], mode, payload]);
  };
  const onEvent: Emit = (event) => parent.modes.has("custom") && parent.push([own, "custom", event]);
  return { stream: { modes, subgraphs: true, onChunk }, onEvent };
}
