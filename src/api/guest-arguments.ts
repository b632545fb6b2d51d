/** What the user may give a workflow, and a guest may not. */

import { absolutePath, isRealPathInside, type PathScope, statOf } from "../files/text.js";
import type { Entry } from "../graphs/catalog.js";
import { AwfError } from "../spec/errors.js";
import { allWork } from "../spec/parts.js";
import type { Spec } from "../spec/schema.js";
import { runArguments, workflowSignature } from "./arguments.js";
import { readArguments } from "./read-arguments.js";

/** A guest's flat arguments for a workflow, as the input of the operation `run`. */
export function guestArguments(
  place: PathScope,
  entry: Entry,
  given: object,
): ReturnType<typeof runArguments> {
  const own = readArguments(entry.build({}).spec.name, workflowSignature(entry), given);
  refusePatterns(own.schema);
  refusePathList(own.items, place);
  return runArguments(entry, own);
}

/** One regular expression can take hours, during which the server would answer nobody. */
export function refusePatterns(schemas: unknown): void {
  if (!/"pattern":"|"patternProperties":/.test(JSON.stringify(schemas) ?? "")) return;
  throw new AwfError("refused", "This server takes no pattern in a schema. Say it in the description.");
}

/** Every schema that a spec has. */
export function schemasIn(spec: Spec): unknown[] {
  return allWork(spec).flatMap(({ work, spec: own }, index, all) => [
    work.returns,
    work.agent?.format,
    work.options?.schema,
    ...(own === all[index - 1]?.spec ? [] : [own.input, own.state]),
  ]);
}

/** A run over the names of files would be paid for, and look like one over their text. */
function refusePathList(items: unknown, { cwd, roots = [] }: PathScope): void {
  const isFile = (item: unknown): boolean =>
    typeof item === "string" &&
    [cwd, ...roots].some(
      (base) =>
        isRealPathInside(absolutePath(item, base), roots) && statOf(absolutePath(item, base))?.isFile(),
    );
  if (Array.isArray(items) && items.length > 0 && items.slice(0, 5).every(isFile))
    throw new AwfError(
      "bad_input",
      'A list of items holds their texts, and these are paths. Give items as one folder or glob, such as "{a.md,b.md}".',
    );
}
