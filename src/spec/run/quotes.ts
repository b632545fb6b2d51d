const QUOTATION_MARKS = /["'`‘’‚‛“”„‟«»‹›「」『』]/g;
const MARKDOWN_LINK = /\[([^[\]]{1,200})\]\([^\s()]{1,500}\)/g;

/** Whether a text has a quotation. Only whitespace, case, quotation marks, Unicode form, and Markdown's links and bold may differ. */
export function containsQuote(text: string, quote: string): boolean {
  const [whole, part] = [fold(text), fold(quote)];
  // "5 days" is no quotation of "15 days" or of "1.5 days".
  const cutsNumber = (at: number): boolean =>
    [...whole.slice(Math.max(0, at - 2), at + 2).matchAll(/\d(?:[.,]?\d)+/g)].some(({ 0: digits, index }) => {
      const start = Math.max(0, at - 2) + index;
      return start < at && at < start + digits.length;
    });
  if (part === "") return true;
  for (let at = whole.indexOf(part); at >= 0; at = whole.indexOf(part, at + 1))
    if (!cutsNumber(at) && !cutsNumber(at + part.length)) return true;
  return false;
}

/** Whitespace is dropped, since a line can break inside Chinese text. It is kept between digits, to part two numbers. */
function fold(text: string): string {
  return text
    .normalize("NFKC")
    .toUpperCase()
    .replace(MARKDOWN_LINK, "$1")
    .replaceAll("**", "")
    .replace(QUOTATION_MARKS, "")
    .replace(/\s+/g, " ")
    .replace(/(?<!\d[.,]?) | (?!\d)/g, "");
}
