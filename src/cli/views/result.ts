import { reportParagraphs, variantRows } from "../../api/evaluation-text.js";
import { reasonWithCommand, requestWithCommand } from "../../api/remedy-commands.js";
import {
  columnsOf,
  isItemResults,
  outputText,
  statusLine,
  tableAndSampleLines,
} from "../../api/result-text.js";
import type { Evaluation } from "../../operations/evaluation.js";
import { isEvaluationReport } from "../../spec/evaluation/report.js";
import { EVALUATION } from "../../spec/evaluation/setup.js";
import { hasOutcome, type Result, type Status } from "../../spec/run/result.js";
import { asText, oneLine, plural, type Scope } from "../../spec/values.js";
import { note, print, table } from "../terminal/output.js";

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
const CELL_WIDTH = 48;
const SHOWN_COLUMNS = 12;

export const runView = {
  show(result: Result, { detach, batch }: Record<string, unknown> = {}): void {
    if (detach && result.status === "running") {
      print(result.run);
      const next =
        batch || result.batch
          ? "Its batches wait for a worker, or for"
          : "The run continues in the background. Follow it with";
      return note(`${next}: awf wait ${result.run}`);
    }
    showOutput(result);
    note(`\n${statusLine(result)}`, STATUS_COLORS[result.status] ?? "yellow");
    for (const line of detailsOf(result)) note(line);
    if (result.sample)
      note("To run them all without paying for these again, give --reuse last in place of --sample.");
  },
  asJson: (result: Result): Result => ({ ...result, reason: reasonWithCommand(result) }),
  exitCode({ status, workflow, output }: Result): number {
    // Cases that a variant fails are what an evaluation measures, so they do not make the command fail.
    if (
      !hasOutcome({ status }) ||
      workflow !== EVALUATION ||
      !isEvaluationReport(output) ||
      output.cases.length < output.total
    )
      return EXIT_CODES[status];
    return output.passed === false ? EXIT_CODES.failed : EXIT_CODES.done;
  },
};

/** An evaluation is shown as its run is. Its JSON has the report's keys at the top. */
export const evaluationView = {
  show: (evaluation: Evaluation, input: Record<string, unknown>): void =>
    runView.show(asResult(evaluation), input),
  asJson: (evaluation: Evaluation): Evaluation => ({ ...evaluation, reason: reasonWithCommand(evaluation) }),
  exitCode: (evaluation: Evaluation): number => runView.exitCode(asResult(evaluation)),
};

function asResult(evaluation: Evaluation): Result {
  return { ...evaluation, output: evaluation };
}

function showOutput({ run, output, resumable, sample, table: written }: Result): void {
  if (isEvaluationReport(output))
    return print([table(variantRows(output), { numbersFrom: 1 }), ...reportParagraphs(output)].join("\n\n"));
  const columns = (sample || written) && columnsOf(output);
  const isInFile =
    written && (columns?.toSorted().join() === written.columns.toSorted().join() || isItemResults(output));
  if (isInFile && !sample) return;
  if (output !== null && process.stdout.isTTY) note("");
  if (sample && columns) {
    // The new fields are the last columns.
    const shown = columns.toSpliced(2, columns.length - SHOWN_COLUMNS);
    const cellsOf = (row: Scope): string[] => shown.map((key) => oneLine(asText(row[key]), CELL_WIDTH));
    print(table([shown, ...(output as Scope[]).map(cellsOf)]));
  } else if (process.stdout.isTTY && resumable && isItemResults(output)) {
    note(
      `It has ${plural(output.filter(({ ok }) => ok).length, "result")} so far. Read them with: awf show ${run}`,
    );
  } else {
    print(outputText(output));
  }
}

export function detailsOf(result: Result): string[] {
  const { run, waiting } = result;
  // An evaluation's report lists its failures by case.
  const failures = isEvaluationReport(result.output) ? [] : result.failures;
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
  if (result.openBatches)
    lines.push(
      `It has not collected ${result.openBatches.join(", ")}, which may still be billed. Resume the run, or cancel it.`,
    );
  return [...lines, ...new Set(reason ? [reason, ...requests] : requests), ...tableAndSampleLines(result)];
}
