import { readItems } from "../files/items.js";
import { MB, type Place } from "../files/text.js";
import { AwfError, choices, messageOf, parse } from "../spec/errors.js";
import { isRequired, type JsonSchema, validatorOf } from "../spec/fields.js";
import type { Spec } from "../spec/schema.js";
import { isBlank, isRecord, type Scope } from "../spec/values.js";
import { hashOf } from "../store/hash.js";

const MAX_INPUT_BYTES = 128 * MB;

/** A run's input as it is stored: declared fields only, with defaults filled in and lists read. */
export function parseInput(spec: Spec, given: unknown, place: Place): { input: Scope; inputHash: string } {
  const names = Object.keys(spec.input);
  if (!isRecord(given))
    throw new AwfError("bad_input", `The input of ${spec.name} is an object: { ${names.join(", ")} }.`);
  const stray = Object.keys(given).find((name) => given[name] !== undefined && !names.includes(name));
  if (stray !== undefined) {
    const why = Object.hasOwn(spec.budgets, stray)
      ? "is a budget, which input cannot set"
      : `is not an input of ${spec.name}`;
    throw new AwfError("bad_input", `"${stray}" ${why}. ${choices(names)}`);
  }

  const entries = Object.entries(spec.input).map(([name, type]) => {
    const value = given[name];
    const isNeeded = isRequired(type) || (value != null && !isBlank(type.default));
    if (isNeeded && isBlank(value)) {
      throw new AwfError(
        "bad_input",
        `The input "${name}" of ${spec.name} is ${value == null ? "missing" : "empty"}.${hint(type)}`,
      );
    }
    if (value == null) return [name, type.default ?? undefined];
    return [
      name,
      type.format === "items"
        ? readItems(value, place)
        : parse(validatorOf(type), value, "bad_input", `Bad ${name}`),
    ];
  });
  const json = toJson(Object.fromEntries(entries));
  return { input: JSON.parse(json), inputHash: hashOf(json) };
}

function hint({ description }: JsonSchema): string {
  return description ? ` It takes: ${description.replace(/^./, (first) => first.toLowerCase())}.` : "";
}

function toJson(input: Scope): string {
  try {
    const json = JSON.stringify(input);
    if (Buffer.byteLength(json) > MAX_INPUT_BYTES)
      throw new Error(`it is larger than ${MAX_INPUT_BYTES / MB} MB`);
    return json;
  } catch (error) {
    throw new AwfError("bad_input", `The input cannot be stored as JSON: ${messageOf(error)}.`);
  }
}
