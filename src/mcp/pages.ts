import { z } from "zod";
import { AwfError, parse } from "../spec/errors.js";
import { plural } from "../spec/values.js";

const PAGE_BYTES = 8000;

const pageNumber = z.int().min(1).default(1);

export const PAGE_FIELD = { page: { type: "integer", description: "Of a long answer" } } as const;

/** Returns one page of a text. Joining all the pages gives the exact text. */
export function pageOf(text: string, wanted?: unknown): { text: string; page: number; pages: number } {
  const page = parse(pageNumber, wanted, "bad_input", "Bad page");
  const bytes = Buffer.from(text);
  const pages = Math.max(1, Math.ceil(bytes.length / PAGE_BYTES));
  if (page > pages)
    throw new AwfError("bad_input", `There is no page ${page}: it has ${plural(pages, "page")}.`);
  const startOf = (index: number): number => {
    let at = index * PAGE_BYTES;
    // Move back to the first byte of a UTF-8 character.
    while (((bytes[at] ?? 0) & 0xc0) === 0x80) at--;
    return at;
  };
  return { text: bytes.toString("utf8", startOf(page - 1), startOf(page)), page, pages };
}

/** Returns one page of a text. If there are several, a header says which it is and how to get the next. */
export function pagedText(whole: string, wanted?: unknown): string {
  const { text, page, pages } = pageOf(whole, wanted);
  if (pages === 1) return text;
  const next = page < pages ? ` For more, call again with "page": ${page + 1}.` : "";
  return `Page ${page} of ${pages}.${next}\n\n${text}`;
}
