/** Formats remedies as shell commands. The servers use this too, for requests that only a person may answer. */

import type { Caps } from "../spec/caps.js";
import type { AwfError } from "../spec/errors.js";
import type { ErrorRemedy } from "../spec/run/remedy.js";
import { plainResume } from "../spec/run/remedy.js";
import type { Result } from "../spec/run/result.js";
import { describeWait, isPending, remedyForRequest, type Waiting } from "../spec/run/waiting.js";

const FLAGS = {
  maxCalls: "--max-calls N",
  maxTokens: "--max-tokens N",
  maxUsd: "--max-usd X",
  timeout: "--timeout SECONDS",
};

function asCommand(remedy: ErrorRemedy): string {
  switch (remedy.action) {
    case "resume": {
      const { run, raise, retryFailed, afterSeconds, held } = remedy;
      const resume = `awf resume ${run}`;
      if (afterSeconds) return `Continue in a minute with: ${resume}`;
      if (retryFailed) return `Retry with: ${resume} --retry-failed`;
      if (raise.includes("maxOutputTokens"))
        return `Raise AWF_MAX_OUTPUT_TOKENS, then continue with: ${resume}`;
      const release = held ? `. If the lost requests were not billed, add --release-held` : "";
      if (raise.includes("account"))
        return `Raise its limit with "awf accounts set", which replaces all of its limits, then continue with: ${resume}${release}`;
      const flags = raise.map((cap) => FLAGS[cap as keyof Caps]).join(" ");
      return flags
        ? `Continue under a higher cap with: ${resume} ${flags}${release}`
        : `Continue with: ${resume}`;
    }
    case "answer":
      return `Answer with: awf answer ${remedy.id} TEXT`;
    case "approve":
      return `Decide with: awf approve ${remedy.id}, or: awf deny ${remedy.id} [REASON]`;
    case "resolve":
      return `To continue without making the call: awf resolve ${remedy.id} --done. To make it: awf resolve ${remedy.id} --retry`;
    case "wait":
      return `Follow it with: awf wait ${remedy.run}`;
    case "cancel":
      return `Stop it with: awf cancel ${remedy.run}`;
    case "runs":
    case "threads":
    case "accounts":
      return `List them with: awf ${remedy.action}`;
  }
}

/** What a run is waiting for, followed by the command that answers it. */
export function requestWithCommand(run: string, request: Waiting): string {
  if ("reason" in request) {
    const resolve = `awf resolve ${request.id}`;
    return `${describeWait(request)}\nTo collect it under its id: ${resolve} --done --result '"ID"'. To send its requests again: ${resolve} --retry. To let them fail: ${resolve} --done`;
  }
  return `${describeWait(request)}\n${asCommand(isPending(request) ? remedyForRequest(run, request) : plainResume(run))}`;
}

/** A result's reason, followed by the command that continues the run. */
export function reasonWithCommand(
  result: Pick<Result, "reason" | "remedy" | "status" | "code" | "run"> & Partial<Pick<Result, "waiting">>,
): string | null {
  const { reason, remedy, status, code } = result;
  if (reason === null || remedy === null || (status === "running" && code !== "batch")) return reason;
  const request = status === "waiting" && result.waiting?.find(isPending);
  if (request) return requestWithCommand(result.run, request);
  return `${reason}${status === "waiting" ? "\n" : " "}${asCommand(remedy)}`;
}

/** A guest is shown a command only if the run waits for a person, who is to run it. */
export function reasonForGuest(result: Result): string | null {
  return result.status === "waiting" ? reasonWithCommand(result) : result.reason;
}

/** An error's or a warning's message, followed by the commands that deal with it. */
export function messageWithCommand({
  message,
  remedy,
  code,
}: Pick<AwfError, "message" | "remedy"> & { code?: string }): string {
  if (!remedy) return message;
  const holder = code === "busy" && remedy.action !== "cancel" && "run" in remedy && remedy.run;
  return `${message} ${asCommand(remedy)}${holder ? `, or cancel it with: awf cancel ${holder}` : ""}`;
}
