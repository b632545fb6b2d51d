import { inspect } from "node:util";
import { AwfError, messageOf, parse } from "../spec/errors.js";
import { copyAsJson } from "../spec/large-values.js";
import { type Tool, type ToolContext, zodInputOf } from "../spec/tool.js";
import { isEmpty, isRecord, plural } from "../spec/values.js";
import { type CallOrigin, ORIGIN } from "./origin.js";

export const DEFAULT_TOOL_TIMEOUT = 120;

export function parseToolArguments(tool: Tool, args: unknown): unknown {
  return parse(zodInputOf(tool), args, "bad_input", `Bad arguments for ${tool.name}`);
}

export function deniedError(name: string): AwfError {
  return new AwfError("denied", `The permissions deny the tool ${name}, so it was not called.`);
}

/** Runs a tool with a timeout, and returns its result in the form that the journal will store. */
export async function runTool(
  tool: Tool,
  args: unknown,
  context: ToolContext & { [ORIGIN]: CallOrigin },
  defaultTimeout: number,
): Promise<unknown> {
  const { name, effect, timeout = defaultTimeout } = tool;
  const controller = new AbortController();
  const toolContext = {
    data: context.data,
    idempotencyKey: context.idempotencyKey,
    [ORIGIN]: context[ORIGIN],
    // Creating a signal takes longer than many tools do, so it is created only on first access.
    get signal(): AbortSignal {
      return controller.signal;
    },
  };
  let timer: NodeJS.Timeout | undefined;
  let onAbort = (): void => {};
  try {
    const running = new Promise((resolve, reject) => {
      timer = setTimeout(() => {
        const message = `The tool ${name} did not finish within its time-out of ${plural(timeout, "second")}.`;
        const error = new AwfError("unknown_outcome", message);
        reject(error);
        controller.abort(error);
      }, timeout * 1000);
      onAbort = (): void => {
        // Cancellation waits for a `once` tool, so that the call's outcome is known.
        if (effect !== "once") reject(context.signal.reason);
        controller.abort(context.signal.reason);
      };
      context.signal.addEventListener("abort", onAbort);
      if (context.signal.aborted && effect !== "once") onAbort();
      Promise.resolve(tool.run(args, toolContext)).then(resolve, reject);
    });
    return toStorable(await running);
  } catch (cause) {
    if (cause instanceof AwfError) throw cause;
    throw new AwfError("tool", `The tool ${name} failed: ${messageOf(cause)}`, { cause });
  } finally {
    clearTimeout(timer);
    context.signal.removeEventListener("abort", onAbort);
  }
}

/** Falls back to text if a result is not serializable. The tool has done its work, so this must not fail. */
export function toStorable(result: unknown): unknown {
  if (typeof result === "string") return result;
  // An instance of a class, such as a Response, may have no properties that JSON can see.
  const isOpaque = isRecord(result) && result.constructor !== Object && isEmpty(result);
  if (isOpaque && !("toJSON" in result || Symbol.iterator in result)) return inspect(result);
  try {
    return copyAsJson(result, withCollections);
  } catch {
    return inspect(result, { depth: 6 });
  }
}

function withCollections(_key: string, value: unknown): unknown {
  return value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : value;
}
