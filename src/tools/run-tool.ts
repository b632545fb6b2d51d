import { inspect } from "node:util";
import { untilAborted } from "../spec/async.js";
import { AwfError, messageOf, parse } from "../spec/errors.js";
import type { Tool, ToolContext } from "../spec/tool.js";
import { zodInputOf } from "../spec/tool.js";
import { isEmpty, isRecord, plural } from "../spec/values.js";
import type { CallOrigin } from "./origin.js";
import { ORIGIN } from "./origin.js";

export const TOOL_TIMEOUT = 120;

export function parseToolArguments(tool: Tool, args: unknown): unknown {
  return parse(zodInputOf(tool), args, "bad_input", `Bad arguments for ${tool.name}`);
}

export function deniedError(name: string): AwfError {
  return new AwfError("denied", `The permissions deny the tool ${name}, so it was not called.`);
}

/** Runs a tool within its time, and gives its result as it will read once stored. */
export async function runTool(
  tool: Tool,
  args: unknown,
  context: ToolContext & { [ORIGIN]: CallOrigin },
  usualTimeout: number,
): Promise<unknown> {
  const { name, effect, timeout = usualTimeout } = tool;
  const own = new AbortController();
  const relay = (): void => own.abort(context.signal.reason);
  context.signal.addEventListener("abort", relay);
  const given = {
    data: context.data,
    idempotencyKey: context.idempotencyKey,
    [ORIGIN]: context[ORIGIN],
    // A signal costs more to make than many tools take, so only one that asks gets it.
    get signal(): AbortSignal {
      return own.signal;
    },
  };
  let timer: NodeJS.Timeout | undefined;
  try {
    const working = new Promise((resolve, reject) => {
      timer = setTimeout(() => {
        const late = new AwfError(
          "unknown_outcome",
          `The tool ${name} did not finish within its time-out of ${plural(timeout, "second")}.`,
        );
        reject(late);
        own.abort(late);
      }, timeout * 1000);
      Promise.resolve(tool.run(args, given)).then(resolve, reject);
    });
    // A cancel waits for a tool that cannot be repeated, so that its outcome is known.
    return storable(await (effect === "once" ? working : untilAborted(working, context.signal)));
  } catch (cause) {
    if (cause instanceof AwfError) throw cause;
    throw new AwfError("tool", `The tool ${name} failed: ${messageOf(cause)}`, { cause });
  } finally {
    clearTimeout(timer);
    context.signal.removeEventListener("abort", relay);
  }
}

/** What JSON cannot hold is kept as text. The tool has done its work, so this must not count as a failure. */
function storable(result: unknown): unknown {
  // A class can keep all that it has out of sight of JSON, as a Response does.
  if (
    isRecord(result) &&
    result.constructor !== Object &&
    isEmpty(result) &&
    !("toJSON" in result || Symbol.iterator in result)
  )
    return inspect(result);
  try {
    return typeof result === "string"
      ? result
      : JSON.parse(JSON.stringify(result, withCollections) ?? "null");
  } catch {
    return inspect(result, { depth: 6 });
  }
}

function withCollections(_key: string, value: unknown): unknown {
  return value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : value;
}
