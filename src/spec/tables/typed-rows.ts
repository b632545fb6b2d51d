/** Turns a table into the list of objects that a workflow's input declares. */
import { withoutMarks } from "../data/exact-json.js";
import {
  allowsNull,
  elementTypeOf,
  type JsonSchema,
  validatorOf,
  variantsOf,
  withDeclaredCase,
} from "../data/fields.js";
import { AwfError, choices, describeIssues } from "../errors.js";
import { isBlank, oneLine, type Scope, tryParseJson } from "../values.js";
import { columnKeys, type Table } from "./table.js";

const TABLE_FILE = /\.(csv|tsv|xlsx|xlsm|json|jsonl|ndjson)$/i;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const BOOLEANS = new Map(
  Object.entries({ true: true, yes: true, 1: true, false: false, no: false, 0: false }),
);

/** Whether a value is the path of a table, given for a list of objects. A list of texts may be meant to hold the path. */
export function namesTable(type: JsonSchema, value: unknown): boolean {
  if (type.type !== "array" || typeof value !== "string" || !TABLE_FILE.test(value)) return false;
  return variantsOf(elementTypeOf(type)).every((one) => one.type === undefined || one.type === "object");
}

/** Makes a column and a field compare equal, such as "Order ID" and orderId. */
export function foldedName(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

/** Throws for the first row that does not fit, and names it. Messages call the table `file`. */
export function typedRows(table: Table, list: JsonSchema, file: string): Scope[] {
  const type = elementTypeOf(list);
  const { properties = {}, required = [], additionalProperties } = type;
  const keys = columnKeys(table.columns);
  const fields = keys.map(
    (key) =>
      Object.keys(properties).find((name) => !keys.includes(name) && foldedName(name) === foldedName(key)) ??
      key,
  );
  const missing = required.find((name) => !fields.includes(name));
  if (missing !== undefined)
    throw new AwfError("bad_input", `${file} has no column "${missing}". ${choices(keys, missing)}`);

  const validator = validatorOf(type);
  return table.rows.map(({ name, cells }) => {
    const entries = fields.flatMap((field, index) => {
      const isDeclared = Object.hasOwn(properties, field);
      if (!isDeclared && additionalProperties === false) return [];
      const own = (isDeclared ? properties[field] : {}) as JsonSchema;
      const cell = withoutMarks(cells[index]);
      if (!isBlank(cell)) return [[field, typeof cell === "string" ? typedCell(cell.trim(), own) : cell]];
      if (!required.includes(field)) return [];
      if (allowsNull(own)) return [[field, null]];
      if (variantsOf(own).some((one) => one.type === "string")) return [[field, ""]];
      throw new AwfError(
        "bad_input",
        `${file}, ${name}: the cell under "${keys[index]}" is empty, and a value is required.`,
      );
    });
    const row: Scope = Object.fromEntries(entries);
    const { error } = validator.safeParse(row);
    if (!error) return row;
    const found = oneLine(JSON.stringify(row[String(error.issues[0]?.path[0])] ?? row), 80);
    throw new AwfError("bad_input", `${file}, ${name}: ${describeIssues(error)}. It has ${found}.`);
  });
}

/** A text that cannot be read as the type stays a text, which the type then refuses. */
function typedCell(text: string, type: JsonSchema): unknown {
  const kinds = variantsOf(type).map((one) => one.type);
  if (kinds.includes("string") || kinds.includes(undefined)) return withDeclaredCase(text, type);
  if (kinds.includes("boolean") && BOOLEANS.has(text.toLowerCase())) return BOOLEANS.get(text.toLowerCase());
  const isExact = !/^[-+]?\d+$/.test(text) || Number.isSafeInteger(Number(text));
  if (NUMBER.test(text)) return isExact ? Number(text) : text;
  return tryParseJson(text) ?? text;
}
