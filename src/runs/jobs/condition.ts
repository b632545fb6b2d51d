import type { Catalog } from "../../catalog/catalog.js";
import { loadTool } from "../../catalog/catalog.js";
import type { Context } from "../../settings/run-context.js";
import { AwfError } from "../../spec/errors.js";
import { describeGuard, evaluateGuard } from "../../spec/guards.js";
import type { JobDefinition } from "../../spec/job.js";
import { permissionFor, uniqueLayers } from "../../spec/permissions.js";
import { asText, oneLine, tryParseJson } from "../../spec/values.js";
import { ORIGIN } from "../../tools/origin.js";
import { deniedError, parseToolArguments, runTool } from "../../tools/run-tool.js";

type Condition = NonNullable<JobDefinition["when"]>;

/** Prepares the tool call of a job's condition. Nobody can approve it, and after a kill it may be made again. */
export async function conditionCall(
  catalog: Catalog,
  { tool: name, args }: Condition,
  context: Context,
): Promise<(signal: AbortSignal, key: string) => Promise<unknown>> {
  const { settings } = catalog;
  const tool = await loadTool(catalog, name, context);
  if (tool.effect === "once")
    throw new AwfError(
      "bad_input",
      `A condition cannot call ${name}, which must not be repeated. It takes a tool whose effect is none or idempotent.`,
    );
  const permission = permissionFor(tool, uniqueLayers(...settings.permissions, context.permissions));
  if (permission === "deny") throw deniedError(name);
  if (permission === "ask")
    throw new AwfError("bad_input", `A condition cannot call ${name}, which needs a person's approval.`);
  const parsed = parseToolArguments(tool, args);
  return (signal, idempotencyKey) => {
    const given = { signal, idempotencyKey, data: context.data, [ORIGIN]: {} };
    return runTool(tool, parsed, given, settings.toolTimeout);
  };
}

/** Why a tool's result does not meet the guard, if it does not. Text is read as JSON, since MCP tools return text. */
export function whyUnmet({ guard, tool }: Condition, given: unknown): string | undefined {
  const read = typeof given === "string" ? tryParseJson(given) : undefined;
  const result = typeof read === "object" && read !== null ? read : given;
  if (evaluateGuard(guard, { result }, {})) return undefined;
  return `The condition is not met: ${describeGuard(guard)}. ${tool} returned: ${oneLine(asText(result), 200)}`;
}
