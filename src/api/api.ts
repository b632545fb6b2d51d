import { resolveWithoutLoading, resolveWorkflow } from "../catalog/resolve.js";
import { Workflows } from "../catalog/workflows.js";
import type { WorkflowGraph } from "../compiler/workflow-graph.js";
import { workflowGraph } from "../compiler/workflow-graph.js";
import type { Model } from "../models/model.js";
import type { HostModel } from "../models/profile-loader.js";
import { OPERATIONS, type OperationName, type OutputOf, type RunOperationName } from "../operations/all.js";
import type { Operation, OperationDeps } from "../operations/operation.js";
import type { ActiveRuns } from "../runs/active-run.js";
import { ActiveRun } from "../runs/active-run.js";
import { type CompileOptions, compileOptionsSchema, graphRunner } from "../runs/langgraph/runner.js";
import type { Observer } from "../runs/observer.js";
import { RunService } from "../runs/service.js";
import { withThreadModel } from "../runs/setup/prepare.js";
import type { WorkerOptions } from "../runs/workers/options.js";
import { workerSchema } from "../runs/workers/options.js";
import { executeDetached, runWorker } from "../runs/workers/worker.js";
import type { Caller } from "../settings/caller.js";
import type { Context } from "../settings/run-context.js";
import type { Settings } from "../settings/settings.js";
import type { Workflow } from "../spec/definition.js";
import { asAwfError } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import { parseArguments } from "./arguments.js";
import { workerLine } from "./result-text.js";

/** Everything that a surface can do for one caller. Surfaces reach the store and the models only through this. */
export class Api {
  readonly runs: RunService;
  readonly settings: Settings;
  readonly caller: Caller;
  readonly workflows: Workflows;
  readonly #deps: OperationDeps;

  constructor(
    deps: Omit<OperationDeps, "runs">,
    private readonly active: ActiveRuns,
  ) {
    this.runs = new RunService(deps, active);
    this.settings = deps.settings;
    this.caller = deps.caller;
    this.workflows = deps.catalog.workflows;
    this.#deps = { ...deps, runs: this.runs };
  }

  /** Validates an operation's input and performs it. Every error that it throws is an `AwfError`. */
  async perform<Name extends OperationName>(
    name: Name,
    input: object,
    observer: Observer = {},
  ): Promise<OutputOf<Name>> {
    const outputOf = async (): Promise<unknown> => {
      const output = this.#call(name, input, observer);
      return output instanceof ActiveRun ? output.result : output;
    };
    try {
      return (await this.#deps.lifetime.track(outputOf)) as OutputOf<Name>;
    } catch (error) {
      throw asAwfError(error);
    }
  }

  /** Starts an operation that executes a run, and lets the run continue in the background. */
  begin(name: RunOperationName, input: object, observer: Observer = {}): ActiveRun {
    return this.#call(name, input, observer) as ActiveRun;
  }

  /** Returns the same runtime for a guest, who may read only these folders. `host` is the model of its MCP client. */
  asGuest(roots: readonly string[], host?: HostModel): Api {
    const { settings, catalog, models } = this.#deps;
    const caller: Caller = { kind: "guest", cwd: settings.cwd, roots, ceilings: settings.caps };
    const own = {
      caller,
      catalog: { ...catalog, caller, workflows: new Workflows(settings, caller.kind) },
      models: host ? { ...models, profiles: models.ownProfiles.withHost(host) } : models,
    };
    return new Api({ ...this.#deps, ...own }, this.active);
  }

  compile<Input, Output>(
    workflow: Workflow<Input, Output>,
    options: CompileOptions = {},
  ): WorkflowGraph<Input, Output> {
    const { catalog, inlineTools } = this.#deps;
    const checked = parseArguments(compileOptionsSchema, options);
    const spec = resolveWithoutLoading(catalog, workflow);
    inlineTools.register(workflow);
    return workflowGraph(spec, graphRunner(this.runs, this.#deps, workflow, checked));
  }

  /** Makes this process a worker, until `close`. */
  async work({ onNote = () => {}, ...options }: WorkerOptions): Promise<void> {
    const onResult = (result: Result): void => onNote(workerLine(result));
    await runWorker(this.#deps, parseArguments(workerSchema, options), { onNote, onResult });
  }

  executeDetached(run: string): Promise<Result | undefined> {
    return executeDetached(this.#deps, run);
  }

  /** The spec that a run of this workflow would store, with every name in it resolved. */
  async resolvedSpec(workflow: Workflow, context: Context): Promise<Spec> {
    return (await resolveWorkflow(this.#deps.catalog, workflow, context)).spec;
  }

  storedSpec(run: string): Promise<Spec> {
    return this.#deps.store.runs.value(run, "spec");
  }

  /** The namespace that a thread belongs to, or `null` while it has none. */
  async namespaceOf(thread: string): Promise<string | null> {
    return (await this.#deps.store.threads.get(thread)).namespace;
  }

  /** The run that a job has started last, or `null` if it has started none. */
  async lastRunOf(job: string): Promise<string | null> {
    return (await this.#deps.store.jobs.list()).find(({ name }) => name === job)?.lastRun ?? null;
  }

  /** The default model of a thread's next run. Throws if the thread belongs to another namespace. */
  async modelOn(thread: string, context: Context): Promise<Model> {
    const { store, models, settings } = this.#deps;
    await store.threads.checkNamespace(thread, context.namespace ?? settings.namespace);
    return (await models.profiles.for(await withThreadModel(store, { context, thread }), "settings")).model;
  }

  /** Returns the store's name once it has answered a query. */
  async pingStore(): Promise<string> {
    const { db } = this.#deps.store;
    await db.read("SELECT 1");
    return db.name;
  }

  close(): Promise<void> {
    return this.#deps.lifetime.close();
  }

  #call(name: OperationName, input: object, observer: Observer): unknown {
    const operation: Operation = OPERATIONS[name];
    return operation.perform(this.#deps, parseArguments(operation.input, input), observer);
  }
}
