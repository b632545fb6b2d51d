import { type Reading, readFiles, readItems } from "../../files/items.js";
import { MB } from "../../files/text.js";
import { parseInput } from "../../spec/data/input.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import { copyAsJson, jsonPieces } from "../../spec/large-values.js";
import type { Spec } from "../../spec/schema.js";
import type { AnyTool } from "../../spec/tool.js";
import type { Scope } from "../../spec/values.js";

const MAX_INPUT_BYTES = 128 * MB;

/** Stands for an input whose files are yet to be read. */
class Unread {
  constructor(readonly read: () => Promise<unknown>) {}
}

/** A run's input in the form that it stores, with the text of every file that it names. `own` has its refinements. */
export async function readInput(
  spec: Spec,
  given: unknown,
  place: Reading,
  own?: readonly AnyTool[],
): Promise<Scope> {
  // The whole input is checked first, and its files are read afterwards, one field at a time.
  const readers = {
    items: (list: unknown) => new Unread(() => readItems(list, place)),
    files: (paths: unknown) => new Unread(() => readFiles(paths, place)),
  };
  const lookUp = own && ((name: string) => own.findLast((tool) => tool.name === name));
  const input = { ...parseInput(spec, given ?? {}, readers, { isGuest: place.roots !== undefined, lookUp }) };
  for (const [name, value] of Object.entries(input))
    if (value instanceof Unread) input[name] = await value.read();
  try {
    const copy = copyAsJson(input) as Scope;
    let bytes = 0;
    for (const piece of jsonPieces(copy)) bytes += Buffer.byteLength(piece);
    if (bytes > MAX_INPUT_BYTES) throw new Error(`it is larger than ${MAX_INPUT_BYTES / MB} MB`);
    return copy;
  } catch (error) {
    throw new AwfError("bad_input", `The input cannot be stored as JSON: ${messageOf(error)}.`);
  }
}
