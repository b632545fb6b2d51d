import type { Problem } from "./check.js";
import { choices, messageOf } from "./errors.js";
import { type Fields, fits, type JsonSchema, typeAt, validatorOf } from "./fields.js";
import type { Path } from "./parts.js";
import type { Spec } from "./schema.js";
import { rootOf } from "./template.js";
import { asText } from "./values.js";

/** Checks the declared fields, and the lists that name them. */
export function* checkFields({ input, state, output, carry = [] }: Spec): Iterable<Problem> {
  for (const [where, fields] of Object.entries({ input, state })) {
    for (const [name, type] of Object.entries(fields)) {
      const path = [where, name];
      if (name === "item")
        yield { code: "reserved_name", path, message: 'Maps use "item". Rename this field.' };
      if (where === "state" && name in input) {
        yield { code: "duplicate_field", path, message: `"${name}" is an input too. Rename one of them.` };
      }
      yield* checkType(type, path);
    }
  }
  for (const name of output) yield* checkName(name, { ...input, ...state }, ["output"]);
  for (const name of carry) yield* checkName(name, state, ["carry"]);
}

export function* checkType(type: JsonSchema | undefined, path: Path): Iterable<Problem> {
  try {
    if (type && !validatorOf(type).safeParse(type.default).success && type.default != null) {
      yield { code: "bad_type", path, message: "The default does not fit the type." };
    }
  } catch (error) {
    yield { code: "bad_type", path, message: `This JSON Schema cannot be used: ${messageOf(error)}.` };
  }
}

export function* checkName(name: string, fields: Fields, path: Path): Iterable<Problem> {
  if (Object.hasOwn(fields, name)) return;
  yield {
    code: "unknown_field",
    path,
    message: `There is no field "${name}". ${choices(Object.keys(fields), name)}`,
  };
}

/** Checks paths as far as the types of their fields say what is in them. */
export function* checkReads(reads: string[], fields: Fields, path: Path): Iterable<Problem> {
  for (const read of new Set(reads)) {
    yield* checkName(rootOf(read), fields, path);
    if (!Object.hasOwn(fields, rootOf(read)) || typeAt(fields, read)) continue;
    const cut = read.lastIndexOf(".");
    const keys = Object.keys(typeAt(fields, read.slice(0, cut))?.properties ?? {});
    yield {
      code: "unknown_field",
      path,
      message: `There is no field "${read}". ${choices(keys, read.slice(cut + 1))}`,
    };
  }
}

export function* checkList(read: string, fields: Fields, path: Path): Iterable<Problem> {
  const type = typeAt(fields, read)?.type;
  if (type !== undefined && ![type].flat().includes("array")) {
    yield {
      code: "bad_type",
      path,
      message: `"${read}" must be a list. Give it the type string[] or an array's.`,
    };
  }
}

/** Checks a value that is written out in the spec. */
export function* checkValue(
  value: unknown,
  name: string,
  type: JsonSchema | undefined,
  path: Path,
): Iterable<Problem> {
  if (value === null || !type || fits(value, type)) return;
  const advice = type.enum
    ? choices(type.enum.map(String), asText(value))
    : `Its type is ${JSON.stringify(type)}.`;
  yield { code: "bad_type", path, message: `"${name}" can never be ${JSON.stringify(value)}. ${advice}` };
}
