import { strFromU8, unzipSync } from "fflate";
import { DomUtils, parseDocument } from "htmlparser2";
import readWorkbook from "read-excel-file/node";
import type { Extracted } from "../extracted.js";
import type { DocumentLimits } from "../limits.js";
import { checkPackage, withXmlChanged } from "./office.js";

const CALENDAR_START = Date.UTC(1899, 11, 30) / 1000;
const STYLES = "xl/styles.xml";
const WHOLE_NUMBER_CELL = /<c( [^<>]*)><v>(\d+)<\/v><\/c>/g;

/** A formula gives the value that the spreadsheet program last computed. */
export async function readXlsx(data: Buffer, limits: DocumentLimits): Promise<Extracted> {
  checkPackage(data, limits);
  const sheets = (await readWorkbook(withLeadingZeros(data), { parseNumber: numberText })).map(
    ({ sheet, data: rows }) => ({
      name: sheet,
      rows: rows.map((row) => {
        const cells = row.map(cellText);
        return cells.slice(0, cells.findLastIndex(Boolean) + 1);
      }),
    }),
  );
  return { parts: [], sheets };
}

/** An id such as 00007 is often the number 7 with the format 00000. The library drops formats, so such cells become text first. */
function withLeadingZeros(data: Buffer): Buffer {
  const styles = unzipSync(data, { filter: ({ name }) => name === STYLES })[STYLES];
  const { children } = parseDocument(strFromU8(styles ?? new Uint8Array()), { xmlMode: true });
  const formats = DomUtils.getElementsByTagName("numFmt", children).filter(({ attribs }) =>
    /^00+$/.test(attribs.formatCode ?? ""),
  );
  if (formats.length === 0) return data;
  const digitsByStyle = DomUtils.getElementsByTagName(
    "xf",
    DomUtils.getElementsByTagName("cellXfs", children),
  ).map(
    (style) =>
      formats.find(({ attribs }) => attribs.numFmtId === style.attribs.numFmtId)?.attribs.formatCode?.length,
  );
  const asText = (cell: string, attributes: string, value: string): string => {
    const digits = digitsByStyle[Number(/ s="(\d+)"/.exec(attributes)?.[1])];
    if (!digits || / t="(?!n")/.test(attributes)) return cell;
    return `<c${attributes.replace(' t="n"', "")} t="inlineStr"><is><t>${value.padStart(digits, "0")}</t></is></c>`;
  };
  return withXmlChanged(data, /^xl\/worksheets\//, (xml) => xml.replace(WHOLE_NUMBER_CELL, asText));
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
