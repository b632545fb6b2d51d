/**
 * All that awf uses of LangGraph beyond its public API. package.json holds LangGraph to the versions that
 * test/compiler and test/interop have been run against.
 */
import { setMaxListeners } from "node:events";
import type { RunnableConfig } from "@langchain/core/runnables";
import { CompiledStateGraph, type StateSnapshot, type StreamMode } from "@langchain/langgraph";
import type { BaseCheckpointSaver, CheckpointListOptions } from "@langchain/langgraph-checkpoint";
import type { z } from "zod";
import type { Graph } from "./state-graph.js";

/** A chunk of LangGraph's stream: the namespace, the mode and the payload. */
export type Chunk = [string[], StreamMode, unknown];

export interface CallConfig extends RunnableConfig {
  context?: unknown;
  streamMode?: StreamMode | StreamMode[];
  subgraphs?: boolean;
  encoding?: string;
  /** The version of `streamEvents`, if that is what was called. */
  version?: string;
  interruptBefore?: unknown;
  interruptAfter?: unknown;
  /** The config as the user gave it, before LangGraph's `stream` added a signal of its own. */
  caller?: CallConfig;
}

/** LangGraph types these methods by stream mode, which an override has no use for. */
interface Overridable {
  invoke(input: unknown, options?: CallConfig): Promise<unknown>;
  stream(input: unknown, options?: CallConfig): Promise<AsyncIterable<unknown>>;
  transform(inputs: AsyncIterable<object>, options?: CallConfig): AsyncGenerator;
  /** What `stream` and `streamEvents` read from. */
  _streamIterator(input: unknown, options?: CallConfig): AsyncGenerator;
  getState(config: RunnableConfig, options?: { subgraphs?: boolean }): Promise<StateSnapshot>;
  getStateHistory(config: RunnableConfig, options?: CheckpointListOptions): AsyncGenerator<StateSnapshot>;
  getSubgraphsAsync(namespace?: string, recurse?: boolean): ReturnType<Graph["getSubgraphsAsync"]>;
  bulkUpdateState(): Promise<never>;
}

export type GraphFields = ConstructorParameters<typeof CompiledStateGraph>[0];

/** A base class whose constructor takes the properties of a compiled graph, as `withConfig` gives them. */
export const CopiedGraph = CompiledStateGraph as unknown as new (
  fields: GraphFields,
) => Omit<Graph, keyof Overridable> & Overridable;

/** Sets the schemas that LangGraph's server reports. The public way would also make them the graph's channels. */
export function declareSchemas(
  graph: Graph,
  schemas: Record<"state" | "input" | "output" | "context", z.ZodObject>,
): void {
  Object.assign(graph.builder, {
    _schemaRuntimeDefinition: schemas.state,
    _inputRuntimeDefinition: schemas.input,
    _outputRuntimeDefinition: schemas.output,
    _configRuntimeSchema: schemas.context,
  });
}

/** Whether the call comes from a node of another graph. */
export function isInParentGraph({ configurable }: RunnableConfig): boolean {
  return configurable?.__pregel_task_id !== undefined;
}

/** The checkpointer that a parent graph lends to its subgraphs, to run them or to read their state. */
export function parentCheckpointer({ configurable }: RunnableConfig): BaseCheckpointSaver | undefined {
  return configurable?.__pregel_checkpointer || undefined;
}

/** The stream of a parent graph, if that was asked for its subgraphs' steps. */
export function parentStream({
  configurable,
}: RunnableConfig): { modes: Set<StreamMode>; push(chunk: Chunk): void } | undefined {
  return configurable?.__pregel_stream;
}

/** Each subgraph listens to the signals of its task. A map has many at once, which Node would report as a leak. */
export function allowManySubgraphs({ signal, configurable }: RunnableConfig): void {
  for (const one of [signal, ...Object.values(configurable?.__pregel_abort_signals ?? {})])
    if (one instanceof AbortSignal) setMaxListeners(0, one);
}
