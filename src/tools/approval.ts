import { isDeepStrictEqual } from "node:util";
import type { z } from "zod";
import type { Fields, JsonSchema } from "../spec/data/fields.js";
import { elementTypeOf, fitsType, toJsonSchema, variantsOf } from "../spec/data/fields.js";
import { AwfError, describeIssues } from "../spec/errors.js";
import type { Decision } from "../spec/run/waiting.js";
import type { ExternalTool, Tool } from "../spec/tool.js";
import { parametersOf, zodInputOf } from "../spec/tool.js";
import { isRecord } from "../spec/values.js";
import type { Approval } from "../store/runs/inbox.js";

interface CallToApprove {
  name: string;
  /** Unset for a call of a workflow. */
  tool: Tool | undefined;
  args: unknown;
  /** The latest request for this call. The tool may have been changed since that was made. */
  earlier: Approval | undefined;
}

/**
 * Has a person approve a call with its arguments and the defaults that its tool will add. Returns the arguments
 * to make the call with, or why it must not be made. `ask` throws until the person has decided.
 */
export async function approvedArguments(
  { name, tool, args, earlier }: CallToApprove,
  ask: (args: unknown) => Promise<unknown>,
): Promise<unknown> {
  const schema = tool && zodSchemaOf(tool);
  const { shown, sent } = withDefaults(args, tool && schema ? inputTypeOf(tool, schema) : {}, earlier?.args);
  const { error } = (await schema?.safeParseAsync(sent)) ?? {};

  // An undecided or denied request is settled first, so that a change to the tool cannot undo a denial.
  const isSameCall = earlier !== undefined && contains(earlier.args, args);
  const requests = isSameCall && earlier.status !== "approved" ? [earlier.args] : [];
  // Nobody is asked about arguments that the tool would refuse.
  if (!error && !isDeepStrictEqual(shown, requests[0])) requests.push(shown);
  for (const request of requests) {
    const { approved, reason } = (await ask(request)) as Decision;
    if (approved) continue;
    const why = reason ? ` The reason: ${reason}` : "";
    return new AwfError("denied", `The call of ${name} was denied, and not made.${why}`);
  }

  if (!error) return sent;
  if (!isSameCall) return new AwfError("tool", `Bad arguments for ${name}: ${describeIssues(error)}.`);
  const why = `the tool no longer takes its arguments: ${describeIssues(error)}`;
  return new AwfError("stale_approval", `The approved call of ${name} was not made, because ${why}.`);
}

/** A tool with only a JSON Schema, such as an MCP server's, checks its arguments and adds its defaults itself. */
function zodSchemaOf(tool: Tool | ExternalTool): z.ZodType | undefined {
  return "parameters" in tool ? tool.zodSchema : zodInputOf(tool);
}

/** LangChain's own JSON Schema is cached and leaves some defaults out, so it serves only for a schema of zod 3. */
function inputTypeOf(tool: Tool, schema: z.ZodType): JsonSchema {
  return "_zod" in schema ? toJsonSchema(schema) : parametersOf(tool);
}

/**
 * `shown` is the given value with the defaults of its type, and `sent` is what makes the tool use just those.
 * A default that was approved keeps that value, even if it has been changed since or differs each time.
 */
function withDefaults(
  given: unknown,
  type: JsonSchema,
  approved: unknown,
): { shown: unknown; sent: unknown } {
  const variants = variantsOf(type);
  const variant = (variants.length > 1 ? variants.find((one) => fitsType(given, one)) : variants[0]) ?? {};
  if (Array.isArray(given)) {
    const earlier = Array.isArray(approved) ? approved : [];
    const elements = given.map((element, index) =>
      withDefaults(element, elementTypeOf(variant), earlier[index]),
    );
    return { shown: elements.map(({ shown }) => shown), sent: elements.map(({ sent }) => sent) };
  }
  if (!isRecord(given)) return { shown: given, sent: given };

  const earlier = new Map(Object.entries(isRecord(approved) ? approved : {}));
  const [shown, sent] = [{ ...given }, { ...given }];
  for (const [key, field] of Object.entries((variant.properties ?? {}) as Fields)) {
    const isGiven = Object.hasOwn(given, key);
    if (!isGiven && field.default === undefined) continue;
    const value = isGiven ? given[key] : earlier.has(key) ? earlier.get(key) : field.default;
    const inner = withDefaults(value, field, earlier.get(key));
    shown[key] = inner.shown;
    // The schema adds its own default, which need not be a valid input, so that one is not sent.
    if (isGiven) sent[key] = inner.sent;
    else if (!isDeepStrictEqual(inner.shown, field.default)) sent[key] = inner.shown;
  }
  return { shown, sent };
}

/** Whether `whole` is `part`, perhaps with more keys. */
function contains(whole: unknown, part: unknown): boolean {
  if (typeof part !== "object" || part === null || typeof whole !== "object" || whole === null)
    return whole === part;
  if (Array.isArray(part) && part.length !== (whole as unknown[]).length) return false;
  return Object.entries(part).every(([key, value]) => contains(Reflect.get(whole, key), value));
}
