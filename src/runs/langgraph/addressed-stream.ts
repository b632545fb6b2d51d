import { isCheckpointEnvelope, type StateSnapshot, type StreamMode } from "@langchain/langgraph";
import type { GraphStream } from "../../compiler/client-stream.js";
import type { CallConfig, Chunk } from "../../compiler/internals.js";
import { readdressed } from "./snapshots.js";

type DebugEvent = { type: string; payload: StateSnapshot };

/** A run's stream whose checkpoints have the client's thread. LangGraph's server takes a thread's status from them. */
export class AddressedStream implements GraphStream {
  readonly modes: StreamMode[];
  readonly subgraphs: boolean;
  #hasSentCheckpoint = false;

  constructor(
    private readonly client: GraphStream,
    private readonly config: CallConfig,
  ) {
    this.modes = client.modes;
    this.subgraphs = client.subgraphs;
  }

  /** True if the client wants checkpoints and has had none, as when a worker has executed the run. */
  get lacksCheckpoint(): boolean {
    return !this.#hasSentCheckpoint && (this.modes.includes("debug") || this.modes.includes("checkpoints"));
  }

  readonly onChunk = ([namespace, mode, payload]: Chunk): void => {
    const event = payload as DebugEvent;
    if (mode === "debug" && event.type === "checkpoint")
      this.client.onChunk([namespace, mode, { ...event, payload: this.#addressed(event.payload) }]);
    else if (mode === "checkpoints" && !isCheckpointEnvelope(payload))
      this.client.onChunk([namespace, mode, this.#addressed(payload as StateSnapshot)]);
    else this.client.onChunk([namespace, mode, payload]);
  };

  sendCheckpoint(snapshot: StateSnapshot): void {
    const { createdAt: timestamp, metadata } = snapshot;
    this.onChunk([[], "checkpoints", snapshot]);
    this.onChunk([[], "debug", { step: metadata?.step, type: "checkpoint", timestamp, payload: snapshot }]);
  }

  #addressed(snapshot: StateSnapshot): StateSnapshot {
    this.#hasSentCheckpoint = true;
    const { thread_id } = this.config.configurable ?? {};
    return thread_id === undefined ? snapshot : readdressed(snapshot, { thread_id: String(thread_id) });
  }
}
