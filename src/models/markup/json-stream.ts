import { tryParseJson } from "../../spec/values.js";

/** A value's place in a JSON object: the keys that lead to it, with `null` for each list on the way. */
export type JsonPath = readonly (string | null)[];

export interface JsonListener {
  /** Called with each piece of a string, with its escapes decoded. */
  onText: (path: JsonPath, text: string) => void;
  /** Called with each string, number, boolean and null once it is complete. */
  onValue: (path: JsonPath, value: unknown) => void;
}

/** Returns a function that reads a JSON object piece by piece. It skips any prose or code fence around the object. */
export function readJsonStream({ onText, onValue }: JsonListener): (piece: string) => void {
  const path: (string | null)[] = [];
  let expectsKey = false;
  let isOver = false;
  /** The string that is being read, the part of it that is not reported yet, and an unfinished escape in it. */
  let string: { whole: string; fresh: string; escape: string } | undefined;
  let literal = "";

  function report(): void {
    if (!string) return;
    if (string.fresh && !expectsKey) onText(path, string.fresh);
    string.whole += string.fresh;
    string.fresh = "";
  }

  function inString(current: NonNullable<typeof string>, char: string): void {
    if (current.escape || char === "\\") {
      current.escape += char;
      if (/^\\(u.{0,3})?$/s.test(current.escape)) return;
      const decoded = tryParseJson(`"${current.escape}"`);
      current.fresh += typeof decoded === "string" ? decoded : current.escape;
      current.escape = "";
    } else if (char === '"') {
      report();
      if (expectsKey) path[path.length - 1] = current.whole;
      else onValue(path, current.whole);
      string = undefined;
    } else current.fresh += char;
  }

  function betweenStrings(char: string): void {
    if (!/[\s{}[\]:,"]/.test(char)) return void (literal += char);
    if (literal) onValue(path, tryParseJson(literal));
    literal = "";
    if (char === '"') string = { whole: "", fresh: "", escape: "" };
    else if (char === "{" || char === "[") path.push(char === "{" ? "" : null);
    else if (char === "}" || char === "]") path.pop();
    if (char === "{" || char === ",") expectsKey = path.at(-1) !== null;
    else if (char === ":" || char === "}") expectsKey = false;
    isOver = path.length === 0;
  }

  return (piece) => {
    for (const char of piece) {
      if (string) inString(string, char);
      else if (!isOver && (path.length > 0 || char === "{")) betweenStrings(char);
    }
    report();
  };
}
