/** Turns a table into an XLSX file in which no text is a formula, and ids keep their digits. */
import type { Cell } from "write-excel-file/node";
import { shownText, type Table } from "../spec/tables/table.js";

/** A number that reads the same once it is stored as one. A longer one is shown with an exponent. */
const PLAIN_NUMBER = /^(?=.{1,11}$)(?!-0$)-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?$/;
const DATE = /^(?:19[1-9]|2\d\d)\d-\d\d-\d\d$/;
const SHARED_STRINGS = "xl/sharedStrings.xml";

export async function workbookOf({ columns, rows }: Table): Promise<Buffer> {
  const { default: writeWorkbook } = await import("write-excel-file/node");
  const writers = columns.map((_, index) => cellWriterFor(rows.map(({ cells }) => cells[index] ?? "")));
  const header = columns.map((name): Cell => ({ value: escaped(name), fontWeight: "bold" }));
  const body = rows.map(({ cells }) =>
    writers.map((write, index) => ((cells[index] ?? "") === "" ? null : write(cells[index]))),
  );
  const widths = columns.map((name, index) => {
    const lengths = rows.slice(0, 100).map(({ cells }) => shownText(cells[index]).length);
    return { width: Math.min(60, Math.max(8, name.length, ...lengths) + 2) };
  });
  const file = await writeWorkbook([header, ...body], {
    stickyRowsCount: 1,
    dateFormat: "yyyy-mm-dd",
    columns: widths,
  }).toBuffer();
  return withAllowedCharacters(file);
}

/**
 * The library drops characters such as U+0085 although XML allows them, so they were escaped too. LibreOffice reads
 * the escapes of only those that XML forbids, so these are put back as character references.
 */
async function withAllowedCharacters(file: Buffer): Promise<Buffer> {
  const { strFromU8, strToU8, unzipSync, zipSync } = await import("fflate");
  const texts = strFromU8(
    unzipSync(file, { filter: ({ name }) => name === SHARED_STRINGS })[SHARED_STRINGS] as Uint8Array,
  );
  const restored = texts.replace(/_x005F_x[\dA-F]{4}|_x(00[7-9][\dA-F]|FFFD)_/g, (match, code?: string) =>
    code ? `&#x${code};` : match,
  );
  return restored === texts
    ? file
    : Buffer.from(zipSync({ ...unzipSync(file), [SHARED_STRINGS]: strToU8(restored) }));
}

/** A column of texts becomes numbers or dates only if all of its cells can, so that ids such as 007 and 12 stay alike. */
function cellWriterFor(column: unknown[]): (cell: unknown) => Cell {
  const all = (test: (text: string) => boolean): boolean =>
    column.every((cell) => cell === "" || (typeof cell === "string" && test(cell)));
  if (all((text) => PLAIN_NUMBER.test(text))) return Number;
  if (all((text) => /^(true|false)$/i.test(text))) return (cell) => /true/i.test(cell as string);
  if (all((text) => DATE.test(text) && new Date(text).toJSON()?.startsWith(text)))
    return (cell) => new Date(cell as string);
  return (cell) => {
    const isId = Number.isInteger(cell) && !PLAIN_NUMBER.test(String(cell));
    return typeof cell === "boolean" || (typeof cell === "number" && !isId) ? cell : escaped(shownText(cell));
  };
}

/** A workbook writes a control character as `_x0001_`, so a text that looks like that needs an escape too. */
function escaped(text: string): string {
  const code = (character: string): string =>
    character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0");
  return text.replace(
    /_(?=x[\dA-Fa-f]{4}_)|(?![\t\n])[\p{Cc}\ufffd-\uffff]/gu,
    (character) => `_x${code(character)}_`,
  );
}
