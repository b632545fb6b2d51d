/** What a caller may ask of an evaluation. */
import { z } from "zod";
import { contextSchema, threadSchema } from "../../settings/run-context.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError } from "../../spec/errors.js";
import { SCORER_NAMES } from "../../spec/evaluation/scorers.js";
import { EFFORTS } from "../../spec/schema.js";
import type { Json } from "../../spec/values.js";
import { isWorkflow } from "../../spec/workflow.js";

export const MAX_VARIANTS = 20;

// oxlint-disable-next-line typescript/no-explicit-any -- the caller knows its own workflow's output and its own columns
type Known = any;

/** Scores one answer, from 0 to 1 or as a boolean. `row` has the case's other columns. */
export type ScoreFunction = (
  output: Known,
  expected: Known,
  row: Record<string, Known>,
) => number | boolean | Promise<number | boolean>;

const text = z.string().min(1);
const oneOrMore = <T extends z.ZodType>(
  item: T,
): z.ZodPreprocess<z.ZodArray<T>, z.input<T> | readonly z.input<T>[]> =>
  z.preprocess((given: z.input<T> | readonly z.input<T>[]) => [given].flat(), z.array(item).min(1));

const workflow = z
  .custom<string | Workflow>(
    (value) => typeof value === "string" || isWorkflow(value),
    "expected a workflow, its name or its file",
  )
  .meta({ type: "string" });
const options = z.record(z.string(), z.unknown());

export const variantSchema = z
  .strictObject({
    name: text.max(100),
    workflow,
    model: text,
    effort: z.enum(EFFORTS),
    agent: text,
    goal: text,
    options,
    input: options,
  })
  .partial();
export type Variant = z.output<typeof variantSchema>;

const file = text.meta({ format: "file" });
const isFunction = (value: unknown): boolean => typeof value === "function";

export const evaluationSchema = z
  .strictObject({
    workflow: oneOrMore(workflow).describe("A workflow's name or file. By default, agent"),
    model: oneOrMore(text).describe("The name of a model or a profile"),
    agent: oneOrMore(text).describe("The agent to use with -w agent"),
    goal: oneOrMore(text).describe(
      "The goal. Each {{column}} is replaced by the case's value in that column",
    ),
    options: oneOrMore(options).describe("The workflow's options, as JSON"),
    variants: z
      .union([file, z.array(variantSchema).min(1)])
      .describe("A YAML or JSON file that lists the variants one by one"),
    baseline: text.describe(
      'An earlier evaluation, or "last", whose stored answers are included in the comparison',
    ),

    expect: oneOrMore(text).describe(
      "The column with the expected answer. Several are scored field by field",
    ),
    scorer: z
      .custom<(typeof SCORER_NAMES)[number] | (string & {}) | ScoreFunction>(
        (value) => typeof value === "string" || isFunction(value),
        "expected a name, a file or a function",
      )
      .meta({
        type: "string",
        description: `${SCORER_NAMES.join(", ")}, or a module that exports a function. By default, exact`,
      }),
    field: text.describe("The field of a JSON output that is scored"),
    tolerance: z
      .number()
      .min(0)
      .describe("With --scorer number, how far an answer may be from the expected number"),
    judge: text.describe("A rubric, by which a model judges each answer"),
    judgeModel: text.describe("The model that acts as the judge"),

    allowTools: oneOrMore(text.meta({ format: "name" })).describe(
      "Tools with side effects that the evaluation may call",
    ),
    replaceTools: z
      .record(
        z.string(),
        z
          .custom<Json | ((args: never) => unknown)>(
            (value) => isFunction(value) || z.json().safeParse(value).success,
          )
          .meta({ type: "object" }),
      )
      .describe('What tools return in place of being called, as JSON: {"refund": "Refunded."}'),

    failUnder: z.number().min(0).max(1).describe("Fail unless every variant reaches this score, from 0 to 1"),
    out: file.describe("A file for the report: .json, or a table of the variants such as .csv"),
    outCases: file.describe("A table to write, with each case's answers and scores"),

    ...contextSchema.omit({ model: true, out: true, namespace: true, whenWaiting: true }).shape,
    thread: threadSchema.describe(
      "A name for the evaluation. The same command then resumes it if it has not ended",
    ),
  })
  .partial()
  .extend({
    cases: z
      .union([text, z.array(z.unknown())])
      .meta({ format: "items", description: "A table of cases: .csv, .xlsx, .jsonl or a JSON array" }),
  });

export type EvaluationRequest = z.output<typeof evaluationSchema>;

export function refuse(message: string): never {
  throw new AwfError("bad_input", message);
}
