import { fstatSync, writeFileSync } from "node:fs";
import { styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** Colours text if stderr is a terminal that supports colour. */
export function colorize(style: Style, text: string): string {
  return process.stderr.isTTY && process.stderr.hasColors() ? styleText(style, text) : text;
}

/** Removes control characters, so that text from documents and models cannot move the cursor or retitle the window. */
export function stripControls(text: string): string {
  return text.replace(/(?![\n\t])\p{Cc}/gu, "");
}

/** Writes a result to stdout. */
export function print(text: string): void {
  const { stdout } = process;
  if (!text) return;
  if (!fstatSync(stdout.fd).isFile())
    return void stdout.write(`${stdout.isTTY ? stripControls(text) : text}\n`);
  // Node's stream for a file reports no error when the disk has room for only a part of the text.
  try {
    writeFileSync(stdout.fd, `${text}\n`);
  } catch (error) {
    process.nextTick(() => stdout.emit("error", error));
  }
}

/** A reader such as `head` may close the pipe early. That must not stop a run or print a stack trace. */
export function isClosedPipe({ code }: NodeJS.ErrnoException): boolean {
  return code === "EPIPE";
}

/** Says where a run's result can be read, should the output that is printed in this turn of the event loop be lost. */
export function noteRunIfOutputFails(run: string): void {
  const onError = (error: Error): void => {
    if (!isClosedPipe(error)) note(`The run ${run} is stored. Read it with: awf show ${run}`);
  };
  process.stdout.once("error", onError);
  setImmediate(() => process.stdout.off("error", onError));
}

/** Writes anything that is not a result to stderr. */
export function note(text: string, style?: Style): void {
  process.stderr.write(`${style ? colorize(style, stripControls(text)) : stripControls(text)}\n`);
}

/** Aligns cells in columns. The columns from index `numbersFrom` on are right-aligned. */
export function table(rows: string[][], { numbersFrom = Infinity } = {}): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number): string =>
    cell[column < numbersFrom ? "padEnd" : "padStart"](widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}

export const countText = (amount: number): string => amount.toLocaleString("en");

/** Prints a line for each row. The headings go to stderr, so that a script that reads the lines gets only rows. */
export function list<Row>(
  rows: Row[],
  whenEmpty: string,
  cells: (row: Row) => string[],
  headings?: string[],
): void {
  if (rows.length === 0) return note(whenEmpty);
  if (!headings) return print(table(rows.map(cells)));
  const [head = "", ...lines] = table([headings, ...rows.map(cells)]).split("\n");
  note(head, "dim");
  print(lines.join("\n"));
}

/** Local time to the minute. The Swedish locale gives the ISO date order. */
export function timeOf(ms: number): string {
  return new Date(ms).toLocaleString("sv").slice(0, 16);
}
