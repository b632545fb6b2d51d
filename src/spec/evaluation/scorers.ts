/** The scorers that need neither a model nor the user's code. Each gives a score from 0 to 1. */
import { mapValues } from "../objects.js";
import { asText, canonicalJson, extractJsonObject, isBlank, isRecord, tryParseJson } from "../values.js";

export const SCORER_NAMES = ["exact", "contains", "number", "fields"] as const;
export type ScorerName = (typeof SCORER_NAMES)[number];

/** A sign counts only where it is no hyphen, and commas only where they group thousands. */
const NUMBER =
  /(?:(?<![\w.])[-−]\p{Sc}?)?(?:(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<!\w)\.\d+)(?:e[-+]?\d+)?/giu;

type Scorer = (answer: unknown, expected: unknown, tolerance: number) => number;

export const SCORERS: Record<ScorerName, Scorer> = {
  exact: (answer, expected) => Number(isSame(answer, expected)),
  contains: (answer, expected) => Number(folded(asText(answer)).includes(folded(asText(expected)))),
  number: (answer, expected, tolerance) =>
    Number(isNear(lastNumberIn(answer), lastNumberIn(expected), tolerance)),
  fields(answer, expected, tolerance) {
    const given = objectIn(answer) ?? {};
    const matches = Object.entries(objectIn(expected) ?? {}).map(([name, wanted]) => {
      const value = Object.hasOwn(given, name) ? given[name] : null;
      return (
        isSame(value, wanted) ||
        ((typeof value === "number" || tolerance > 0) &&
          isNear(onlyNumberIn(value), onlyNumberIn(wanted), tolerance))
      );
    });
    return matches.filter(Boolean).length / matches.length;
  },
};

/** Says why a scorer cannot use this expected answer, if it cannot. */
export function whyUnscorable(scorer: ScorerName, expected: unknown): string | undefined {
  if (isBlank(expected)) return "is empty";
  if (scorer === "number" && asText(expected).match(NUMBER)?.length !== 1) return "is not one number";
  if (scorer === "fields" && Object.keys(objectIn(expected) ?? {}).length === 0)
    return "is not a JSON object with fields";
  return undefined;
}

export function objectIn(value: unknown): Record<string, unknown> | undefined {
  const json = typeof value === "string" ? extractJsonObject(value) : value;
  return isRecord(json) ? json : undefined;
}

function folded(text: string): string {
  return text.trim().normalize("NFC").toLowerCase();
}

/** A table's cell is text, so it is read as JSON where the other side is not text. */
function isSame(answer: unknown, expected: unknown): boolean {
  if (isBlank(answer) || isBlank(expected)) return isBlank(answer) && isBlank(expected);
  if (folded(asText(answer)) === folded(asText(expected))) return true;
  if (typeof answer === "string" && typeof expected === "string") return false;
  const comparable = (value: unknown): string =>
    canonicalJson(withFoldedTexts(typeof value === "string" ? (tryParseJson(value) ?? value) : value));
  return comparable(answer) === comparable(expected);
}

function withFoldedTexts(value: unknown): unknown {
  if (typeof value === "string") return folded(value);
  if (Array.isArray(value)) return value.map(withFoldedTexts);
  return isRecord(value) ? mapValues(value, withFoldedTexts) : value;
}

/** A model that reasons in its reply gives its result last. */
function lastNumberIn(value: unknown): number {
  return Number(
    asText(value)
      .match(NUMBER)
      ?.at(-1)
      ?.replace(/[,\p{Sc}]/gu, "")
      .replace("−", "-"),
  );
}

function onlyNumberIn(value: unknown): number {
  return /^[\s\p{Sc}]*$/u.test(asText(value).replace(NUMBER, "")) && asText(value).match(NUMBER)?.length === 1
    ? lastNumberIn(value)
    : Number.NaN;
}

function isNear(given: number, wanted: number, tolerance: number): boolean {
  return Math.abs(given - wanted) <= tolerance + 4 * Number.EPSILON * Math.abs(wanted);
}
