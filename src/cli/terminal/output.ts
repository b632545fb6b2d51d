import { styleText } from "node:util";

type Style = Parameters<typeof styleText>[0];

/** Colours text for stderr, where that is a terminal that wants it. */
export function paint(style: Style, text: string): string {
  return process.stderr.isTTY && process.stderr.hasColors() ? styleText(style, text) : text;
}

/** Text from documents and models must not move the cursor or retitle the window. */
export function harmless(text: string): string {
  return text.replace(/(?![\n\t])\p{Cc}/gu, "");
}

/** Results go to stdout. */
export function print(text: string): void {
  if (text) process.stdout.write(`${process.stdout.isTTY ? harmless(text) : text}\n`);
}

/** Everything else goes to stderr. */
export function note(text: string, style?: Style): void {
  process.stderr.write(`${style ? paint(style, harmless(text)) : harmless(text)}\n`);
}

export function table(rows: string[][], { numbersFrom = Infinity } = {}): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell[column < numbersFrom ? "padEnd" : "padStart"](widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export function list<Row>(rows: Row[], whenEmpty: string, cells: (row: Row) => string[]): void {
  if (rows.length > 0) print(table(rows.map(cells)));
  else note(whenEmpty);
}

/** Local time to the minute. Swedish writes it year first. */
export function timeOf(ms: number): string {
  return new Date(ms).toLocaleString("sv").slice(0, 16);
}
