/** A stretch of a document's text. Headings start with `#`, as in Markdown. */
export interface Part {
  /** Where a person finds it, such as `page 3`. Without it, the headings name the places. */
  place?: string;
  text: string;
}

export interface Sheet {
  name: string;
  /** Every row from the first, with "" for an empty cell. */
  rows: string[][];
}

/** What was read from a document: its parts, or for a workbook its sheets. */
export interface Extracted {
  parts: Part[];
  sheets?: Sheet[];
  /** Says what the document has that could not be read, such as "page 2 has no text". */
  omitted?: string;
}

/** The outcome of reading a document. A transient fault may not happen again, so it is not cached. */
export type Extraction = { document: Extracted } | { fault: string; isTransient?: boolean };

/** Thrown by a format with a cause that a user can act on. Any other error means that the file is damaged. */
export class Unreadable extends Error {}

export function tableRow(cells: readonly string[]): string {
  if (!cells.some(Boolean)) return "";
  return `| ${cells.map((cell) => cell.replace(/\s+/g, " ").trim()).join(" | ")} |`;
}

/** The whole text of a document, with a line that names each place. */
export function textOf({ parts, sheets = [] }: Extracted): string {
  const tables = sheets.map(({ name, rows }) => ({
    place: `sheet ${name}`,
    text: rows.map(tableRow).filter(Boolean).join("\n"),
  }));
  return [...parts, ...tables]
    .filter(({ text }) => text.trim())
    .map(({ place, text }) => (place ? `--- ${place} ---\n${text.trim()}` : text.trim()))
    .join("\n\n");
}
