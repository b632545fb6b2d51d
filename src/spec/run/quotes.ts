const QUOTATION_MARKS = /["'`‘’‚‛“”„‟«»‹›「」『』]/g;

/** Whether a text has a quotation. Only whitespace, case, quotation marks and Unicode form may differ. */
export function containsQuote(text: string, quote: string): boolean {
  const [whole, part] = [fold(text), fold(quote)];
  // "5 days" is no quotation of "15 days".
  const cutsNumber = (at: number): boolean =>
    /^\d\d$/.test(whole.slice(Math.max(0, at - 1), at + 1)) && at > 0;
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
    .replace(QUOTATION_MARKS, "")
    .replace(/\s+/g, " ")
    .replace(/(?<!\d) | (?!\d)/g, "");
}
