import { AwfError, choices } from "../../spec/errors.js";
import type { Entry } from "../../spec/tables/table.js";
import { oneLine } from "../../spec/values.js";
import type { Sheet } from "../documents/extracted.js";
import { headerRowOf } from "../documents/header-row.js";
import { titleWarning } from "./csv.js";
import type { ListFile } from "./lines.js";

/** Gives the rows below each sheet's header, as for a CSV file. With `chosen`, only that sheet is read. */
export function* sheetEntries(
  sheets: Sheet[],
  { name: file, warn }: ListFile,
  chosen?: string,
): Iterable<Entry> {
  const isChosen = ({ name }: Sheet): boolean =>
    chosen === undefined || name.toLowerCase() === chosen.toLowerCase();
  if (!sheets.some(isChosen)) {
    const names = sheets.map(({ name }) => name);
    throw new AwfError("bad_input", `${file} has no sheet "${chosen}". ${choices(names, chosen)}`);
  }
  const filled = sheets.filter(isChosen).filter(({ rows }) => rows.some((cells) => cells.length > 0));
  const hasSeveral = filled.length > 1;
  for (const { name, rows } of filled) {
    const header = headerRowOf(rows);
    const names = rows[header] ?? [];
    const where = `${file}, sheet ${name}`;
    const above = rows.slice(0, header).flat().filter(Boolean);
    if (above.length > 0) warn(titleWarning(where, header + 1, above));
    const below = rows.slice(header + 1);
    if (below.every((cells) => cells.length === 0))
      warn(`${where} was skipped, since no row is below its header: "${oneLine(names.join(" "), 200)}"`);
    const width = below.reduce((most, { length }) => Math.max(most, length), names.length);
    const own = Array.from({ length: width }, (_, column) => names[column] ?? "");
    const columns = hasSeveral ? ["sheet", ...own] : own;
    for (const [index, cells] of below.entries()) {
      const lines = cells.flatMap((cell, column) =>
        cell ? [`${names[column] || `column ${column + 1}`}: ${cell}`] : [],
      );
      yield {
        name: `${hasSeveral ? `sheet ${name}, ` : ""}row ${header + index + 2}`,
        title: "",
        text: lines.join("\n"),
        columns,
        cells: hasSeveral ? [name, ...cells] : cells,
      };
    }
  }
}
