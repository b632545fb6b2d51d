import { z } from "zod";
import type { Workflow } from "../spec/definition.js";
import { parse } from "../spec/errors.js";
import { MAX_CONCURRENCY, nameSchema } from "../spec/schema.js";

export const goal = z.string().max(100_000).describe("What to find out or do, in ordinary words");

export type GoalWorkflow<More = unknown, Output = string> = Workflow<
  { goal: string; files?: readonly string[] } & More,
  Output
>;

export const concurrencyOption = z.int().min(1).max(MAX_CONCURRENCY);

export const FINISH = "finish";

/**
 * A heading for a prompt section that starts out empty. A workflow sets it in the state only once the section
 * has text, because a small model mistakes a heading with nothing under it for a form to fill in.
 */
export function heading(text: string): string {
  return `\n\n${text}:\n`;
}

export function parseWorkflowOptions<T>(workflow: string, schema: z.ZodType<T>, given: unknown): T {
  return parse(schema, given, "bad_input", `Bad options for ${workflow}`);
}

/** In code, every built-in workflow also takes a `name`, to tell its runs from those of another instance. */
export type Named<Options> = Options & { name?: string };

const namedOptions = z.looseObject({ name: nameSchema.optional() });

export function builtInOptions<T>(
  workflow: string,
  schema: z.ZodType<T>,
  given: unknown,
): T & { name: string } {
  const { name = workflow, ...options } = parseWorkflowOptions(workflow, namedOptions, given);
  return { ...parseWorkflowOptions(workflow, schema, options), name };
}
