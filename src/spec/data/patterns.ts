/** Finds the patterns of a JSON Schema, and compiles them for RE2, which matches in linear time. */
import { createRequire } from "node:module";
import type * as re2js from "re2js";
import { messageOf } from "../errors.js";
import { clip, isRecord } from "../values.js";

/** A pattern with its test. `obstacle` is the reason why that does not take linear time, if it does not. */
export type CompiledPattern = { pattern: string; test?: (text: string) => boolean; obstacle?: string };

/** Escapes that mean the same to both engines. Each is replaced before `UNSUPPORTED` is searched for. */
const SHARED_ESCAPE = /\\(?:[bBdDsSwWfnrtv]|x[\dA-Fa-f]{2}|u(?![Dd][89A-Fa-f])[\dA-Fa-f]{4}|[ -/:-@[-`{-~])/g;

const UNICODE_CLASS = /(?<!\\)(?:\\\\)*\\[pP]\{[\w=]+\}/g;

/** What RE2 cannot match, or would read in another way than JavaScript does. */
const UNSUPPORTED: [RegExp, string][] = [
  [/\(\?<?[=!]/, "a lookahead or lookbehind"],
  [/\\[1-9k]/, "a backreference"],
  [/[\ud800-\udfff]|\\u[Dd]/, "a character beyond U+FFFF"],
  [/\\/, "an escape, such as \\A, that regular expression engines read in different ways"],
  [/\[:\^?[a-z]+:\]/, "a class such as [:alpha:], which JavaScript reads as plain characters"],
  [/\{(\d+,)?0\d/, "a count with a leading zero"],
];

/** Keywords whose values are data, and not schemas. */
const DATA_KEYWORDS = ["const", "enum", "default", "examples"];
/** Keywords whose values hold schemas by name. */
const NAMING_KEYWORDS = ["properties", "patternProperties", "$defs", "definitions"];
/** zod keeps the regular expressions for these keywords where they cannot be replaced. */
const SEALED_KEYWORDS = ["propertyNames", "contains"];

/** The patterns of a schema at any depth. `under` is the keyword that keeps one from being replaced. */
export function patternsIn(schema: unknown, under?: string): { pattern: string; under?: string }[] {
  if (Array.isArray(schema)) return schema.flatMap((part) => patternsIn(part, under));
  if (!isRecord(schema)) return [];
  return Object.entries(schema).flatMap(([keyword, value]) => {
    if (keyword === "pattern" && typeof value === "string") return [{ pattern: value, under }];
    if (DATA_KEYWORDS.includes(keyword)) return [];
    if (!NAMING_KEYWORDS.includes(keyword) || !isRecord(value))
      return patternsIn(value, SEALED_KEYWORDS.includes(keyword) ? keyword : under);
    const keys = keyword === "patternProperties" ? Object.keys(value) : [];
    return [
      ...keys.map((pattern) => ({ pattern, under: keyword })),
      ...patternsIn(Object.values(value), under),
    ];
  });
}

export function compilePatterns(schema: unknown): CompiledPattern[] {
  return patternsIn(schema).map(({ pattern, under }) =>
    under ? { pattern, obstacle: `it is under ${under}` } : compile(pattern),
  );
}

function compile(pattern: string): CompiledPattern {
  // Without the flag u, JavaScript reads \p{Lu} as plain characters. A schema has no place for flags.
  const withoutClasses = pattern.replace(UNICODE_CLASS, "_");
  const expression = (withoutClasses !== pattern && tryRegExp(pattern, "u")) || tryRegExp(pattern, "");
  // The check of the type reports a pattern that is not valid.
  if (!expression) return { pattern };
  const backtracking = { pattern, test: (text: string): boolean => expression.test(text) };
  const plain = (expression.unicode ? withoutClasses : pattern).replace(SHARED_ESCAPE, "_");
  const [, feature] = UNSUPPORTED.find(([syntax]) => syntax.test(plain)) ?? [];
  if (feature) return { ...backtracking, obstacle: `it has ${feature}` };
  try {
    // Few workflows have a pattern, and the others should not wait for this module to load.
    const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof re2js;
    const linear = RE2JS.compile(RE2JS.translateRegExp(expression));
    if (expression.unicode) return { pattern, test: (text) => linear.test(text) };
    // JavaScript sees an emoji as two characters. RE2 does too once the halves no longer make a pair.
    return { pattern, test: (text) => linear.test(text.replace(/[\udc00-\udfff]/g, "\ud800")) };
  } catch (error) {
    return { ...backtracking, obstacle: `RE2 does not take it (${clip(messageOf(error), 200)})` };
  }
}

function tryRegExp(pattern: string, flags: string): RegExp | undefined {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return undefined;
  }
}
