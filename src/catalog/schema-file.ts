import { MB, type PathScope, readText, resolveCallerPath } from "../files/text.js";
import { readYaml } from "../files/yaml.js";
import type { CatalogEntry } from "../graphs/all.js";
import { namesSchemaFile } from "../graphs/helpers/row-type.js";
import { type Fields, toJsonSchema } from "../spec/data/fields.js";
import { AwfError } from "../spec/errors.js";

/** A workflow's function reads no files, so a `schema` that names one is read here. */
export function withSchemaFileRead({ options }: CatalogEntry, flat: object, scope: PathScope): object {
  const { schema } = flat as { schema?: unknown };
  if (
    !namesSchemaFile(schema) ||
    (toJsonSchema(options).properties as Fields | undefined)?.schema?.format !== "schema"
  )
    return flat;
  const {
    data,
    errors: [error],
  } = readYaml(readText(resolveCallerPath(schema, scope), MB));
  if (error) throw new AwfError("bad_input", `${schema}:${error.line}: ${error.message}`);
  return { ...flat, schema: data };
}
