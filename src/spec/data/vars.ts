import { rootOf, templateOf } from "./template.js";

/**
 * Makes a template of an agent's instructions. `vars` are templates themselves, and `fields` are left for the run to
 * fill. Any other `{{name}}` stays text.
 */
export function withVars(
  instructions: string,
  vars: Readonly<Record<string, string>>,
  fields: object = {},
): string {
  return templateOf(instructions, (path) => {
    if (Object.hasOwn(vars, path)) return vars[path];
    return Object.hasOwn(fields, rootOf(path)) ? `{{${path}}}` : undefined;
  });
}
