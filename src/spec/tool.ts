import { z } from "zod";
import { type AnyZod, isZod, type JsonSchema, toJsonSchema } from "./data/fields.js";
import { parse } from "./errors.js";
import { boundsOf, isKnown, Unknown } from "./plan/unknown.js";
import { nameSchema } from "./schema.js";
import { isRecord, type Json, type Scope } from "./values.js";

/** The second argument of a tool's `run`. */
export interface ToolContext {
  /** Aborts when the run is cancelled, or when the run or the call times out. */
  signal: AbortSignal;
  /** The same for every repeat of this call, and different for every other call. */
  idempotencyKey: string;
  /** The `data` of the run's context. No model sees it. */
  data: Json | undefined;
}

export interface Tool<Args = unknown, Result = unknown> {
  /** The name by which workflows and models call the tool. */
  name: string;
  /** Tells a model what the tool does and when to use it. */
  description: string;
  /** A zod object. Arguments that do not fit never reach `run`. */
  input: AnyZod<Args>;
  /**
   * Whether the tool is safe to repeat. A call that a crash interrupted is retried if this is `none` or
   * `idempotent`, and never if it is `once`.
   */
  effect: "none" | "idempotent" | "once";
  /** Every call waits for a person to approve it, whatever the permissions allow. */
  approval?: "required";
  /** The seconds that a call may take, in place of the setting `toolTimeout`. */
  timeout?: number;
  /** Returns text or JSON. */
  run(args: Args, context: ToolContext): Result | Promise<Result>;
}

/** What awf needs of a LangChain tool. Its `metadata` can hold `effect`, `approval` and `timeout`. */
export interface LangChainTool {
  name: string;
  description: string;
  schema: unknown;
  metadata?: Record<string, unknown>;
  invoke(args: never, config?: never): Promise<unknown>;
}

export type AnyTool = Tool | LangChainTool;

/** An MCP or LangChain tool, which validates its own arguments against `parameters`. */
export interface ExternalTool extends Tool {
  parameters: JsonSchema;
  /** The same as a zod schema, where the tool has one. It shows which defaults the tool will add. */
  zodSchema?: z.ZodType;
  /** A LangChain agent ends with this tool's result. */
  returnDirect?: boolean;
}

export function isTool(value: unknown): value is AnyTool {
  if (!isRecord(value) || typeof value.name !== "string") return false;
  return typeof value.run === "function" || (typeof value.invoke === "function" && "schema" in value);
}

/** What makes two tools the same code: the function of one of awf's tools, a LangChain tool itself, or the code that an entry holds. */
export function codeOf(tool: AnyTool): unknown {
  return Reflect.get(tool, "ownCode") ?? Reflect.get(tool, "run") ?? tool;
}

export function zodInputOf({ input }: Tool): z.ZodType {
  return input as z.ZodType;
}

export function parametersOf(tool: Tool | ExternalTool): JsonSchema {
  return "parameters" in tool ? tool.parameters : toJsonSchema(zodInputOf(tool));
}

export const toolTimeout = z.number().positive().max(86_400);

export const toolBehaviorSchema = z
  .object({
    effect: z.enum(["none", "idempotent", "once"]),
    approval: z.literal("required"),
    timeout: toolTimeout,
  })
  .partial();

const toolSchema = z.strictObject({
  name: nameSchema,
  description: z.string(),
  input: z.custom((input) => isZod(input) && input._zod.def.type === "object", "expected a zod object"),
  ...toolBehaviorSchema.shape,
  run: z.custom((run) => typeof run === "function", "expected a function"),
});

/** Declares a tool. Its `effect` is `once` by default. */
export function defineTool<Args, Result>(
  tool: Omit<Tool<Args, Result>, "effect"> & { effect?: Tool["effect"] },
): Tool<Args, Result> {
  const { effect = "once" } = parse(toolSchema, tool, "bad_workflow", "The tool is not valid");
  return { ...tool, effect };
}

/** A pure tool: its result depends only on its arguments, so a plan can run it. It needs no permission. */
export interface PureTool extends Tool {
  /** Returns the result, or its bounds if some arguments are unknown. */
  predict(args: Scope): unknown;
}

export function isPureTool(tool: Tool): tool is PureTool {
  return "predict" in tool;
}

export function definePureTool<Args>(helper: {
  name: string;
  description?: string;
  input: z.ZodType<Args>;
  run: (args: Args) => unknown;
  /** Bounds the result for unknown arguments. The default is about twice the size of the arguments. */
  bound?: (args: Scope) => unknown;
}): PureTool {
  const { name, description = "", input, run } = helper;
  const bound = helper.bound ?? ((args) => new Unknown(2 * boundsOf(args).bytes + 200));
  const predict = (args: Scope): unknown => (isKnown(args) ? run(input.parse(args)) : bound(args));
  return { name, description, input, effect: "none", run, predict };
}
