import { reasonWithCommand, requestWithCommand } from "../../api/remedy-commands.js";
import { isItemResults, outputText, statusLine } from "../../api/result-text.js";
import type { Result, Status } from "../../spec/run/result.js";
import { plural } from "../../spec/values.js";
import { note, print } from "../terminal/output.js";

const EXIT_CODES: Record<Status, number> = {
  done: 0,
  running: 0,
  failed: 1,
  partial: 3,
  exhausted: 3,
  interrupted: 3,
  waiting: 4,
  cancelled: 130,
};

const STATUS_COLORS: Partial<Record<Status, "green" | "red">> = { done: "green", failed: "red" };
const LISTED_FAILURES = 20;

export const runView = {
  show(result: Result, { detach }: Record<string, unknown> = {}): void {
    if (detach && result.status === "running") {
      print(result.run);
      return note(`It goes on without this command. Follow it with: awf wait ${result.run}`);
    }
    if (result.output !== null && process.stdout.isTTY) note("");
    if (process.stdout.isTTY && result.resumable && isItemResults(result.output)) {
      const count = result.output.filter(({ ok }) => ok).length;
      note(`It has ${plural(count, "result")} so far. Read them with: awf show ${result.run}`);
    } else {
      print(outputText(result.output));
    }
    note(`\n${statusLine(result)}`, STATUS_COLORS[result.status] ?? "yellow");
    for (const line of detailsOf(result)) note(line);
  },
  asJson: (result: Result): Result => ({ ...result, reason: reasonWithCommand(result) }),
  exitCode: ({ status }: Result): number => EXIT_CODES[status],
};

export function detailsOf(result: Result): string[] {
  const { run, failures, waiting } = result;
  const reason = reasonWithCommand(result);
  // The reason already tells of the failure that stopped the run.
  const cause = failures.findLast(({ code }) => code === result.code);
  const unmentioned = failures.filter((failure) => failure !== cause);
  const lines = unmentioned
    .slice(0, LISTED_FAILURES)
    .map(({ item, node, message }) => `  ${item ?? node}: ${message}`);
  if (unmentioned.length > lines.length)
    lines.push(`  and ${unmentioned.length - lines.length} more, which --json lists`);
  const requests = waiting.slice(0, LISTED_FAILURES).map((request) => requestWithCommand(run, request));
  if (waiting.length > requests.length)
    requests.push(`and ${waiting.length - requests.length} more, which --json lists`);
  return [...lines, ...new Set(reason ? [reason, ...requests] : requests)];
}
