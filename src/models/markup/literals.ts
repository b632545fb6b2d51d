import type { Scope } from "../../spec/values.js";
import { anyOf, type Cursor } from "./cursor.js";

const MAX_DEPTH = 100;
const KEYWORDS: Record<string, unknown> = { true: true, false: false, null: null, none: null };
const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", b: "\b", f: "\f", "\n": "" };
/** Gemma 4 and FunctionGemma quote strings with these, and use no escapes inside them. */
const RAW_QUOTE = anyOf(['<|"|>', "<escape>"]);
const QUOTE = /"""|'''|["']/;

/**
 * Reads a value written as JSON, as a Python literal, or in Gemma's notation, which has bare keys and its own
 * quotes. Returns undefined for anything else, including an incomplete value.
 */
export function readLiteral(cursor: Cursor, depth = 0): unknown {
  if (depth > MAX_DEPTH) return undefined;
  if (cursor.take(/\{/)) return readFields(cursor, /:/, /\}/, depth);
  if (cursor.take(/\[/)) return readList(cursor, /\]/, () => readLiteral(cursor, depth + 1));
  const number = cursor.take(/-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?/);
  if (number) return Number(number[0]);
  const word = cursor.take(/(?:[tT]rue|[fF]alse|null|None)\b/);
  return word ? KEYWORDS[word[0].toLowerCase()] : readString(cursor);
}

/** Reads comma-separated items, up to and including `close`. */
export function readList<T>(cursor: Cursor, close: RegExp, readItem: () => T | undefined): T[] | undefined {
  const items: T[] = [];
  while (!cursor.take(close)) {
    const item = readItem();
    if (item === undefined || !(cursor.take(/,/) ?? cursor.peek(close))) return undefined;
    items.push(item);
  }
  return items;
}

/** Reads the fields of an object or the keyword arguments of a call, up to and including `close`. */
export function readFields(cursor: Cursor, separator: RegExp, close: RegExp, depth = 0): Scope | undefined {
  const entries = readList(cursor, close, (): [string, unknown] | undefined => {
    const key = cursor.take(/[\w$.\u00c0-\uffff-]+/)?.[0] ?? readString(cursor);
    if (key === undefined || !cursor.take(separator)) return undefined;
    const value = readLiteral(cursor, depth + 1);
    return value === undefined ? undefined : [key, value];
  });
  return entries && Object.fromEntries(entries);
}

function readString(cursor: Cursor): string | undefined {
  if (cursor.take(RAW_QUOTE)) return cursor.upTo(RAW_QUOTE);
  const quote = cursor.take(QUOTE)?.[0];
  if (!quote) return undefined;
  const { text, index: start } = cursor;
  let end = start;
  while (end < text.length && !text.startsWith(quote, end)) end += text[end] === "\\" ? 2 : 1;
  if (end >= text.length) return undefined;
  cursor.index = end + quote.length;
  return unescaped(text.slice(start, end));
}

/** As in Python, a backslash that starts no known escape is kept. */
function unescaped(text: string): string {
  return text.replace(/\\(u[\da-fA-F]{4}|x[\da-fA-F]{2}|[ntrbf\n\\"'/])/g, (_, code: string) =>
    code.length > 1 ? String.fromCharCode(Number.parseInt(code.slice(1), 16)) : (ESCAPES[code] ?? code),
  );
}
