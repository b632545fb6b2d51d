import { Readable } from "node:stream";
import { ensureConfig, mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import {
  type Command,
  CompiledStateGraph,
  isCommand,
  type LastValue,
  type StateSnapshot,
  type StreamMode,
} from "@langchain/langgraph";
import type { CheckpointListOptions } from "@langchain/langgraph-checkpoint";
import type { Engine } from "../api/open.js";
import { resolveAtHand } from "../catalog/resolve.js";
import { type CallConfig, forwarded, startOf } from "../runs/langgraph/call-config.js";
import { askThroughParent, obey } from "../runs/langgraph/resume-command.js";
import type { Chunk, Observer } from "../runs/setup/node-services.js";
import { start } from "../runs/start.js";
import type { RunContext } from "../settings/run-context.js";
import { AwfError, asAwfError } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Workflow } from "../spec/workflow.js";
import { Checkpointer } from "../store/runs/checkpointer.js";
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

export function graphFor<Input, Output>(
  engine: Engine,
  workflow: Workflow<Input, Output>,
): WorkflowGraph<Input, Output> {
  const outline = compile(resolveAtHand(engine, workflow), {});
  engine.code.keep(workflow);
  const fields = Object.assign({}, outline, { runner: { engine, workflow } }) as unknown as Fields;
  return new RunGraph(fields) as unknown as WorkflowGraph<Input, Output>;
}

interface Runner {
  engine: Engine;
  workflow: Workflow;
}

type Fields = ConstructorParameters<typeof CompiledStateGraph>[0] & { runner: Runner };

/**
 * Has the workflow's nodes and edges, for drawing, but hands every call to the runtime. That compiles the run's
 * stored spec, and drives it under a lease on a LangGraph thread of its own.
 */
class RunGraph extends (CompiledStateGraph as unknown as new (
  fields: Fields,
) => Omit<Base, Overridden> & Untyped) {
  /** Public, because `withConfig` builds its copy from the graph's own properties. */
  readonly runner: Runner;

  constructor(fields: Fields) {
    super(fields);
    this.runner = fields.runner;
  }

  override async invoke(input: unknown, options?: CallConfig): Promise<unknown> {
    const config = this.#configOf(options);
    if ((config.streamMode ?? "values") === "values") return this.#run(input, config, {});
    return Readable.from(await this.stream(input, options)).toArray();
  }

  /** LangGraph's own would cancel the run when its reader stops reading. */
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
    void this.#run(input, config, { stream: { modes, onChunk }, onEvent: (event) => send("custom", event) })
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

  override bulkUpdateState(): Promise<never> {
    return Promise.reject(
      new AwfError("refused", "updateState is refused: a run's state is written by its nodes alone."),
    );
  }

  #configOf(options: CallConfig | undefined): CallConfig {
    return ensureConfig(mergeConfigs(this.config, options));
  }

  async #run(input: unknown, config: CallConfig, watcher: Observer): Promise<Result> {
    const { engine, workflow } = this.runner;
    const { signal } = config;
    const observer = { ...watcher, signal, config: forwarded(config) };
    const request = startOf(workflow, input, config);
    let result = await engine
      .track(() =>
        isCommand(input) ? obey(engine, input, request, observer) : start(engine, request, observer),
      )
      .catch((error: unknown) => Promise.reject(asAwfError(error)));
    if (request.once) result = await askThroughParent(engine, result, config, observer);
    if (!signal?.aborted || !["cancelled", "running"].includes(result.status)) return result;
    const error = new AwfError("cancelled", result.reason ?? "The wait was cancelled.", {
      cause: signal.reason,
    });
    throw Object.assign(error, { name: "AbortError", result });
  }

  /** The thread's latest run of this workflow, on the spec that it was started with. */
  async #latest({
    configurable,
  }: RunnableConfig): Promise<{ graph: Graph; config: RunnableConfig; thread: string } | undefined> {
    const { runs, db } = this.runner.engine.store;
    const { thread_id: given = this.config?.configurable?.thread_id, checkpoint_id } = configurable ?? {};
    if (given === undefined)
      throw new AwfError("bad_input", "State is read by thread. Pass { configurable: { thread_id } }.");
    const thread = String(given);
    const [run] = await runs.list({ thread, workflow: this.runner.workflow.spec.name, limit: 1 });
    if (!run) return undefined;
    const binding = { input: await runs.value(run.id, "input"), checkpointer: new Checkpointer(db) };
    const graph = compile(await runs.value(run.id, "spec"), binding);
    return { graph, thread, config: { configurable: { thread_id: run.id, checkpoint_id } } };
  }
}

/** Puts the user's thread where the run's own LangGraph thread stood, so that a snapshot's config can be passed back. */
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

type Overridden = keyof Untyped;
