/** JSON for values such as a list of 100 MB, which is too large to turn into one string whenever it is used. */
import { isRecord } from "./values.js";

/** About the length of a large value's JSON. */
const LARGE_LENGTH = 1_000_000;
/** The walks below stop here, which leaves a value with a cycle for `JSON.stringify` to refuse. */
const MAX_DEPTH = 8;

type Replacer = (key: string, value: unknown) => unknown;

export function isLarge(value: unknown): boolean {
  let left = LARGE_LENGTH;
  const exceeds = (part: unknown, depth: number): boolean => {
    left -= typeof part === "string" ? part.length + 1 : 1;
    if (left < 0) return true;
    if (typeof part !== "object" || part === null || depth === MAX_DEPTH) return false;
    return (Array.isArray(part) ? part : Object.values(part)).some((inner) => exceeds(inner, depth + 1));
  };
  return exceeds(value, 0);
}

/**
 * The value as it would be read back from JSON. A large value shares its strings with the copy. `replace` is a
 * replacer for what JSON has no form for, and must leave strings, arrays and plain objects as they are.
 */
export function copyAsJson(value: unknown, replace?: Replacer): unknown {
  const throughJson = (part: unknown): unknown => {
    const json: string | undefined = JSON.stringify(part, replace);
    return json && JSON.parse(json);
  };
  const copy = (part: unknown, depth: number): unknown => {
    if (typeof part === "string") return part;
    if (depth === MAX_DEPTH || !isPlain(part)) return throughJson(part);
    if (Array.isArray(part)) return Array.from(part, (element) => copy(element, depth + 1) ?? null);
    const entries = Object.entries(part).map(([key, inner]) => [key, copy(inner, depth + 1)]);
    return Object.fromEntries(entries.filter(([, inner]) => inner !== undefined));
  };
  return (isLarge(value) ? copy(value, 0) : throughJson(value)) ?? null;
}

/** Whether JSON writes a value as just its elements or properties. */
function isPlain(value: unknown): value is object {
  const isContainer =
    Array.isArray(value) || (isRecord(value) && Object.getPrototypeOf(value) === Object.prototype);
  return isContainer && !("toJSON" in value);
}

/** The text of `JSON.stringify` for plain data, in pieces. Each element of a large list is one piece. */
export function* jsonPieces(value: unknown): Generator<string> {
  if (typeof value !== "object" || !isLarge(value)) {
    yield JSON.stringify(value);
  } else if (isRecord(value)) {
    const entries = Object.entries(value).filter(([, part]) => part !== undefined);
    for (const [index, [key, part]] of entries.entries()) {
      yield `${index === 0 ? "{" : ","}${JSON.stringify(key)}:`;
      yield* jsonPieces(part);
    }
    yield "}";
  } else {
    for (const [index, element] of (value as unknown[]).entries())
      yield `${index === 0 ? "[" : ","}${JSON.stringify(element) ?? null}`;
    yield "]";
  }
}
