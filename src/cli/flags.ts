import { type Command, InvalidArgumentError, Option } from "commander";
import type { Signature } from "../api/arguments.js";
import { parseExactJson } from "../spec/data/exact-json.js";
import { elementTypeOf, type JsonSchema, variantsOf } from "../spec/data/fields.js";
import { namesTable } from "../spec/tables/typed-rows.js";
import { asText, isEmpty, looksLikeList } from "../spec/values.js";

/** The word that the help shows for a flag's value, with the fields that use it. */
const PLACEHOLDERS: Record<string, string[]> = {
  path: ["docs", "items", "files", "file", "path", "out"],
  dir: ["vault", "allowDir"],
  file: ["logFile"],
  url: ["url", "allowOrigin", "to"],
  "url or file": ["traces"],
  address: ["host"],
  name: [
    "model",
    "by",
    "namespace",
    "account",
    "allowHost",
    "workflow",
    "node",
    "sheet",
    "encoding",
    "agent",
    "field",
    "judgeModel",
  ],
  names: ["toolsets"],
  id: ["run", "thread"],
  run: ["reuse", "baseline"],
  rubric: ["judge"],
  "name or file": ["scorer"],
  json: ["data", "result"],
  dollars: ["maxUsd"],
  seconds: ["timeout", "waitSeconds", "idleSeconds", "graceSeconds"],
  date: ["since"],
  time: ["at"],
  zone: ["timezone"],
  interval: ["every"],
  line: ["cron"],
};

/** A flag with fixed choices shows its own last word, except for these. */
const CHOICE_PLACEHOLDERS: Record<string, string> = {
  by: "group",
  per: "period",
  missed: "action",
  whenWaiting: "action",
};

export function flagOf(field: string): string {
  const words = field.replace(/(?<=[a-z\d])[A-Z]/g, "-$&").replaceAll("_", "-");
  return `--${words.toLowerCase()}`;
}

/** Adds a flag for each field. Defaults only appear in the help, because the operation applies them. */
export function addFlags(command: Command, { fields, required }: Signature, heading = "Options:"): void {
  for (const [field, type] of Object.entries(fields)) {
    // Commander must store the value under the field's name, even if the flag starts with "--no-".
    const naming = { attributeName: () => field, negate: false };
    for (const option of optionsFor(field, type, required.includes(field)))
      command.addOption(Object.assign(option.helpGroup(heading), naming));
  }
}

/** A field's flag, and also its `--no-` form if it is a switch that can be turned off. */
function optionsFor(field: string, type: JsonSchema, isRequired: boolean): Option[] {
  const remarks = [
    type.default != null && !isEmpty(type.default) && `default: ${JSON.stringify(type.default)}`,
    type.type === "array" && "repeatable",
  ].filter(Boolean);
  const help = `${type.description ?? ""}${remarks.length > 0 ? ` (${remarks.join(", ")})` : ""}`.trim();
  const placeholder = type.type === "boolean" ? "" : ` <${placeholderOf(field, type)}>`;
  const option = new Option(`${flagOf(field)}${placeholder}`, help).makeOptionMandatory(isRequired);
  if (type.type === "string" && type.enum) return [option.choices(type.enum.map(String))];
  if (type.type !== "boolean") return [option.argParser(parserFor(type))];
  if (type.default !== true && !type.negation) return [option];
  const negation = new Option(`--no${flagOf(field).slice(1)}`, asText(type.negation));
  return [option, negation.preset(false).argParser(() => false)];
}

function placeholderOf(field: string, type: JsonSchema): string {
  const [variant = {}] = variantsOf(type.type === "array" ? elementTypeOf(type) : type);
  if (field === "out" && type.format === "file") return "file";
  if (type.format === "schema") return "fields or file";
  if (variant.enum && field !== "toolsets")
    return CHOICE_PLACEHOLDERS[field] ?? flagOf(field).replace(/.*-/, "");
  const [word] = Object.entries(PLACEHOLDERS).find(([, fields]) => fields.includes(field)) ?? [];
  if (word) return word;
  if (variant.type === "integer" || variant.type === "number") return "n";
  if (variant.type !== "string") return "json";
  return variant.format === "name" || variant.format === "file" ? variant.format : "text";
}

export function parserFor(type: JsonSchema): (text: string, previous?: unknown) => unknown {
  if (type.format === "items") {
    return (text, previous) => {
      if (previous === undefined) return text;
      throw new InvalidArgumentError('It can be given once. A glob joins folders: "{a,b}/*.md"');
    };
  }
  if (type.type === "array")
    return (text, previous) => {
      if (previous === undefined && namesTable(type, text)) return text;
      if (typeof previous === "string")
        throw new InvalidArgumentError("It already has a table's path, and cannot be given again.");
      return [...((previous ?? []) as unknown[]), ...parseList(text, elementTypeOf(type))];
    };
  if (type.type === "integer" || type.type === "number") return (text) => parseNumber(text, type);
  const kinds = variantsOf(type).map((variant) => variant.type);
  if (!kinds.includes("string")) return parseJson;
  return (text) => (kinds.includes("object") && text.trimStart().startsWith("{") ? parseJson(text) : text);
}

/** Accepts a single element, a JSON array, or comma-separated names. */
function parseList(text: string, element: JsonSchema): unknown[] {
  if (looksLikeList(text)) return parseJson(text) as unknown[];
  const value = parserFor(element)(text);
  const isNames = typeof value === "string" && variantsOf(element).some(({ format }) => format === "name");
  return isNames ? value.split(",").flatMap((name) => name.trim() || []) : [value];
}

function parseNumber(text: string, { type, minimum = -Infinity, maximum = Infinity }: JsonSchema): number {
  // Facts are listed as #12, so a leading # is accepted.
  const value = text.trim() === "" ? Number.NaN : Number(text.replace(/^#(?=\d)/, ""));
  const isNumber = type === "integer" ? Number.isInteger(value) : Number.isFinite(value);
  if (isNumber && value >= minimum && value <= maximum) return value;
  const lowerBound = minimum >= 0 ? ` of ${minimum} or more` : "";
  const range = maximum < Number.MAX_SAFE_INTEGER ? ` from ${minimum} to ${maximum}` : lowerBound;
  throw new InvalidArgumentError(`It takes a ${type === "integer" ? "whole " : ""}number${range}.`);
}

export function parseJson(text: string): unknown {
  try {
    return parseExactJson(text);
  } catch {
    throw new InvalidArgumentError("It takes JSON.");
  }
}
