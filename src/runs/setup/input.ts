import { type Reading, readFiles, readItems, readTable } from "../../files/items.js";
import { MB } from "../../files/text.js";
import { isLoadedInput, type JsonSchema } from "../../spec/data/fields.js";
import { parseInput } from "../../spec/data/input.js";
import { AwfError, aboutField, messageOf } from "../../spec/errors.js";
import { copyAsJson, jsonPieces } from "../../spec/large-values.js";
import type { Spec } from "../../spec/schema.js";
import { positionsIn, requiredColumnsOf, type TableBuilder } from "../../spec/tables/table.js";
import { namesTable, typedRows } from "../../spec/tables/typed-rows.js";
import type { AnyTool } from "../../spec/tool.js";
import { isRecord, type Scope } from "../../spec/values.js";

const MAX_INPUT_BYTES = 128 * MB;

/** Stands for an input whose files are yet to be read. */
class Unread {
  constructor(readonly read: () => Promise<unknown>) {}
}

/**
 * A run's input in the form that it stores, with the text of every file that it names. `own` has its refinements.
 * `builder` collects the cells of its first list of items.
 */
export async function readInput(
  spec: Spec,
  unread: unknown,
  place: Reading,
  own?: readonly AnyTool[],
  builder?: TableBuilder,
): Promise<Scope> {
  const given = await withTypedRows(spec, unread, place, builder);
  const readList = async (list: unknown, type: JsonSchema): Promise<unknown> => {
    const required = requiredColumnsOf(type);
    if (!required) return readItems(list, place, builder?.table.rows.length === 0 ? builder : undefined);
    const table = await readTable(list, place);
    positionsIn(table, required);
    return table;
  };
  // The whole input is checked first, and its files are read afterwards, one field at a time.
  const readers = {
    items: (list: unknown, type: JsonSchema) => new Unread(() => readList(list, type)),
    files: (paths: unknown) => new Unread(() => readFiles(paths, place)),
  };
  const lookUp = own && ((name: string) => own.findLast((tool) => tool.name === name));
  const input = { ...parseInput(spec, given ?? {}, readers, { isGuest: place.roots !== undefined, lookUp }) };
  for (const [name, value] of Object.entries(input))
    if (value instanceof Unread)
      input[name] = await value.read().catch((error: unknown) => Promise.reject(aboutField(name, error)));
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

/** Reads each table whose path is given for a list of objects. */
async function withTypedRows(
  { input }: Spec,
  given: unknown,
  place: Reading,
  builder?: TableBuilder,
): Promise<unknown> {
  if (!isRecord(given)) return given;
  const read = { ...given };
  for (const [name, type] of Object.entries(input)) {
    const path = given[name] as string;
    if (isLoadedInput(type) || !namesTable(type, path)) continue;
    const table = await readTable(path, place);
    read[name] = typedRows(table, type, path);
    if (builder?.table.rows.length === 0) Object.assign(builder.table, table);
  }
  return read;
}
