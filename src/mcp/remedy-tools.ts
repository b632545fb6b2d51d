/** Formats remedies as tool calls. Given a shell command, a model could run it and bypass the server's ceilings. */

import { isStalled } from "../runs/verdict.js";
import type { Caps } from "../spec/caps.js";
import type { AwfError } from "../spec/errors.js";
import type { ErrorRemedy } from "../spec/run/remedy.js";
import type { Result } from "../spec/run/result.js";

export function toolCall(name: string, args: object): string {
  return `${name} ${JSON.stringify(args)}`;
}

/** Says what a model should call next. `isAsking` is set while this server shows the user a form for the run. */
export function nextCall(result: Result, ceilings: Caps, isAsking: boolean): string {
  const { run, status, remedy } = result;
  const wait = toolCall("run_wait", { run });
  if (result.code === "batch")
    return `A round can take up to a day, so tell the user, and do not keep waiting. Do not start it again: later, call ${wait}.`;
  if (status === "running") return `The run is still running. Do not start it again: call ${wait}.`;
  if (isStalled(result)) return `To continue, call ${wait}.`;
  if (status === "waiting") {
    return isAsking
      ? `The host is asking the user, so do not run that command yourself. Call ${wait}.`
      : `Only a person can answer that. Show them the command, and do not run it yourself. Afterwards call ${wait}.`;
  }
  if (remedy?.action !== "resume" || result.code === "missing") return "";

  const resume = `If the user wants to continue the run, call ${asToolCall(remedy)}`;
  const [limit] = remedy.raise;
  if (limit === undefined) return `${resume}.`;
  if (limit === "maxOutputTokens")
    return `This server's operator must raise AWF_MAX_OUTPUT_TOKENS first. ${resume}.`;
  if (limit === "account")
    return `Only this server's operator can raise that account's limit. Once it has room, the run can be resumed with ${asToolCall(remedy)}.`;
  if (remedy.limit !== undefined && remedy.limit === ceilings[limit])
    return `That is this server's ceiling for ${limit}, which only its operator can raise.`;
  const limits = Object.entries(ceilings).map(([name, ceiling]) => `${name} ${ceiling}`);
  return `${resume} with a higher cap.${limits.length > 0 ? ` This server allows a run at most ${limits.join(", ")}.` : ""}`;
}

/** An error's or a warning's message, followed by the calls that deal with it. */
export function messageWithTool({
  message,
  remedy,
  code,
}: Pick<AwfError, "message" | "remedy"> & { code?: string }): string {
  if (!remedy || remedy.action === "threads" || remedy.action === "accounts") return message;
  if (!("run" in remedy)) return `${message} List them with run_list.`;
  const drop =
    code === "busy" && remedy.action !== "cancel" && `, or ${toolCall("run_cancel", { run: remedy.run })}`;
  return `${message} Call ${asToolCall(remedy)}${drop || ""}.`;
}

function asToolCall(remedy: Extract<ErrorRemedy, { run: string }>): string {
  const { action, run } = remedy;
  if (action === "resume")
    return toolCall("run_resume", { run, retryFailed: remedy.retryFailed || undefined });
  return toolCall(action === "cancel" ? "run_cancel" : "run_wait", { run });
}
