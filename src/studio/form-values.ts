/** Reads what a person has typed into a form. Every value arrives as text, and each error names its field. */
import { dirname, relative, sep } from "node:path";
import { escapePath } from "tinyglobby";
import { z } from "zod";
import { signatureOf } from "../api/arguments.js";
import { absolutePath, isInside, statOf } from "../files/text.js";
import { type Caps, capsSchema } from "../spec/caps.js";
import { elementTypeOf, type Fields, type JsonSchema } from "../spec/data/fields.js";
import { AwfError, aboutField } from "../spec/errors.js";
import { isRecord, tryParseJson } from "../spec/values.js";

export const formValuesSchema = z.record(z.string(), z.string()).default({});
export type FormValues = Record<string, string>;

const CAP_FIELDS = signatureOf(capsSchema).fields;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)$/;

/** Leaves out the empty fields. If `NAME:source` is "typed", the items of the field NAME are in `NAME:typed`, and are not paths. */
export function readValues(fields: Fields, values: FormValues, cwd: string): Record<string, unknown> {
  const isTyped = (name: string): boolean => values[`${name}:source`] === "typed";
  const read = (name: string, type: JsonSchema, text: string): unknown => {
    try {
      if (type.format === "items") return isTyped(name) ? typedItems(text, cwd) : onePath(linesOf(text), cwd);
      return valueOf(text, type);
    } catch (error) {
      throw aboutField(name, error);
    }
  };
  return Object.fromEntries(
    Object.entries(fields).flatMap(([name, type]) => {
      const text = values[isTyped(name) ? `${name}:typed` : name];
      return text?.trim() ? [[name, read(name, type, text)]] : [];
    }),
  );
}

export function readCaps(values: FormValues): Caps {
  return readValues(CAP_FIELDS, values, "");
}

function valueOf(text: string, type: JsonSchema): unknown {
  if (type.type === "number" || type.type === "integer") return numberOf(text.trim(), type);
  if (type.type === "array") {
    const list = tryParseJson(text);
    if (Array.isArray(list)) return list;
    if (/^\s*\[\s*["{]/.test(text))
      throw new AwfError("bad_input", "This starts like a JSON list, and is not valid JSON.");
    return linesOf(text).map((line) => valueOf(line, elementTypeOf(type)));
  }
  if (type.type === "object" && type.format !== "schema" && !isRecord(tryParseJson(text)))
    throw new AwfError("bad_input", 'Write a JSON object, such as {"name": "value"}.');
  return text;
}

function numberOf(text: string, { type, minimum }: JsonSchema): number {
  if (type === "integer" && !/^[-+]?\d+$/.test(text))
    throw new AwfError("bad_input", "Write a whole number with digits alone, such as 1000.");
  if (!NUMBER.test(text))
    throw new AwfError("bad_input", "Write a number with digits and a point alone, such as 0.50 or 1000.");
  if (Number(text) < (minimum ?? Number.NEGATIVE_INFINITY))
    throw new AwfError("bad_input", `It must be at least ${minimum}.`);
  return Number(text);
}

function linesOf(text: string): string[] {
  return text.split("\n").flatMap((line) => line.trim() || []);
}

function typedItems(text: string, cwd: string): unknown {
  const items = valueOf(text, { type: "array" }) as unknown[];
  const isPath = (item: unknown): boolean =>
    typeof item === "string" && item.length < 250 && statOf(absolutePath(item, cwd))?.isFile() === true;
  if (items.slice(0, 5).every(isPath))
    throw new AwfError(
      "bad_input",
      'These are the names of files. To read what is in them, choose "Files or folders".',
    );
  return items;
}

/** A run takes its items from one path, so several become a glob. */
function onePath(given: string[], cwd: string): string {
  const [first = "", second] = given;
  if (second === undefined) return first;
  const paths = given.map((path) => absolutePath(path, cwd));
  const absent = given.find((path) => !statOf(absolutePath(path, cwd)));
  if (absent !== undefined)
    throw new AwfError(
      "bad_input",
      `There is no folder or file ${absent}. To type the items themselves, choose "Typed here".`,
    );
  let base = dirname(paths[0] as string);
  while (base !== dirname(base) && !paths.every((path) => isInside(dirname(path), base)))
    base = dirname(base);
  const patternOf = (path: string): string =>
    `${escapePath(relative(base, path).replaceAll(sep, "/")).replaceAll(",", "\\,")}${statOf(path)?.isDirectory() ? "/**" : ""}`;
  return `${base}/{${paths.map(patternOf).join(",")}}`;
}

/** An error about an agent, a model or a folder names no field, but quotes what was typed into one. */
export function withField(error: unknown, values: FormValues): unknown {
  if (!(error instanceof AwfError) || (error.field !== undefined && error.field in values)) return error;
  const quoted = Object.entries(values)
    .flatMap(([name, text]) =>
      name === "goal" || name.includes(":") ? [] : linesOf(text).map((line) => ({ name, line })),
    )
    .filter(({ line }) => line.length > 2 && !NUMBER.test(line) && error.message.includes(line));
  const field = error.cap ?? error.field ?? quoted.toSorted((a, b) => b.line.length - a.line.length)[0]?.name;
  return field === undefined ? error : aboutField(field, error);
}
