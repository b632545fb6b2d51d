import type { z } from "zod";
import { parseArguments } from "../api/arguments.js";
import { openApi, type RuntimeOptions } from "../api/open.js";
import type { WorkflowGraph } from "../compiler/workflow-graph.js";
import { OPERATIONS, type OperationName, type Operations, type OutputOf } from "../operations/all.js";
import type { Job } from "../operations/jobs.js";
import type { Operation } from "../operations/operation.js";
import { runSchema, startRequest } from "../operations/runs.js";
import type { CompileOptions } from "../runs/langgraph/runner.js";
import type { Observer } from "../runs/observer.js";
import type { WorkerOptions } from "../runs/workers/options.js";
import { capsSchema } from "../spec/caps.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import { handleOf, type RunHandle } from "./handle.js";

type CallOptions = Pick<Observer, "signal" | "onEvent" | "tokens" | "streamText">;
type InputOf<Name extends OperationName> = z.input<Operations[Name]["input"]>;
type Positional<Input, Keys> = { -readonly [I in keyof Keys]: Input[Keys[I] & keyof Input] };
type Options<Name extends OperationName> = Omit<InputOf<Name>, Operations[Name]["args"][number]> &
  CallOptions;

/** An operation as a method: its positional arguments, then the rest of its input as options. */
type Method<Name extends OperationName> = (
  ...args: [
    ...Extract<Positional<InputOf<Name>, Operations[Name]["args"]>, unknown[]>,
    ...({} extends Options<Name> ? [options?: Options<Name>] : [options: Options<Name>]),
  ]
) => Promise<OutputOf<Name>>;

/** The operations whose methods `Runtime` declares by hand, for their generic or optional arguments. */
type Declared =
  "run" | "plan" | "check" | "init" | "prices" | "deny" | "addDocs" | "state" | "fork" | "addJob";
type Methods = { [Name in Exclude<OperationName, Declared>]: Method<Name> };

export interface Runtime extends Methods {
  /** The workflow as a LangGraph graph that runs on this runtime. */
  compile<Input, Output>(
    workflow: Workflow<Input, Output>,
    options?: CompileOptions,
  ): WorkflowGraph<Input, Output>;
  /** Runs a workflow, given as a value, a name or a file. With `null` as input, resumes the thread's latest run. */
  run<Input = object, Output = unknown>(
    workflow: Workflow<Input, Output> | string,
    input: NoInfer<Input> | null,
    options?: Options<"run">,
  ): Promise<Result<Output>>;
  /** Starts a run as `run` does, and returns its handle as soon as the run is stored. */
  start<Input = object, Output = unknown>(
    workflow: Workflow<Input, Output> | string,
    input: NoInfer<Input> | null,
    options?: Options<"run">,
  ): Promise<RunHandle<Output>>;
  /** The most that this run could spend. It makes no request. */
  plan<Input = object>(
    workflow: Workflow<Input> | string,
    input: NoInfer<Input>,
    options?: Options<"plan">,
  ): Promise<OutputOf<"plan">>;
  /** Lists every problem of a workflow or a file. With no argument, checks all of the user's workflows and agents. */
  check(workflow?: Workflow | string, options?: Options<"check">): Promise<OutputOf<"check">>;
  deny(id: string, reason?: string, options?: Options<"deny">): Promise<Result>;
  prices(model?: string): Promise<OutputOf<"prices">>;
  addDocs(path?: string, options?: Options<"addDocs">): Promise<OutputOf<"addDocs">>;
  state(run: string, step?: string): Promise<OutputOf<"state">>;
  fork(run: string, step?: string, options?: Options<"fork">): Promise<Result>;
  init(name?: string): Promise<OutputOf<"init">>;
  /** Schedules a workflow, for a worker to run. */
  addJob<Input = object>(
    name: string,
    workflow: Workflow<Input> | string,
    input: NoInfer<Input>,
    options: Options<"addJob">,
  ): Promise<Job>;
  /** Makes this process a worker until `close`, with the tools of this runtime and of the workflows that it has compiled. */
  work(options?: WorkerOptions): Promise<void>;
  /** Interrupts the runs that this runtime is executing, and closes the store. */
  close(): Promise<void>;
}

/** Reads the settings and opens the store. Runtimes share nothing, so several can live in one process. */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  const api = openApi(options);
  const methods = Object.entries(OPERATIONS).map(([name, operation]) => [
    name,
    async (...values: unknown[]) => api.perform(name as OperationName, ...readCall(operation, values)),
  ]);
  return {
    ...(Object.fromEntries(methods) as Omit<Runtime, "start" | "compile" | "work" | "close">),
    async start(...values) {
      const [input, observer] = readCall(OPERATIONS.run, values);
      const request = startRequest(parseArguments(runSchema, input));
      return handleOf(api.runs, observer, (own) => api.runs.start(request, own));
    },
    compile: (workflow, options) => api.compile(workflow, options),
    work: (options = {}) => api.work(options),
    close: () => api.close(),
  };
}

/** Turns a method's positional arguments and options into an operation's input and an observer. */
function readCall({ args, input }: Pick<Operation, "args" | "input">, values: unknown[]): [object, Observer] {
  const { signal, onEvent, tokens, streamText, ...rest } = (values[args.length] ?? {}) as CallOptions;
  const cap = Object.keys(rest).find((key) => key in capsSchema.shape && !(key in input.shape));
  if (cap) throw new AwfError("bad_input", `"${cap}" is a cap. Pass { caps: { ${cap} } }.`);
  if (signal && !(signal instanceof AbortSignal))
    throw new AwfError("bad_input", '"signal" takes an AbortSignal.');
  if (onEvent && typeof onEvent !== "function")
    throw new AwfError("bad_input", '"onEvent" takes a function.');
  const positional = Object.fromEntries(args.map((key, index) => [key, values[index]]));
  const observer = { signal, onEvent, tokens, streamText };
  return [{ ...rest, ...positional }, observer];
}
