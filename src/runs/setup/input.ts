import { readFiles, readItems } from "../../files/items.js";
import { MB, type PathScope } from "../../files/text.js";
import { parseInput } from "../../spec/data/input.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { Spec } from "../../spec/schema.js";

const MAX_INPUT_BYTES = 128 * MB;

/** A run's input as the JSON that it stores, with the text of every file that it names. */
export function readInput(spec: Spec, given: unknown, place: PathScope): string {
  const input = parseInput(spec, given ?? {}, {
    items: (list) => readItems(list, place),
    files: (paths) => readFiles(paths, place),
  });
  try {
    const json = JSON.stringify(input);
    if (Buffer.byteLength(json) > MAX_INPUT_BYTES)
      throw new Error(`it is larger than ${MAX_INPUT_BYTES / MB} MB`);
    return json;
  } catch (error) {
    throw new AwfError("bad_input", `The input cannot be stored as JSON: ${messageOf(error)}.`);
  }
}
