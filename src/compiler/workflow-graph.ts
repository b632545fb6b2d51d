import { Readable } from "node:stream";
import { ensureConfig, mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import type { Command, CompiledStateGraph, Interrupt, LastValue, StateSnapshot } from "@langchain/langgraph";
import type { BaseCheckpointSaver, CheckpointListOptions } from "@langchain/langgraph-checkpoint";
import type { RunContext } from "../settings/run-context.js";
import { AwfError } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Waiting } from "../spec/run/waiting.js";
import type { Spec } from "../spec/schema.js";
import { clientStream, parentWatcher, type Watcher, withInterruptKey } from "./client-stream.js";
import { type CallConfig, CopiedGraph, declareSchemas, type GraphFields } from "./internals.js";
import { traceCall } from "./root-trace.js";
import { schemasOf } from "./schemas.js";
import { compile, type Graph } from "./state-graph.js";

type Base = CompiledStateGraph<Record<string, unknown>, Record<string, unknown>, string>;
type Options = NonNullable<Parameters<Base["invoke"]>[1]>;

/** A compiled `StateGraph` whose `invoke` takes the workflow's input and gives the run's result. */
export type WorkflowGraph<Input, Output> = {
  invoke(
    input: Input | Command | null,
    options?: Omit<Options, "context"> & { context?: RunContext },
  ): Promise<Result<Output> & { __interrupt__?: Interrupt<Waiting>[] }>;
  // oxlint-disable-next-line typescript/no-explicit-any -- as a node it must fit a parent graph of any state
} & Omit<CompiledStateGraph<any, any, string, Channels<Input>, any>, "invoke">;

type Channels<Input> = { [Name in keyof Input & string]: LastValue<Input[Name]> };

/** A call's config, with the checkpointer that has been assigned to the graph, as LangGraph's server does. */
export interface GraphCall {
  config: CallConfig;
  checkpointer?: BaseCheckpointSaver;
}

/** What carries out the calls of a workflow's graph. */
export interface GraphRunner {
  run(input: unknown, call: GraphCall, watcher: Watcher): Promise<Result>;
  state(call: GraphCall, options?: { subgraphs?: boolean }): Promise<StateSnapshot>;
  history(call: GraphCall, options?: CheckpointListOptions): AsyncGenerator<StateSnapshot>;
  /** The spec, with the workflows that it calls by name. */
  resolvedSpec(): Promise<Spec>;
}

export function workflowGraph<Input, Output>(spec: Spec, runner: GraphRunner): WorkflowGraph<Input, Output> {
  const graph = compile(spec, {});
  declareSchemas(graph, schemasOf(spec));
  const fields = Object.assign({}, graph, { runner }) as unknown as Fields;
  return new RunGraph(fields) as unknown as WorkflowGraph<Input, Output>;
}

type Fields = GraphFields & { runner: GraphRunner };

/**
 * The graph that LangGraph's clients hold. It has the workflow's nodes and edges, but hands every call to its runner,
 * which executes the graph of the run's stored spec under a lease, on a LangGraph thread of its own.
 */
class RunGraph extends CopiedGraph {
  /** Public, because `withConfig` builds its copy from the graph's own properties. */
  readonly runner: GraphRunner;

  constructor(fields: Fields) {
    super(fields);
    this.runner = fields.runner;
  }

  override async invoke(input: unknown, options?: CallConfig): Promise<unknown> {
    const config = this.#configOf(options);
    if ((config.streamMode ?? "values") === "values") return this.#run(input, config, parentWatcher(config));
    return Readable.from(await this.stream(input, options)).toArray();
  }

  /** LangGraph's own `stream` would cancel the run when its reader stops reading. */
  override stream(input: unknown, options?: CallConfig): Promise<AsyncIterable<unknown>> {
    return super.stream(input, { ...options, signal: undefined, caller: this.#configOf(options) });
  }

  /** What `pipe` calls. The steps after this one get the result. */
  override async *transform(inputs: AsyncIterable<object>, options?: CallConfig): AsyncGenerator {
    const parts = await Readable.from(inputs).toArray();
    yield await this.invoke(Object.assign({}, ...parts), options);
  }

  override _streamIterator(input: unknown, options?: CallConfig): AsyncGenerator {
    const config = options?.caller ?? this.#configOf(options);
    return clientStream(config, (watcher) => this.#run(input, config, watcher));
  }

  override getState(config: RunnableConfig, options?: { subgraphs?: boolean }): Promise<StateSnapshot> {
    return this.runner.state(this.#callOf(mergeConfigs(this.config, config)), options);
  }

  override getStateHistory(
    config: RunnableConfig,
    options?: CheckpointListOptions,
  ): AsyncGenerator<StateSnapshot> {
    return this.runner.history(this.#callOf(mergeConfigs(this.config, config)), options);
  }

  override async bulkUpdateState(): Promise<never> {
    throw new AwfError("refused", "updateState is refused: a run's state is written by its nodes alone.");
  }

  /** What `xray` draws. Loading a workflow by its name is asynchronous, so `getSubgraphs` has only the inline ones. */
  override async *getSubgraphsAsync(
    namespace?: string,
    recurse?: boolean,
  ): ReturnType<Graph["getSubgraphsAsync"]> {
    yield* compile(await this.runner.resolvedSpec(), {}).getSubgraphsAsync(namespace, recurse);
  }

  #run(input: unknown, config: CallConfig, watcher: Watcher): Promise<Result> {
    return traceCall({ graph: this.toJSON(), name: this.name, input }, config, async (callbacks) =>
      withInterruptKey(await this.runner.run(input, this.#callOf({ ...config, callbacks }), watcher)),
    );
  }

  #configOf(options: CallConfig | undefined): CallConfig {
    return ensureConfig(mergeConfigs(this.config, options));
  }

  #callOf(config: CallConfig): GraphCall {
    const { checkpointer } = this;
    return { config, checkpointer: typeof checkpointer === "object" ? checkpointer : undefined };
  }
}
