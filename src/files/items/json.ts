/** Reads the JSON of a list of items. `JSON.parse` cannot be stopped, so the text is measured before it is parsed. */
import { parseExactJson } from "../../spec/data/exact-json.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import { oneLine } from "../../spec/values.js";
import { checkItemCount, checkItemSize } from "./limits.js";

const MAX_DEPTH = 100;

const codeOf = (character: string): number => character.charCodeAt(0);
const [QUOTE, BACKSLASH, COMMA, SPACE] = [codeOf('"'), codeOf("\\"), codeOf(","), codeOf(" ")];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [
  codeOf("["),
  codeOf("]"),
  codeOf("{"),
  codeOf("}"),
];

/** The text of each element of a JSON array, so that the elements can be parsed one at a time. */
export function splitJsonArray(text: string, where: string): string[] {
  let end = text.search(/\S/);
  if (text[end] !== "[")
    throw new AwfError("bad_input", `${where} must hold a JSON array, with one element for each item.`);
  const elements: string[] = [];
  do {
    const start = end + 1;
    end = endOfValue(text, start, `${where}, item ${elements.length + 1},`);
    checkItemCount(elements.push(text.slice(start, end)));
  } while (text[end] === ",");
  if (text.slice(end).trim() !== "]")
    throw new AwfError(
      "bad_input",
      `${where} is not valid JSON: it must end with the ] that closes its array.`,
    );
  return elements.length === 1 && !elements[0]?.trim() ? [] : elements;
}

export function parseJsonItem(text: string, where: string): unknown {
  endOfValue(text, 0, where);
  try {
    return parseExactJson(text, { isMarked: true });
  } catch (error) {
    throw new AwfError("bad_input", `${where} is not valid JSON: ${oneLine(messageOf(error), 200)}.`);
  }
}

/** The index of the comma or bracket after the value at `start`. Throws if the value is too deep or too large. */
function endOfValue(text: string, start: number, where: string): number {
  let [at, depth, punctuation] = [start, 0, 0];
  for (; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code <= SPACE) continue;
    if (code === QUOTE) {
      for (at++; at < text.length && text.charCodeAt(at) !== QUOTE; at++)
        if (text.charCodeAt(at) === BACKSLASH) at++;
    } else if (code === OPEN_LIST || code === OPEN_OBJECT) {
      if (++depth > MAX_DEPTH)
        throw new AwfError("bad_input", `${where} nests too deeply. The limit is ${MAX_DEPTH} levels.`);
    } else if (code === CLOSE_LIST || code === CLOSE_OBJECT) {
      if (depth-- === 0) break;
    } else if (code !== COMMA) continue;
    else if (depth === 0) break;
    // Spaces, escapes and digits can shrink when a value is written again, but its punctuation cannot.
    checkItemSize(where, ++punctuation);
  }
  return at;
}
