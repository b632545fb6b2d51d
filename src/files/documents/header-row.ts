/** Whether a cell is a number, a date or a truth value, which seldom names a column. */
export function isValue(cell: string): boolean {
  return /^(-?\d[\d.:\- ]*|true|false)$/.test(cell);
}

/**
 * The index of the row that names a sheet's columns, or -1 in an empty sheet. Titles and notes above a table
 * fill fewer cells than its rows do, so this is the first row that is as full as most.
 */
export function headerRowOf(rows: readonly string[][]): number {
  const widths = rows.map((cells) => cells.filter(Boolean).length);
  const sorted = widths.filter(Boolean).sort((a, b) => a - b);
  const usual = sorted[Math.floor(0.75 * (sorted.length - 1))] ?? 1;
  const first = widths.findIndex((width) => width >= usual);
  const hasValues = (index: number): boolean => rows[index]?.some(isValue) ?? false;
  // A row that names groups of columns has gaps, and the columns' own names are below it.
  const hasGaps = rows[first]?.slice(rows[first].findIndex(Boolean)).includes("") && !hasValues(first);
  if (hasGaps && (widths[first + 1] ?? 0) >= usual && !hasValues(first + 1) && hasValues(first + 2))
    return first + 1;
  // A title can be as wide as rows that leave their last column empty. The header is wider, and values follow it.
  if (
    (widths[first + 1] ?? 0) > (widths[first] ?? 0) &&
    !hasValues(first + 1) &&
    hasValues(first + 2) &&
    !hasValues(first)
  )
    return first + 1;
  if (first < 0 || (!hasValues(first) && hasValues(first + 1))) return first;
  // A header that leaves a column unnamed is narrower than the rows below it, and so may the first of those be.
  let header = first;
  while ((widths[header - 1] ?? 0) >= Math.max(2, usual - 1)) header--;
  const isBelowNames = hasValues(header) && (widths[header - 1] ?? 0) > 1 && !hasValues(header - 1);
  return isBelowNames && header === first ? header - 1 : header;
}
