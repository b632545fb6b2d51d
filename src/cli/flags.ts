import { type Command, InvalidArgumentError, Option } from "commander";
import type { Signature } from "../runtime/arguments.js";
import type { JsonSchema } from "../spec/fields.js";

const PLACEHOLDERS: Record<string, string> = {
  docs: "path",
  items: "path",
  out: "dir",
  reuse: "run",
  thread: "id",
  namespace: "name",
  timeout: "seconds",
  maxUsd: "dollars",
  data: "json",
  result: "json",
};

export function flagOf(field: string): string {
  return `--${field.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

/** Gives a command a flag for each field. Defaults are only shown: the operation applies them. */
export function addFlags(command: Command, { fields, required }: Signature, heading = "Options:"): void {
  for (const [field, type] of Object.entries(fields)) {
    const isNumber = type.type === "integer" || type.type === "number";
    const value = type.type === "boolean" ? "" : ` <${PLACEHOLDERS[field] ?? (isNumber ? "n" : "text")}>`;
    const remarks = [
      type.default != null && `default: ${JSON.stringify(type.default)}`,
      type.type === "array" && "repeatable",
    ].filter(Boolean);
    const option = new Option(
      `${flagOf(field)}${value}`,
      `${type.description ?? ""}${remarks.length > 0 ? ` (${remarks.join(", ")})` : ""}`,
    );
    if (type.enum) option.choices(type.enum.map(String));
    else if (value) option.argParser(parserFor(type));
    command.addOption(option.makeOptionMandatory(required.includes(field)).helpGroup(heading));
  }
}

export function parserFor(type: JsonSchema): (text: string, previous: unknown) => unknown {
  if (type.type === "array") return (text, previous) => [...((previous ?? []) as string[]), text];
  if (type.type === "integer" || type.type === "number") return (text) => parseNumber(text, type);
  if (type.format !== "items") return type.type === "string" ? (text) => text : parseJson;
  return (text, previous) => {
    if (previous === undefined) return text;
    throw new InvalidArgumentError('It can be given once. A glob joins folders: "{a,b}/*.md"');
  };
}

function parseNumber(text: string, { type, minimum = -Infinity, maximum = Infinity }: JsonSchema): number {
  const value = text.trim() === "" ? Number.NaN : Number(text);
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
