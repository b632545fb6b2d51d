import { fileURLToPath } from "node:url";
import type { PDFPageProxy, TextItem } from "pdfjs-dist/types/src/display/api.js";
import { type Extracted, type Part, Unreadable } from "../extracted.js";
import type { DocumentLimits } from "../limits.js";

/** The build copies pdf.js's character maps here. Without them, many CJK files give no text. */
const CMAPS = `${fileURLToPath(new URL("cmaps", import.meta.url))}/`;

/** Lines that are more than this many times their height apart belong to different paragraphs. */
const PARAGRAPH_GAP = 1.8;
const UNSPACED = "[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー、。，]";
const BREAK_IN_UNSPACED_TEXT = new RegExp(`(?<=${UNSPACED})\n(?=${UNSPACED})`, "gu");
/** Fonts often map a Chinese character to the radical that looks the same, which no search would match. */
const RADICALS = /[\u2f00-\u2fdf]/g;

export async function readPdf(data: Buffer, limits: DocumentLimits): Promise<Extracted> {
  const { getDocument } = await loadPdfJs();
  const options = { cMapUrl: CMAPS, isEvalSupported: false, useSystemFonts: false, verbosity: 0 };
  const task = getDocument({ ...options, data: new Uint8Array(data) });
  try {
    const pdf = await task.promise;
    if (pdf.numPages > limits.pages)
      throw new Unreadable(`it has ${pdf.numPages} pages, and the limit is ${limits.pages}. Split it`);
    const parts: Part[] = [];
    const blank: number[] = [];
    for (let number = 1; number <= pdf.numPages; number++) {
      const text = await pageText(await pdf.getPage(number));
      if (text) parts.push({ place: `page ${number}`, text });
      else blank.push(number);
    }
    if (parts.length === 0) throw new Unreadable("it has no text, and may be a scan. Run OCR on it first");
    if (blank.length === 0) return { parts };
    const pages = blank.length === 1 ? `page ${blank[0]} has` : `pages ${blank.join(", ")} have`;
    return { parts, omitted: `${pages} no text, and may be scanned` };
  } catch (error) {
    if ((error as Error).name !== "PasswordException") throw error;
    throw new Unreadable("it needs a password. Save a copy without one");
  } finally {
    await task.destroy();
  }
}

async function loadPdfJs(): Promise<typeof import("pdfjs-dist")> {
  // pdf.js makes a DOMMatrix as it loads, but uses it only to draw. It finds its parser under this global name.
  Object.assign(globalThis, { DOMMatrix: Object });
  // @ts-expect-error The parser comes without types.
  Object.assign(globalThis, { pdfjsWorker: await import("pdfjs-dist/legacy/build/pdf.worker.mjs") });
  return import("pdfjs-dist/legacy/build/pdf.mjs");
}

/** The text comes in the order in which it was written, which is one column after the other. */
async function pageText(page: PDFPageProxy): Promise<string> {
  let [text, separator, lineHeight] = ["", "", 0];
  let last: TextItem | undefined;
  for (const item of (await page.getTextContent()).items as TextItem[]) {
    if (item.str.trim()) {
      const drop = last ? Math.abs(last.transform[5] - item.transform[5]) : 0;
      const height = Math.max(item.height, last?.height ?? 0);
      // A line in another size, such as a heading, is a paragraph of its own too.
      const isResized = Math.abs(item.height - lineHeight) > lineHeight / 5;
      if (separator === "\n" && (isResized || drop > PARAGRAPH_GAP * height)) separator = "\n\n";
      if (!last || separator.startsWith("\n")) lineHeight = item.height;
      // Without a mark, a footnote's number or an exponent would become one more digit of the number before it.
      if (separator === "" && last && isRaised(item, last) && /^\d\d$/.test(text.slice(-1) + item.str[0]))
        separator = "^";
      text += separator + item.str;
      [last, separator] = [item, ""];
    } else if (item.str) separator ||= " ";
    if (item.hasEOL) separator = "\n";
  }
  const fields = await filledFields(page);
  page.cleanup();
  return [joinBrokenWords(text), ...fields].join("\n").trim();
}

function isRaised(item: TextItem, before: TextItem): boolean {
  return item.height < before.height && item.transform[5] - before.transform[5] > before.height / 5;
}

/** What was typed into a form is not part of the page's text. */
async function filledFields(page: PDFPageProxy): Promise<string[]> {
  return (await page.getAnnotations()).flatMap(({ fieldName, alternativeText, fieldValue }) => {
    const value = [fieldValue].flat().filter((one) => typeof one === "string" && one !== "Off");
    return value.some(Boolean) ? [`${alternativeText || fieldName}: ${value.join(", ")}`] : [];
  });
}

function joinBrokenWords(text: string): string {
  return (
    text
      .replace(RADICALS, (radical) => radical.normalize("NFKC"))
      .replace(BREAK_IN_UNSPACED_TEXT, "")
      // A word keeps its hyphen if the page spells it that way elsewhere.
      .replace(/(?<!\p{L})(\p{L}+)-\n(\p{Ll}+)/gu, (_, start: string, end: string) =>
        text.includes(`${start}-${end}`) ? `${start}-${end}` : start + end,
      )
      // The space keeps such a line from being taken for a heading.
      .replace(/^#/gm, " #")
  );
}
