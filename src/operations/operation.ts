import { z } from "zod";
import type { RunDeps } from "../runs/dependencies.js";
import type { Observer } from "../runs/observer.js";
import type { RunService } from "../runs/service.js";
import type { Workflow } from "../spec/definition.js";
import { isWorkflow } from "../spec/workflow.js";

/** Everything that an operation can use. */
export interface OperationDeps extends RunDeps {
  runs: RunService;
}

export interface OperationDeclaration<Input extends z.ZodObject, Args, Output> {
  description: string;
  /** By default, the operation takes no input. */
  input?: Input;
  /** The keys of `input` that a method or a command takes by position. By default, none. */
  args?: Args;
  /** An operation that executes a run returns an `ActiveRun`, so that a surface need not wait for its result. */
  perform(deps: OperationDeps, input: z.output<Input>, observer: Observer): Output;
}

export type Operation<
  Input extends z.ZodObject = z.ZodObject,
  Args extends readonly string[] = readonly string[],
  Output = unknown,
> = Required<OperationDeclaration<Input, Args, Output>>;

const noInput = z.strictObject({});

export function operation<
  Output,
  Input extends z.ZodObject = typeof noInput,
  const Args extends readonly (keyof Input["shape"] & string)[] = readonly [],
>(declared: OperationDeclaration<Input, Args, Output>): Operation<Input, Args, Output> {
  return { input: noInput, args: [], ...declared } as Operation<Input, Args, Output>;
}

export const flag = (description: string): z.ZodOptional<z.ZodBoolean> =>
  z.boolean().optional().describe(description);

export const jsonObject = z.record(z.string(), z.json());

export const detach = z.boolean().optional().meta({
  description: "Run in the background, and return immediately",
  negation: "Run in this process instead of a worker",
});

export const runId = z.string().describe("A run's id");

export const drawingFile = z
  .string()
  .min(1)
  .refine(
    (file) => !/\.(png|jpe?g|gif|webp|pdf)$/i.test(file),
    "awf cannot write that image format. End the name in .svg",
  )
  .optional()
  .meta({ format: "file", description: "The file to write" });

export const limit = (fallback: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).default(fallback).describe("The maximum number of entries to list");

export const offset = z.int().min(0).default(0).describe("How many entries to skip");

export const workflow = z
  .custom<string | Workflow>(
    (value) => typeof value === "string" || isWorkflow(value),
    "expected a workflow, its name or its file",
  )
  .meta({ type: "string", description: "A workflow's name or file" });
