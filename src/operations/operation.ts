import { z } from "zod";
import { DocumentLibrary } from "../memory/library.js";
import type { Observer } from "../runs/observer.js";
import type { RunParts } from "../runs/parts.js";
import { RunService } from "../runs/service.js";
import type { Workflow } from "../spec/definition.js";
import { isWorkflow } from "../spec/workflow.js";

/** What an operation can use. Each takes the few that it needs. */
export interface OperationParts extends RunParts {
  runs: RunService;
  library: DocumentLibrary;
}

export interface Operation<
  Input extends z.ZodObject = z.ZodObject,
  Args extends readonly string[] = readonly string[],
  Output = unknown,
> {
  description: string;
  input: Input;
  /** The keys of `input` that a method or a command takes by position. */
  args: Args;
  /** An operation that does a run's work returns an `ActiveRun`, so that a surface need not wait for its result. */
  perform(parts: OperationParts, input: z.output<Input>, observer: Observer): Output;
}

export function operation<
  Input extends z.ZodObject,
  const Args extends readonly (keyof Input["shape"] & string)[],
  Output,
>(declared: Operation<Input, Args, Output>): Operation<Input, Args, Output> {
  return declared;
}

export const detach = z.boolean().optional().meta({
  description: "Leave the run to a worker, and return at once",
  negation: "Work on it in this process, and not in a worker",
});

export const runId = z.string().describe("A run's id");

export const drawingFile = z
  .string()
  .min(1)
  .refine(
    (file) => !/\.(png|jpe?g|gif|webp|pdf)$/i.test(file),
    "awf draws no such picture. End the name in .svg",
  )
  .optional()
  .meta({ format: "file", description: "The file to write" });

export const limit = (fallback: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).default(fallback).describe("The most to list");

export const workflow = z
  .custom<string | Workflow>(
    (value) => typeof value === "string" || isWorkflow(value),
    "expected a workflow, its name or its file",
  )
  .meta({ type: "string", description: "A workflow's name or file" });
