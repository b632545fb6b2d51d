import { z } from "zod";
import type { Engine } from "../api/open.js";
import type { Seeker } from "../memory/retrieve.js";
import type { Observer } from "../runs/setup/node-services.js";
import { isWorkflow, type Workflow } from "../spec/workflow.js";

/** What only a caller in this process can pass. */
export type Caller = Pick<Observer, "signal" | "onEvent" | "onRun" | "tokens">;

export interface Operation<
  Input extends z.ZodObject = z.ZodObject,
  Args extends readonly string[] = readonly string[],
  Output = unknown,
> {
  description: string;
  input: Input;
  /** The keys of `input` that a method or a command takes by position. */
  args: Args;
  perform(engine: Engine, input: z.output<Input>, caller: Caller): Promise<Output>;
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

export const drawingFile = z
  .string()
  .min(1)
  .refine(
    (file) => !/\.(png|jpe?g|gif|webp|pdf)$/i.test(file),
    "awf draws no such picture. End the name in .svg",
  )
  .optional()
  .describe("The file to write");

export const limit = (fallback: number): z.ZodDefault<z.ZodInt> =>
  z.int().min(1).default(fallback).describe("The most to list");

export const workflow = z
  .custom<string | Workflow>(
    (value) => typeof value === "string" || isWorkflow(value),
    "expected a workflow, its name or its file",
  )
  .meta({ type: "string", description: "A workflow's name or file" });

export async function workflowOf(
  { catalog }: Engine,
  given: string | Workflow,
  options: object = {},
): Promise<Workflow> {
  return typeof given === "string" ? (await catalog.get(given)).build(options) : given;
}

/** What needs LangChain is loaded on use, so that reading the table of operations is quick. */
export async function seekerFor(engine: Engine, caller: Caller): Promise<Seeker> {
  return (await import("../runs/memory/search.js")).loneSeeker(engine, caller);
}
