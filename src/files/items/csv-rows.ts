import Papa from "papaparse";
import { AwfError } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";
import { checkBlankLines, checkItemSize, MAX_ITEM_BYTES } from "./limits.js";

/** Empty cells add nothing to the items, but they take as long to parse as any other. */
const MAX_EMPTY_CELLS = 30_000_000;

const LONG_ROW = 100_000;
/** No text file has this character, so as the quotation mark it turns quoting off. */
export const NO_QUOTE = "\0";

export interface CsvRow {
  number: number;
  /** Trimmed, and without the empty ones at the end. */
  cells: string[];
  /** As the file has them. */
  raw: string[];
}

export function csvRowError(file: string, row: number, problem: string): AwfError {
  return new AwfError("bad_input", `${file}, row ${row}: ${problem}`);
}

/**
 * Calls `visit` with each row that is not blank, while the table is still being read. With `isOneLineEach`, no
 * quotation mark can join cells or lines.
 */
export function forEachCsvRow(
  chunks: Iterable<string>,
  { file, delimiter, isOneLineEach }: { file: string; delimiter: string; isOneLineEach: boolean },
  visit: (row: CsvRow) => void,
): void {
  let [number, blankRows, emptyCells] = [0, 0, 0];
  const step = ({ data: [given = []], errors: [error] }: Papa.ParseStepResult<string[][]>): void => {
    number++;
    if (error) throw csvRowError(file, number, `${error.message}. Check its quotation marks.`);
    const raw = isOneLineEach ? given.map(unquoted) : given;
    const cells: string[] = [];
    let filled = 0;
    for (let column = 0; column < raw.length; column++) {
      if ((cells[column] = raw[column]?.trim() ?? "")) filled = column + 1;
      else emptyCells++;
    }
    if (emptyCells > MAX_EMPTY_CELLS) {
      const limit = plural(MAX_EMPTY_CELLS, "empty cell");
      throw csvRowError(file, number, `the table passes the limit of ${limit}. Remove the unused columns.`);
    }
    if (filled === 0) checkBlankLines(file, ++blankRows);
    else visit({ number, cells: cells.slice(0, filled), raw });
  };
  const parser = new Papa.Parser({
    delimiter,
    newline: "\n",
    quoteChar: isOneLineEach ? NO_QUOTE : '"',
    fastMode: false,
    step,
  });

  let [text, unfinished] = ["", 0];
  for (const chunk of chunks) {
    text += chunk;
    // An unfinished row is parsed again from its start, so a long one waits until all of it must be there.
    if (unfinished > LONG_ROW && text.length <= MAX_ITEM_BYTES) continue;
    const blank = leadingBlankRows(text, delimiter);
    number += blank.rows;
    checkBlankLines(file, (blankRows += blank.rows));
    text = text.slice(blank.length);
    const { meta } = parser.parse(text, 0, true) as Papa.ParseResult<unknown>;
    text = text.slice(meta.cursor);
    unfinished = text.length;
    checkItemSize(`${file}, row ${number + 1},`, unfinished);
  }
  parser.parse(text, 0, false);
}

/** Only a cell that is quoted from end to end, as a spreadsheet writes one, loses its marks. */
function unquoted(cell: string): string {
  const inner = cell.slice(1, -1);
  const isQuoted =
    cell.length > 1 && cell[0] === '"' && cell.at(-1) === '"' && !inner.replaceAll('""', "").includes('"');
  return isQuoted ? inner.replaceAll('""', '"') : cell;
}

/** A spreadsheet's export can end in a million blank rows. They are skipped without being parsed. */
function leadingBlankRows(text: string, delimiter: string): { rows: number; length: number } {
  const blank = { rows: 0, length: 0 };
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === "\n") {
      blank.rows++;
      blank.length = at + 1;
    } else if (character !== delimiter && character !== " ") break;
  }
  return blank;
}
