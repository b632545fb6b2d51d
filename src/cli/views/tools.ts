import { basename } from "node:path";
import type { OutputOf } from "../../operations/all.js";
import { describeCall } from "../../spec/run/waiting.js";
import { clip, oneLine } from "../../spec/values.js";
import { list, note, print, table, timeOf } from "../terminal/output.js";

export function showTools({ tools, errors, warnings = [] }: OutputOf<"tools">): void {
  const rows = tools.map(({ name, source, permission, effect, description }) => [
    name,
    basename(source),
    permission,
    effect,
    oneLine(description, 80),
  ]);
  print(table([["tool", "source", "permission", "effect", ""], ...rows]));
  for (const message of warnings) note(message, "yellow");
  for (const { message } of errors) note(message, "red");
}

export function showApprovals(approvals: OutputOf<"approvals">): void {
  list(approvals, "There are no such approvals.", (approval) => [
    approval.id,
    `run ${approval.run}${approval.runCancelled ? " (cancelled)" : ""}`,
    timeOf(approval.decidedAt ?? approval.askedAt),
    `${approval.status}${approval.decidedBy ? ` by ${oneLine(approval.decidedBy, 30)}` : ""}`,
    clip(describeCall(approval), 200),
  ]);
}
