import type { Item } from "../../spec/data/items.js";
import { oneLine } from "../../spec/values.js";
import type { Sheet } from "../documents/extracted.js";
import { headerRowOf } from "../documents/header-row.js";

/** Turns each row below a sheet's header into an item of `column: value` lines, as for a CSV file. */
export function* sheetItems(sheets: Sheet[], file: string, warn: (message: string) => void): Iterable<Item> {
  const filled = sheets.filter(({ rows }) => rows.some((cells) => cells.length > 0));
  for (const { name, rows } of filled) {
    const header = headerRowOf(rows);
    const names = rows[header] ?? [];
    const where = `${file}, sheet ${name}`;
    const above = rows.slice(0, header).flat().filter(Boolean).join(" ");
    if (above)
      warn(
        `${where}: row ${header + 1} names the columns, so the text above it was skipped: "${oneLine(above, 200)}"`,
      );
    if (!rows.some((cells, index) => index > header && cells.length > 0))
      warn(`${where} was skipped, since no row is below its header: "${oneLine(names.join(" "), 200)}"`);
    for (let row = header + 1; row < rows.length; row++) {
      const lines = (rows[row] ?? []).flatMap((cell, column) =>
        cell ? [`${names[column] || `column ${column + 1}`}: ${cell}`] : [],
      );
      const prefix = filled.length > 1 ? `sheet ${name}, ` : "";
      yield { name: `${prefix}row ${row + 1}`, title: "", text: lines.join("\n") };
    }
  }
}
