/** Refuses the workflow arguments that the operator may give but a guest may not. */

import { withSchemaFileRead } from "../catalog/schema-file.js";
import { absolutePath, isRealPathInside, type PathScope, statOf } from "../files/text.js";
import type { CatalogEntry } from "../graphs/all.js";
import { AwfError } from "../spec/errors.js";
import type { Spec } from "../spec/schema.js";
import { refuseIfSlow } from "../spec/time-limit.js";
import { allWork } from "../spec/traverse.js";
import { type RunArguments, runArguments, workflowSignature } from "./arguments.js";
import { readArguments } from "./read-arguments.js";

/** Turns a guest's flat arguments for a workflow into the input of the operation `run`. */
export function guestArguments(scope: PathScope, entry: CatalogEntry, given: object): RunArguments {
  return refuseIfSlow("Checking the arguments", () => {
    const read = readArguments(entry.build({}).spec.name, workflowSignature(entry), given);
    const own = withSchemaFileRead(entry, read, scope) as typeof read;
    refusePatterns(own.schema);
    refusePathList(own.items, scope);
    return runArguments(entry, own, scope);
  });
}

/** A guest's regular expression could take hours to match, and would block the server for everyone. */
export function refusePatterns(schemas: unknown): void {
  if (!/"pattern":[^{]|"patternProperties":/.test(JSON.stringify(schemas) ?? "")) return;
  throw new AwfError(
    "refused",
    "This server does not accept a pattern in a schema. Describe the format in the field's description instead.",
  );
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

/** A run over file names would cost money, and its result would look like that of a run over their contents. */
function refusePathList(items: unknown, { cwd, roots = [] }: PathScope): void {
  const isAllowedFile = (path: string): unknown => isRealPathInside(path, roots) && statOf(path)?.isFile();
  const isFile = (item: unknown): boolean =>
    typeof item === "string" && [cwd, ...roots].some((base) => isAllowedFile(absolutePath(item, base)));
  if (Array.isArray(items) && items.length > 0 && items.slice(0, 5).every(isFile))
    throw new AwfError(
      "bad_input",
      'These look like paths, but the elements of a list of items are used as text. Give items as one folder or glob, such as "{a.md,b.md}".',
    );
}
