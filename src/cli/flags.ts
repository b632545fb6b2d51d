import { type Command, InvalidArgumentError, Option } from "commander";
import type { Signature } from "../api/arguments.js";
import { elementTypeOf, type JsonSchema, variantsOf } from "../spec/data/fields.js";
import { asText, isEmpty, looksLikeList } from "../spec/values.js";

const PLACEHOLDERS: Record<string, string> = {
  docs: "path",
  items: "path",
  files: "path",
  file: "path",
  model: "name",
  run: "id",
  since: "date",
  url: "url",
  out: "dir",
  vault: "dir",
  by: "name",
  reuse: "run",
  thread: "id",
  namespace: "name",
  timeout: "seconds",
  maxUsd: "dollars",
  data: "json",
  logFile: "file",
  traces: "url or file",
  result: "json",
  allowDir: "dir",
  allowHost: "name",
  allowOrigin: "url",
  host: "address",
  path: "path",
  waitSeconds: "seconds",
  idleSeconds: "seconds",
  toolsets: "names",
  to: "url",
  workflow: "name",
  node: "name",
  cron: "line",
  every: "interval",
  at: "time",
  timezone: "zone",
  graceSeconds: "seconds",
};

export function flagOf(field: string): string {
  return `--${field
    .replace(/(?<=[a-z\d])[A-Z]/g, "-$&")
    .replaceAll("_", "-")
    .toLowerCase()}`;
}

/** Gives a command a flag for each field. Defaults are only shown: the operation applies them. */
export function addFlags(command: Command, { fields, required }: Signature, heading = "Options:"): void {
  for (const [field, type] of Object.entries(fields)) {
    const isSwitch = type.type === "boolean";
    const remarks = [
      type.default != null && !isEmpty(type.default) && `default: ${JSON.stringify(type.default)}`,
      type.type === "array" && "repeatable",
    ].filter(Boolean);
    const description =
      `${type.description ?? ""}${remarks.length > 0 ? ` (${remarks.join(", ")})` : ""}`.trim();
    const option = new Option(
      `${flagOf(field)}${isSwitch ? "" : ` <${placeholderOf(field, type)}>`}`,
      description,
    );
    if (type.type === "string" && type.enum) option.choices(type.enum.map(String));
    else if (!isSwitch) option.argParser(parserFor(type));
    const named = (flag: Option): Option =>
      Object.assign(flag.helpGroup(heading), { attributeName: () => field, negate: false });
    command.addOption(named(option.makeOptionMandatory(required.includes(field))));
    if (isSwitch && (type.default === true || type.negation))
      command.addOption(
        named(
          new Option(`--no${flagOf(field).slice(1)}`, asText(type.negation))
            .preset(false)
            .argParser(() => false),
        ),
      );
  }
}

function placeholderOf(field: string, type: JsonSchema): string {
  const [one = {}] = variantsOf(type.type === "array" ? elementTypeOf(type) : type);
  if (field === "out" && type.format === "file") return "file";
  if (one.enum && field !== "toolsets") return flagOf(field).replace(/.*-/, "").replace(/^by$/, "group");
  if (Object.hasOwn(PLACEHOLDERS, field)) return PLACEHOLDERS[field] as string;
  if (one.type === "integer" || one.type === "number") return "n";
  return one.type === "string"
    ? one.format === "name" || one.format === "file"
      ? one.format
      : "text"
    : "json";
}

export function parserFor(type: JsonSchema): (text: string, previous?: unknown) => unknown {
  if (type.format === "items") {
    return (text, previous) => {
      if (previous === undefined) return text;
      throw new InvalidArgumentError('It can be given once. A glob joins folders: "{a,b}/*.md"');
    };
  }
  if (type.type === "array")
    return (text, previous) => [...((previous ?? []) as unknown[]), ...parseList(text, elementTypeOf(type))];
  if (type.type === "integer" || type.type === "number") return (text) => parseNumber(text, type);
  const kinds = variantsOf(type).map((variant) => variant.type);
  if (!kinds.includes("string")) return parseJson;
  return (text) => (kinds.includes("object") && text.trimStart().startsWith("{") ? parseJson(text) : text);
}

/** One element, a JSON array of them, or names with commas between them. */
function parseList(text: string, element: JsonSchema): unknown[] {
  if (looksLikeList(text)) return parseJson(text) as unknown[];
  const value = parserFor(element)(text);
  const isNames = typeof value === "string" && variantsOf(element).some(({ format }) => format === "name");
  return isNames ? value.split(",").flatMap((name) => name.trim() || []) : [value];
}

function parseNumber(text: string, { type, minimum = -Infinity, maximum = Infinity }: JsonSchema): number {
  // Facts are listed as #12.
  const value = text.trim() === "" ? Number.NaN : Number(text.replace(/^#(?=\d)/, ""));
  if (
    (type === "integer" ? Number.isInteger(value) : Number.isFinite(value)) &&
    value >= minimum &&
    value <= maximum
  )
    return value;
  const range =
    maximum < Number.MAX_SAFE_INTEGER
      ? ` from ${minimum} to ${maximum}`
      : minimum >= 0
        ? ` of ${minimum} or more`
        : "";
  throw new InvalidArgumentError(`It takes a ${type === "integer" ? "whole " : ""}number${range}.`);
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new InvalidArgumentError("It takes JSON.");
  }
}
