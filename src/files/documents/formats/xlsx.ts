import readWorkbook from "read-excel-file/node";
import type { Extracted } from "../extracted.js";
import type { DocumentLimits } from "../limits.js";
import { checkPackage } from "./office.js";

const CALENDAR_START = Date.UTC(1899, 11, 30) / 1000;

/** A formula gives the value that the spreadsheet program last computed. */
export async function readXlsx(data: Buffer, limits: DocumentLimits): Promise<Extracted> {
  checkPackage(data, limits);
  const sheets = (await readWorkbook(data, { parseNumber: numberText })).map(({ sheet, data: rows }) => ({
    name: sheet,
    rows: rows.map((row) => {
      const cells = row.map(cellText);
      return cells.slice(0, cells.findLastIndex(Boolean) + 1);
    }),
  }));
  return { parts: [], sheets };
}

/** A whole number keeps all its digits. Others get the 15 that Excel shows, so 0.1 + 0.2 is 0.3. */
function numberText(stored: string): string {
  return /^-?\d+$/.test(stored) ? stored : String(Number(Number(stored).toPrecision(15)));
}

function cellText(value: unknown): string {
  if (!(value instanceof Date)) return `${(value as string | boolean | null) ?? ""}`;
  const seconds = Math.round(value.getTime() / 1000);
  const [day = "", time = ""] = new Date(1000 * seconds).toISOString().split(/[T.]/);
  // A time or a duration is stored as a moment soon after the start of the workbook's calendar.
  if (day === "1904-01-01") return time;
  if (day >= "1899-12-30" && day < "1900-03-01") {
    const hours = Math.floor((seconds - CALENDAR_START) / 3600);
    return `${String(hours).padStart(2, "0")}${time.slice(2)}`;
  }
  return time === "00:00:00" ? day : `${day} ${time}`;
}
