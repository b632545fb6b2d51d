import type { JsonSchema } from "../../spec/data/fields.js";
import { asText, isRecord, valueAt } from "../../spec/values.js";
import type { ToolCall, ToolSpec } from "../model.js";
import { Cursor } from "./cursor.js";
import { readFields, readList, readLiteral } from "./literals.js";
import type { CallSyntax, NamedCalls, ParameterTags } from "./types.js";

/** Llama writes its built-in tools as `name.call(…)`. */
const PYTHON_HEAD = /([\w.-]+?)(?:\.call)?\(/;

/** Reads the calls at the cursor. Returns undefined if there are none, or if any is incomplete. */
export function readCalls(cursor: Cursor, syntax: CallSyntax, tools: ToolSpec[]): ToolCall[] | undefined {
  const calls: ToolCall[] = [];
  const start = typeof syntax === "object" ? syntax.head : syntax === "python" ? PYTHON_HEAD : /\{/;
  do {
    const next = readNext(cursor, syntax, tools);
    if (!next?.length) return undefined;
    for (const call of next) calls.push(call);
    cursor.take(/[;,]/);
  } while (cursor.peek(start));
  return calls;
}

function readNext(cursor: Cursor, syntax: CallSyntax, tools: ToolSpec[]): ToolCall[] | undefined {
  const readOne = (): ToolCall | undefined => {
    if (syntax === "python") return readPythonCall(cursor);
    if (syntax === "json") return asCall(readLiteral(cursor));
    return syntax === "keyed" ? asKeyedCall(readLiteral(cursor)) : readNamedCall(cursor, syntax, tools);
  };
  if (typeof syntax === "string" && cursor.take(/\[/)) return readList(cursor, /\]/, readOne);
  const call = readOne();
  return call && [call];
}

function asCall(json: unknown): ToolCall | undefined {
  const call = isRecord(json) && isRecord(json.function) ? json.function : json;
  if (!isRecord(call)) return undefined;
  // Granite 3.3 usually puts the name in `function`.
  const name = call.name ?? call.tool_name ?? call.function;
  return typeof name === "string" && ("arguments" in call || "parameters" in call)
    ? { name, args: call.arguments ?? call.parameters }
    : undefined;
}

function asKeyedCall(json: unknown): ToolCall | undefined {
  const [entry, other] = isRecord(json) ? Object.entries(json) : [];
  return entry && !other ? { name: entry[0], args: entry[1] } : undefined;
}

/** Gemma 3 may put a call inside `print(…)`. */
function readPythonCall(cursor: Cursor): ToolCall | undefined {
  const isPrinted = cursor.take(/print\((?=[\w.-]+\()/);
  const name = cursor.take(PYTHON_HEAD)?.[1];
  const args = name && readFields(cursor, /=/, /\)/);
  return name && args && (!isPrinted || cursor.take(/\)/)) ? { name, args } : undefined;
}

function readNamedCall(cursor: Cursor, syntax: NamedCalls, tools: ToolSpec[]): ToolCall | undefined {
  const { head, parameters, tail } = syntax;
  const name = cursor.take(head)?.[1];
  if (!name) return undefined;
  const schema = tools.find((tool) => tool.name === name)?.parameters ?? {};
  const args = parameters ? readParameters(cursor, parameters, schema) : readLiteral(cursor);
  return args !== undefined && (!tail || cursor.take(tail)) ? { name, args } : undefined;
}

function readParameters(cursor: Cursor, { open, close }: ParameterTags, schema: JsonSchema): unknown {
  const entries: [string, unknown][] = [];
  for (let tag = cursor.take(open); tag; tag = cursor.take(open)) {
    const { key = "", isString } = tag.groups ?? {};
    const text = cursor.upTo(close);
    // A value that contains the next parameter is missing its closing tag.
    if (text === undefined || open.test(text)) return undefined;
    const types = typesOf(schema.properties?.[key] ?? schema.additionalProperties, schema);
    entries.push([key, coerceValue(text, types, isString !== undefined)]);
  }
  return Object.fromEntries(entries);
}

/** Bare text stays a string unless it parses as a value of another type that the schema allows. */
function coerceValue(text: string, types: string[], isString: boolean): unknown {
  const allows = (type: string): boolean => types.length === 0 || types.includes(type);
  if (isString && allows("string")) return text;
  const cursor = new Cursor(text);
  const value = readLiteral(cursor);
  if (value === undefined || typeof value === "string" || !cursor.atEnd()) return text;
  return allows(typeOf(value)) ? value : text;
}

function typeOf(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** Returns the types that a schema allows, or none if it allows any. `seen` stops circular references. */
function typesOf(schema: unknown, root: Record<string, unknown>, seen = new Set<unknown>()): string[] {
  if (!isRecord(schema) || seen.has(schema)) return [];
  seen.add(schema);
  const { type, $ref, anyOf, oneOf, allOf } = schema;
  if (type) return [type].flat().map((name) => (name === "integer" ? "number" : asText(name)));
  if (Array.isArray(schema.enum)) return schema.enum.map(typeOf);
  if ("const" in schema) return [typeOf(schema.const)];
  const target = typeof $ref === "string" && valueAt(root, $ref.slice("#/".length).replaceAll("/", "."));
  return [target, anyOf, oneOf, allOf].flat().flatMap((part) => typesOf(part, root, seen));
}
