/** Fits a user's prompts to the workflows that work through a list. */
import { placeholderPaths } from "../../spec/data/template.js";
import { AwfError } from "../../spec/errors.js";

/** Rewrites `{name}` and `{{name}}` in a user's prompt to read `fields[name]`. The first name is required. */
export function bindPrompt(option: string, prompt: string, fields: Record<string, string>): string {
  const names = [...Object.keys(fields), "goal"];
  const placeholder = new RegExp(`\\{\\{\\s*(${names.join("|")})\\s*\\}\\}|\\{(${names.join("|")})\\}`, "g");
  const used = Array.from(prompt.matchAll(placeholder), ([, double, single]) => double ?? single);
  const unknownPath = placeholderPaths(prompt).find((path) => !names.includes(path));
  if (unknownPath !== undefined) {
    const message = `${option} has {{${unknownPath}}}, but can only use {{${names.join("}}, {{")}}}.`;
    throw new AwfError("bad_input", message);
  }
  if (!used.includes(names[0])) {
    throw new AwfError("bad_input", `${option} must have {{${names[0]}}}, or the model would not see it.`);
  }
  return prompt.replace(placeholder, (_, double, single) => `{{${fields[double ?? single] ?? "goal"}}}`);
}

/** The text of a prompt without its item, and how many copies of the item's text the prompt contains. */
export function promptOverhead(prompt: string): { beside: string; copies: number } {
  const copies = prompt.split("{{item.text}}").length - 1;
  return { beside: prompt.replace(/\{\{item\.\w+\}\}/g, ""), copies };
}
