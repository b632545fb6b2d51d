import { Readable } from "node:stream";
import { ensureConfig, mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import {
  type Command,
  CompiledStateGraph,
  type LastValue,
  type StateSnapshot,
  type StreamMode,
} from "@langchain/langgraph";
import type { CheckpointListOptions } from "@langchain/langgraph-checkpoint";
import type { RunContext } from "../settings/run-context.js";
import { AwfError } from "../spec/errors.js";
import type { Emit } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import { compile, type Graph } from "./state-graph.js";

type Base = CompiledStateGraph<Record<string, unknown>, Record<string, unknown>, string>;
type Options = NonNullable<Parameters<Base["invoke"]>[1]>;

/** A compiled `StateGraph` whose `invoke` takes the workflow's input and gives the run's result. */
export type WorkflowGraph<Input, Output> = {
  invoke(
    input: Input | Command | null,
    options?: Omit<Options, "context"> & { context?: RunContext },
  ): Promise<Result<Output>>;
  // oxlint-disable-next-line typescript/no-explicit-any -- as a node it must fit a parent graph of any state
} & Omit<CompiledStateGraph<any, any, string, Channels<Input>, any>, "invoke">;

type Channels<Input> = { [Name in keyof Input & string]: LastValue<Input[Name]> };

/** A chunk of LangGraph's stream: the namespace, the mode and the payload. */
export type Chunk = [string[], StreamMode, unknown];

export interface GraphStream {
  modes: StreamMode[];
  onChunk: (chunk: Chunk) => void;
}

export interface CallConfig extends RunnableConfig {
  context?: unknown;
  streamMode?: StreamMode | StreamMode[];
  subgraphs?: boolean;
  encoding?: string;
  interruptBefore?: unknown;
  interruptAfter?: unknown;
  /** The config as the user gave it, before LangGraph's `stream` added a signal of its own. */
  caller?: CallConfig;
}

/** What carries out the calls of a workflow's graph. */
export interface GraphRunner {
  run(input: unknown, config: CallConfig, watcher: { stream?: GraphStream; onEvent?: Emit }): Promise<Result>;
  /** The thread's latest run of the workflow, with the graph of the spec that it was started with. */
  latest(thread: string): Promise<{ run: string; graph: Graph } | undefined>;
}

export function workflowGraph<Input, Output>(spec: Spec, runner: GraphRunner): WorkflowGraph<Input, Output> {
  const fields = Object.assign({}, compile(spec, {}), { runner }) as unknown as Fields;
  return new RunGraph(fields) as unknown as WorkflowGraph<Input, Output>;
}

type LatestRun = { graph: Graph; config: RunnableConfig; thread: string };
type Fields = ConstructorParameters<typeof CompiledStateGraph>[0] & { runner: GraphRunner };

/**
 * The graph that LangGraph's clients see. It has the workflow's nodes and edges for drawing, but hands every call to
 * its runner, which executes the run's stored spec under a lease, on a LangGraph thread of its own.
 */
class RunGraph extends (CompiledStateGraph as unknown as new (
  fields: Fields,
) => Omit<Base, keyof Untyped> & Untyped) {
  /** Public, because `withConfig` builds its copy from the graph's own properties. */
  readonly runner: GraphRunner;

  constructor(fields: Fields) {
    super(fields);
    this.runner = fields.runner;
  }

  override async invoke(input: unknown, options?: CallConfig): Promise<unknown> {
    const config = this.#configOf(options);
    if ((config.streamMode ?? "values") === "values") return this.runner.run(input, config, {});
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

  override async *_streamIterator(input: unknown, options?: CallConfig): AsyncGenerator {
    const config = options?.caller ?? this.#configOf(options);
    const { streamMode = "updates", subgraphs, encoding } = config;
    const modes = [streamMode].flat();
    const chunks = new Readable({ objectMode: true, read: () => {} });
    const onChunk = (chunk: Chunk): void => {
      if (modes.includes(chunk[1]) && (subgraphs || chunk[0].length === 0)) chunks.push(chunk);
    };
    const send = (mode: StreamMode, payload: unknown): void => onChunk([[], mode, payload]);

    let failure: Error | undefined;
    void this.runner
      .run(input, config, { stream: { modes, onChunk }, onEvent: (event) => send("custom", event) })
      .then((result) => {
        send("updates", { $result: result });
        send("values", result);
      })
      .catch((error: Error) => (failure = error))
      .finally(() => chunks.push(null));

    for await (const [namespace, mode, payload] of chunks as AsyncIterable<Chunk>) {
      const labels = [...(subgraphs ? [namespace] : []), ...(Array.isArray(streamMode) ? [mode] : [])];
      if (encoding) yield [subgraphs ? namespace : null, mode, payload];
      else yield labels.length > 0 ? [...labels, payload] : payload;
    }
    if (failure) throw failure;
  }

  override async getState(config: RunnableConfig): Promise<StateSnapshot> {
    const latest = await this.#latest(config);
    if (!latest) return { values: {}, next: [], tasks: [], config };
    return onThread(await latest.graph.getState(latest.config), latest.thread);
  }

  override async *getStateHistory(
    config: RunnableConfig,
    options?: CheckpointListOptions,
  ): AsyncGenerator<StateSnapshot> {
    const latest = await this.#latest(config);
    if (!latest) return;
    for await (const snapshot of latest.graph.getStateHistory(latest.config, options))
      yield onThread(snapshot, latest.thread);
  }

  override async bulkUpdateState(): Promise<never> {
    throw new AwfError("refused", "updateState is refused: a run's state is written by its nodes alone.");
  }

  #configOf(options: CallConfig | undefined): CallConfig {
    return ensureConfig(mergeConfigs(this.config, options));
  }

  async #latest({ configurable }: RunnableConfig): Promise<LatestRun | undefined> {
    const { thread_id: given = this.config?.configurable?.thread_id, checkpoint_id } = configurable ?? {};
    if (given === undefined)
      throw new AwfError("bad_input", "State is read by thread. Pass { configurable: { thread_id } }.");
    const thread = String(given);
    const latest = await this.runner.latest(thread);
    if (!latest) return undefined;
    return {
      graph: latest.graph,
      thread,
      config: { configurable: { thread_id: latest.run, checkpoint_id } },
    };
  }
}

/** Replaces the run's own LangGraph thread with the user's, so that a snapshot's config can be passed back. */
function onThread(snapshot: StateSnapshot, thread_id: string): StateSnapshot {
  const move = ({ configurable }: RunnableConfig): RunnableConfig => ({
    configurable: { ...configurable, thread_id },
  });
  const { config, parentConfig } = snapshot;
  return { ...snapshot, config: move(config), parentConfig: parentConfig && move(parentConfig) };
}

/** LangGraph types these methods by stream mode, which the overrides have no use for. */
interface Untyped {
  invoke(input: unknown, options?: CallConfig): Promise<unknown>;
  stream(input: unknown, options?: CallConfig): Promise<AsyncIterable<unknown>>;
  transform(inputs: AsyncIterable<object>, options?: CallConfig): AsyncGenerator;
  _streamIterator(input: unknown, options?: CallConfig): AsyncGenerator;
  getState(config: RunnableConfig): Promise<StateSnapshot>;
  getStateHistory(config: RunnableConfig, options?: CheckpointListOptions): AsyncGenerator<StateSnapshot>;
  bulkUpdateState(): Promise<never>;
}
