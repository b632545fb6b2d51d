import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { AwfError, describeIssues } from "../spec/errors.js";
import type { Decision } from "../spec/run/waiting.js";
import { type ExternalTool, type Tool, zodInputOf } from "../spec/tool.js";
import { isRecord, valueAt } from "../spec/values.js";
import type { Approval } from "../store/runs/inbox.js";

interface PendingCall {
  name: string;
  /** Unset for a call of a workflow. */
  tool: Tool | undefined;
  args: unknown;
  /** The latest request for this call. The tool may have been changed since that was made. */
  earlier: Approval | undefined;
}

/**
 * Has a person approve a call with the arguments that its tool will really get, defaults included. Returns the
 * arguments to make the call with, or why it must not be made. `ask` throws until the person has decided.
 */
export async function approvedArguments(
  { name, tool, args, earlier }: PendingCall,
  ask: (args: unknown) => Promise<unknown>,
): Promise<unknown> {
  const { ownInput } = (tool ?? {}) as Partial<ExternalTool>;
  const parsed = await (ownInput ?? (tool ? zodInputOf(tool) : z.unknown())).safeParseAsync(args);
  // Nobody is asked about arguments that awf itself will refuse.
  const shown = parsed.error ? ownInput && args : withDefaults(args, parsed.data, earlier?.args);
  const isSameCall = earlier !== undefined && isDeepStrictEqual(withDefaults(earlier.args, args), args);
  // An undecided or denied request is settled first, so that a change to the tool cannot undo a denial.
  const requests = isSameCall && earlier.status !== "approved" ? [earlier.args] : [];
  if (shown !== undefined && !isDeepStrictEqual(shown, requests[0])) requests.push(shown);
  for (const request of requests) {
    const { approved, reason } = (await ask(request)) as Decision;
    if (approved) continue;
    const why = reason ? ` The reason: ${reason}` : "";
    return new AwfError("denied", `The call of ${name} was denied, and not made.${why}`);
  }

  if (!parsed.error) {
    // A default that has changed since, or that differs each time, keeps the value that was approved.
    return isDeepStrictEqual(shown, withDefaults(args, parsed.data)) ? args : shown;
  }
  if (!isSameCall) return args;
  const why = `the tool does not take its arguments: ${describeIssues(parsed.error)}`;
  return new AwfError("stale_approval", `The approved call of ${name} was not made, because ${why}.`);
}

/**
 * `given` with exactly the keys of `parsed`: those that a schema drops are left out, and those that it fills are
 * added, with their values from `approved` where that has them.
 */
function withDefaults(given: unknown, parsed: unknown, approved?: unknown): unknown {
  const earlier = (key: string | number): unknown => valueAt({ approved }, `approved.${key}`);
  if (Array.isArray(given) && Array.isArray(parsed))
    return given.map((element, index) => withDefaults(element, parsed[index], earlier(index)));
  // A transform can give an instance of a class, whose keys would not show what was asked for.
  if (!isRecord(given) || !isRecord(parsed) || parsed.constructor !== Object) return given;
  const entries = Object.keys({ ...given, ...parsed })
    .filter((key) => parsed[key] !== undefined)
    .map((key) => [
      key,
      Object.hasOwn(given, key)
        ? withDefaults(given[key], parsed[key], earlier(key))
        : (earlier(key) ?? JSON.parse(JSON.stringify(parsed[key]) ?? "null")),
    ]);
  return Object.fromEntries(entries);
}
