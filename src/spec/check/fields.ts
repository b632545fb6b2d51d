import {
  elementTypeOf,
  type Fields,
  fitsType,
  isLoadedInput,
  type JsonSchema,
  objectSchemaOf,
  SHORT_TYPES,
  typeAt,
  validatorOf,
  variantsOf,
} from "../data/fields.js";
import { rootFieldOf } from "../data/template.js";
import { choices, messageOf, nearest } from "../errors.js";
import type { Spec, Work } from "../schema.js";
import { ownWork, type Path } from "../traverse.js";
import { asText } from "../values.js";
import { type Problem, problemAt } from "./problem.js";

const KEYWORDS =
  `type enum const default description title examples format properties required additionalProperties
  patternProperties propertyNames minProperties maxProperties items prefixItems minItems maxItems uniqueItems contains
  minLength maxLength pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf anyOf oneOf allOf not id $id`.split(
    /\s+/,
  );

/** Checks the declared fields, and the `output` and `carry` lists that refer to them. */
export function* checkFields(spec: Spec): Iterable<Problem> {
  const { input, state, output, budgets, carry = [] } = spec;
  for (const [where, fields] of Object.entries({ input, state })) {
    for (const [name, type] of Object.entries(fields)) {
      const path = [where, name];
      if (name === "item") yield problemAt(path, "reserved_name", 'Maps use "item". Rename this field.');
      if (where === "state" && name in input)
        yield problemAt(path, "duplicate_field", `"${name}" is an input too. Rename one of them.`);
      if (where === "input" && name in budgets)
        yield problemAt(
          path,
          "duplicate_field",
          `"${name}" is a budget too, and both become flags. Rename one.`,
        );
      if (isLoadedInput(type) && type.default != null)
        yield problemAt(path, "bad_type", "Only a caller can name files, so this cannot have a default.");
      yield* checkType(type, path);
    }
  }
  for (const name of output) yield* checkName(name, { ...input, ...state }, ["output"]);
  const written = ownWork(spec)
    .flatMap(({ work }) => [work, ...(work.next ?? []), ...(work.onError ?? [])])
    .flatMap(({ writes = [], appends, set, add }: Work) =>
      writes.concat(appends ?? [], Object.keys({ ...set, ...add })),
    );
  // A near match counts as written, because a typo in `writes` is reported separately.
  const isWritten = (name: string): boolean =>
    !state[name] || "default" in state[name] || nearest(name, written) !== undefined;
  if (!output.some(isWritten))
    yield problemAt(
      ["output"],
      "unwritten_output",
      `No node writes "${output[0]}". Add it to a node's writes.`,
    );
  for (const name of carry) yield* checkName(name, state, ["carry"]);
}

export function* checkType(type: JsonSchema | undefined, path: Path): Iterable<Problem> {
  const keys = Object.keys(type ?? {});
  const others = keys.filter((key) => !KEYWORDS.includes(key));
  const unknownKey = others.find((key) => others.length === keys.length || nearest(key, KEYWORDS));
  if (unknownKey !== undefined) {
    const advice = nearest(unknownKey, KEYWORDS)
      ? choices(KEYWORDS, unknownKey)
      : "An object is { type: object, properties: { … } }.";
    yield { code: "bad_type", path, message: `"${unknownKey}" is not a keyword of JSON Schema. ${advice}` };
  }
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
  yield problemAt(
    path,
    "unknown_field",
    `There is no field "${name}". ${choices(Object.keys(fields), name)}`,
  );
}

/** Checks that each dotted path exists, as deep as the field's type is declared. */
export function* checkReads(reads: string[], fields: Fields, path: Path): Iterable<Problem> {
  for (const read of new Set(reads)) {
    yield* checkName(rootFieldOf(read), fields, path);
    if (!Object.hasOwn(fields, rootFieldOf(read)) || typeAt(fields, read)) continue;
    const cut = read.lastIndexOf(".");
    const keys = Object.keys(typeAt(fields, read.slice(0, cut))?.properties ?? {});
    yield problemAt(
      path,
      "unknown_field",
      `There is no field "${read}". ${choices(keys, read.slice(cut + 1))}`,
    );
  }
}

export function* checkList(read: string, fields: Fields, path: Path): Iterable<Problem> {
  const type = typeAt(fields, read)?.type;
  if (type !== undefined && ![type].flat().includes("array"))
    yield problemAt(path, "bad_type", `"${read}" must be a list. Give it the type string[] or an array's.`);
}

const TEXT = SHORT_TYPES.string;
/** An element of an input that names items or files, once it is loaded. */
const ITEM = objectSchemaOf({ name: TEXT, title: TEXT, text: TEXT, image: TEXT }, []);

/** The type of a map's `item`, which is `{}` if the list's type does not tell. */
export function itemTypeOf({ map = "" }: Work, { input, state }: Spec): JsonSchema {
  const fields = { ...input, ...state };
  if (Object.hasOwn(fields, map) && isLoadedInput(fields[map] ?? {})) return ITEM;
  const [list, other] = variantsOf(typeAt(fields, map) ?? {});
  return list && !other && !list.prefixItems ? elementTypeOf(list) : {};
}

/** Checks that a literal value in the spec fits its field's type. */
export function* checkValue(
  value: unknown,
  name: string,
  type: JsonSchema | undefined,
  path: Path,
): Iterable<Problem> {
  if (value === null || !type || fitsType(value, type)) return;
  const advice = type.enum
    ? choices(type.enum.map(String), asText(value))
    : `Its type is ${JSON.stringify(type)}.`;
  yield { code: "bad_type", path, message: `"${name}" can never be ${JSON.stringify(value)}. ${advice}` };
}
