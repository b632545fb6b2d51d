import { choices } from "../spec/errors.js";

/** The tools that are disabled until a setting enables them. */
const GRANTS: [RegExp, string][] = [
  [/^vault_(write|append|set)/, "It needs --vault and --vault-write."],
  [/^vault_/, "It needs --vault."],
  [/^file_(write|edit)/, "It needs a folder under roots in the settings, with write: true."],
  [/^file_/, "It needs a folder under roots in the settings."],
  [/^run_command$/, "It needs commands in the settings."],
  [/__/, "It needs its server under mcpServers in the settings. awf tools lists what those have."],
];

export function noSuchTool(name: string, known: string[]): string {
  const [, grant] =
    GRANTS.find(([names]) => names.test(name) && !known.some((other) => names.test(other))) ?? [];
  return `There is no tool "${name}". ${grant ?? choices(known, name)}`;
}
