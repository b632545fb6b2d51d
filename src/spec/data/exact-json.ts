/** JavaScript rounds a whole number of more than 15 digits, such as an id. These functions keep its digits. */

const STRING_OR_LONG_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(?<![\d.eE+-])-?\d{16,}(?![\d.eE])/g;
const LONG_NUMBER_JSON = /\{"\$digits":"(-?\d+)"\}/g;

/** A quick test, for a caller that would otherwise not parse the text at all. */
export function mayHaveLongNumber(text: string): boolean {
  return /\d{16}/.test(text);
}

/** Rewrites each number that `JSON.parse` would round. By default it becomes a string. The text must be valid JSON. */
function quoteLongNumbers(json: string, quote = (digits: string): string => `"${digits}"`): string {
  if (!mayHaveLongNumber(json)) return json;
  return json.replace(STRING_OR_LONG_NUMBER, (token) =>
    token.startsWith('"') || String(Number(token)) === token ? token : quote(token),
  );
}

/**
 * `JSON.parse`, except that a number that it would round is a string of its digits. With `isMarked` it is
 * `{ $digits }`, so that it can be written as a number again.
 */
export function parseExactJson(text: string, { isMarked = false } = {}): unknown {
  const value: unknown = JSON.parse(text);
  const exact = quoteLongNumbers(text, isMarked ? (digits) => `{"$digits":"${digits}"}` : undefined);
  return exact === text ? value : JSON.parse(exact);
}

/** `JSON.stringify`, except that each `{ $digits }` is written as a number. */
export function exactJsonOf(value: unknown): string {
  return JSON.stringify(value).replace(LONG_NUMBER_JSON, "$1");
}

/** The value with each `{ $digits }` as a string of its digits. */
export function withoutMarks(value: unknown): unknown {
  return typeof value === "object" && value !== null ? parseExactJson(exactJsonOf(value)) : value;
}
