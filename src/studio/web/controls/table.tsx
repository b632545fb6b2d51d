import type { ComponentChildren, JSX } from "preact";
import { PAGE_SIZE } from "../../limits.js";
import { setParams, usePage } from "../address.js";
import { count } from "../format.js";
import { Button } from "../parts.js";

/** A column's heading, with the class of its cells. */
export type Column = [heading: ComponentChildren, kind?: string];

type TableProps = { name: string; columns: Column[]; rows: ComponentChildren[][]; kind?: string };

/** A table that scrolls sideways on a narrow screen, so that every cell can be read. */
export function Table({ name, columns, rows, kind }: TableProps): JSX.Element {
  return (
    <div class="scrolls" role="group" aria-label={name} tabIndex={0}>
      <table class={kind}>
        <thead>
          <tr>
            {columns.map(([heading, style], column) => (
              <th key={column} class={style}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((cells, row) => (
            <tr key={row}>
              {cells.map((cell, column) => (
                <td key={column} class={columns[column]?.[1]}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** `param` is the page's name in the address. Give the number of `pages` or `rows`, or else whether there is more. */
type PagerProps = { param?: string; pages?: number; rows?: number; hasMore?: boolean };

export function Pager({
  param = "page",
  rows,
  pages = rows && Math.ceil(rows / PAGE_SIZE),
  hasMore,
}: PagerProps): JSX.Element | null {
  const page = usePage(param);
  const last = pages ?? (hasMore ? page + 1 : page);
  if (last <= 1 && page === 1) return null;
  const step = (label: string, sign: string, to: number): JSX.Element => {
    const isOff = to === page || to < 1 || to > Math.max(last, page);
    return (
      <Button aria-label={label} aria-disabled={isOff} onClick={() => isOff || setParams({ [param]: to })}>
        {sign}
      </Button>
    );
  };
  return (
    <div class="pager">
      {step("First page", "«", 1)}
      {step("Previous page", "‹", page - 1)}
      <span>{pages === undefined ? `Page ${count(page)}` : `${count(page)} of ${count(pages)}`}</span>
      {step("Next page", "›", page + 1)}
      {pages !== undefined && step("Last page", "»", pages)}
    </div>
  );
}

/** The rows of the address's page, from a list that is loaded whole. */
export function usePageOf<Row>(rows: Row[], param?: string): Row[] {
  const page = usePage(param);
  return rows.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
}
