import { parseExactJson } from "./data/exact-json.js";
import { Unknown } from "./plan/unknown.js";

export type Json = string | number | boolean | null | Json[] | { [key: string]: Json };

/** Fields by name: a run's input and state, and `item` inside a map. */
export type Scope = Readonly<Record<string, unknown>>;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Follows a dotted path through own properties, so `goal.constructor` is unset. */
export function valueAt(scope: Scope, path: string): unknown {
  let value: unknown = scope;
  for (const key of path.split(".")) {
    if (value instanceof Unknown) return new Unknown(value.bytes);
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as Scope)[key];
  }
  return value;
}

export function isBlank(value: unknown): boolean {
  return value == null || (typeof value === "string" && !/\S/.test(value));
}

export function isEmpty(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isRecord(value) ? Object.keys(value).length === 0 : isBlank(value);
}

/** Formats a value for a prompt: a string unchanged, null or undefined as "", and anything else as JSON. */
export function asText(value: unknown): string {
  if (value == null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}

/** At most `length` characters, with an ellipsis where text was cut. */
export function clip(text: string, length: number): string {
  if (text.length <= length) return text;
  // Joining copies the characters. A slice would keep the whole text in memory.
  return [text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, ""), "…"].join("");
}

/** Truncates a text to at most this many bytes of UTF-8. */
export function truncateToBytes(text: string, bytes: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytes)).read).toWellFormed();
}

export function oneLine(text: string, length: number): string {
  return clip(clip(text.trim(), length * 8).replace(/\s+/g, " "), length);
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatUsd(usd: number | null): string {
  if (usd === null) return "cost unknown";
  return `$${usd === 0 || usd >= 0.1 ? usd.toFixed(2) : usd.toPrecision(2)}`;
}

/** Extracts the JSON object from a text, ignoring any code fence or prose around it. */
export function extractJsonObject(text: string): Record<string, unknown> | undefined {
  const json = tryParseJson(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1));
  return isRecord(json) ? json : undefined;
}

/** Collapses a text to one line and escapes a leading Markdown marker, so it adds no section or entry. */
export function inlineMarkdown(text: string): string {
  return text
    .trim()
    .replace(/\s+/g, " ")
    .replace(/^(?:[#>]|[-+*] |```|~~~)/, "\\$&");
}

/** Returns which limit a value exceeds, if any. The traversal stops at the limit. */
export function exceededLimit(
  value: unknown,
  limits: { depth: number; parts?: number; text?: number },
): "depth" | "size" | undefined {
  let { parts = Infinity, text = Infinity } = limits;
  let level = [value];
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > limits.depth) return "depth";
    const next: unknown[] = [];
    for (const part of level) {
      if (typeof part === "string") text -= part.length;
      for (const inner of typeof part === "object" && part !== null ? Object.values(part) : []) {
        next.push(inner);
        parts--;
      }
      if (parts < 0 || text < 0) return "size";
    }
    level = next;
  }
  return undefined;
}

/** Parses JSON, with the digits of a long number as a string. Returns undefined if the text is invalid or nests too deeply. */
export function tryParseJson(text: string): unknown {
  try {
    const json = parseExactJson(text);
    return exceededLimit(json, { depth: 100 }) ? undefined : json;
  } catch {
    return undefined;
  }
}

/** Whether a text is meant as a JSON array, and is not a glob or prose in brackets. */
export function looksLikeList(text: string): boolean {
  return /^\s*\[\s*(["[{\]]|[\d.-]+\s*(,|]\s*$))/.test(text);
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, part: unknown) => {
    if (typeof part === "bigint") return String(part);
    return isRecord(part)
      ? Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
      : part;
  });
}

/** A rounded length of time, such as "40 s" or "30 min". */
export function formatDuration(ms: number): string {
  const seconds = Math.ceil(ms / 1000);
  if (seconds < 90) return `${seconds} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
