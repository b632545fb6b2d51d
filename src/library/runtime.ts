import type { z } from "zod";
import { perform } from "../api/api.js";
import { openEngine, type RuntimeOptions } from "../api/open.js";
import { graphFor, type WorkflowGraph } from "../compiler/workflow-graph.js";
import type { Job } from "../operations/jobs.js";
import {
  type Caller,
  OPERATIONS,
  type OperationName,
  type Operations,
  type OutputOf,
} from "../operations/table.js";
import type { WorkerOptions } from "../runs/workers/options.js";
import { work } from "../runs/workers/worker.js";
import { capsSchema } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Workflow } from "../spec/workflow.js";

type Given<Name extends OperationName> = z.input<Operations[Name]["input"]>;
type Positional<Input, Keys> = { -readonly [I in keyof Keys]: Input[Keys[I] & keyof Input] };
type Options<Name extends OperationName> = Omit<Given<Name>, Operations[Name]["args"][number]> &
  Omit<Caller, "onRun">;

/** An operation as a method: its positional arguments, then the rest of its input as options. */
type Method<Name extends OperationName> = (
  ...args: [
    ...Extract<Positional<Given<Name>, Operations[Name]["args"]>, unknown[]>,
    ...({} extends Options<Name> ? [options?: Options<Name>] : [options: Options<Name>]),
  ]
) => Promise<OutputOf<Name>>;

type Methods = {
  [Name in Exclude<
    OperationName,
    "run" | "plan" | "check" | "init" | "prices" | "deny" | "addDocs" | "state" | "fork" | "addJob"
  >]: Method<Name>;
};

export interface Runtime extends Methods {
  /** The workflow as a LangGraph graph that runs on this runtime. */
  compile<Input, Output>(workflow: Workflow<Input, Output>): WorkflowGraph<Input, Output>;
  /** Runs a workflow, or one by its name or file. With `null` for input, goes on with the thread's latest run. */
  run<Input = object, Output = unknown>(
    workflow: Workflow<Input, Output> | string,
    input: NoInfer<Input> | null,
    options?: Options<"run">,
  ): Promise<Result<Output>>;
  /** The most that this run could spend. It makes no request. */
  plan<Input = object>(
    workflow: Workflow<Input> | string,
    input: NoInfer<Input>,
    options?: Options<"plan">,
  ): Promise<OutputOf<"plan">>;
  /** Every problem of a workflow or a file, or of all the user's. */
  check(workflow?: Workflow | string): Promise<OutputOf<"check">>;
  deny(id: string, reason?: string, options?: Options<"deny">): Promise<Result>;
  prices(model?: string): Promise<OutputOf<"prices">>;
  addDocs(path?: string, options?: Options<"addDocs">): Promise<OutputOf<"addDocs">>;
  state(run: string, step?: string): Promise<OutputOf<"state">>;
  fork(run: string, step?: string, options?: Options<"fork">): Promise<Result>;
  init(name?: string): Promise<OutputOf<"init">>;
  /** Schedules a workflow. A worker fires it. */
  addJob<Input = object>(
    name: string,
    workflow: Workflow<Input> | string,
    input: NoInfer<Input>,
    options: Options<"addJob">,
  ): Promise<Job>;
  /** Makes this process a worker until `close`, with the tools of this runtime and of the workflows that it has compiled. */
  work(options?: WorkerOptions): Promise<void>;
  /** Interrupts the runs that are at work here, and closes the store. */
  close(): Promise<void>;
}

/** Reads the settings and opens the store. Runtimes share nothing, so several can live in one process. */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  const engine = openEngine(options);
  const methods = Object.entries(OPERATIONS).map(([name, { args }]) => {
    const method = (...values: unknown[]): Promise<unknown> => {
      const { signal, onEvent, tokens, ...rest } = (values[args.length] ?? {}) as Caller;
      const cap = Object.keys(rest).find((key) => key in capsSchema.shape);
      if (cap)
        return Promise.reject(new AwfError("bad_input", `"${cap}" is a cap. Pass { caps: { ${cap} } }.`));
      const positional = Object.fromEntries(args.map((key, index) => [key, values[index]]));
      return perform(engine, name as OperationName, { ...rest, ...positional }, { signal, onEvent, tokens });
    };
    return [name, method];
  });
  return {
    ...(Object.fromEntries(methods) as Omit<Runtime, "compile" | "work" | "close">),
    compile: (workflow) => graphFor(engine, workflow),
    work: (options = {}) => work(engine, options),
    close: () => engine.close(),
  };
}
