import { rootFieldOf, templateOf } from "./template.js";

/**
 * Turns an agent's instructions into a template. Each of `vars`, itself a template, is substituted now.
 * Placeholders for `fields` are kept for the run to fill in, and any other `{{name}}` stays literal text.
 */
export function withVars(
  instructions: string,
  vars: Readonly<Record<string, string>>,
  fields: object = {},
): string {
  return templateOf(instructions, (path) => {
    if (Object.hasOwn(vars, path)) return vars[path];
    return Object.hasOwn(fields, rootFieldOf(path)) ? `{{${path}}}` : undefined;
  });
}
