import { z } from "zod";
import { parse } from "./errors.js";
import { isZod } from "./fields.js";
import { label } from "./schema.js";
import { boundsOf, isKnown, Unknown } from "./unknown.js";
import type { Json, Scope } from "./values.js";

/** What a tool gets beside its arguments. */
export interface ToolContext {
  /** Fires when the run is cancelled or out of time. */
  signal: AbortSignal;
  /** The same for every repeat of this call, and different for every other call. */
  idempotencyKey: string;
  /** The `data` of the run's context. No model sees it. */
  data: Json | undefined;
}

export interface Tool<Args = unknown, Result = unknown> {
  /** What workflows and models call it. */
  name: string;
  /** Tells a model what it does and when to use it. */
  description: string;
  /** A zod object. Arguments that do not fit never reach `run`. */
  input: z.ZodType<Args>;
  /**
   * What a repeat would do. A call in flight at a crash is made again if this is `none` or `idempotent`,
   * and never if it is `once`.
   */
  effect: "none" | "idempotent" | "once";
  /** Returns text or JSON. */
  run(args: Args, context: ToolContext): Result | Promise<Result>;
}

const toolSchema = z.strictObject({
  name: label,
  description: z.string(),
  input: z.custom((input) => isZod(input) && input._zod.def.type === "object", "expected a zod object"),
  effect: z.enum(["none", "idempotent", "once"]).default("once"),
  run: z.custom((run) => typeof run === "function", "expected a function"),
});

/** Declares a tool. Its `effect` is `once` unless it says otherwise. */
export function defineTool<Args, Result>(
  tool: Omit<Tool<Args, Result>, "effect"> & { effect?: Tool["effect"] },
): Tool<Args, Result> {
  const { effect } = parse(toolSchema, tool, "bad_workflow", "The tool is not valid");
  return { ...tool, effect };
}

/** A tool whose result follows from its arguments alone, so that a plan can work it out. */
export interface Helper extends Tool {
  /** The result, or its bounds where some arguments are unknown. */
  foresee(args: Scope): unknown;
}

export function defineHelper<Args>(helper: {
  name: string;
  input: z.ZodType<Args>;
  run: (args: Args) => unknown;
  /** Without it, the result is taken to be at most twice the size of the arguments. */
  bound?: (args: Scope) => unknown;
}): Helper {
  const { name, input, run, bound = (args) => new Unknown(2 * boundsOf(args).bytes + 200) } = helper;
  const foresee = (args: Scope): unknown => (isKnown(args) ? run(input.parse(args)) : bound(args));
  return { name, description: "", input, effect: "none", run, foresee };
}
