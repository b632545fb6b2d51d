/** Translates the names of Claude Code's tools and models, which its agent files have, into those of this runtime. */
import type { Settings } from "../settings/settings.js";
import { matchesToolPattern } from "../spec/permissions.js";
import type { Agent } from "../spec/schema.js";
import type { ToolScope } from "../tools/built-in/all.js";
import type { Catalog } from "./catalog.js";

const EQUIVALENTS = new Map(
  Object.entries({
    Read: "file_read",
    Glob: "file_list",
    LS: "file_list",
    Grep: "file_search",
    Write: "file_write",
    Edit: "file_edit",
    MultiEdit: "file_edit",
    Bash: "run_command",
  }),
);
const WITHOUT_EQUIVALENT =
  /^(Web(Fetch|Search)|Todo(Read|Write)|Notebook(Read|Edit)|Task\w*|Agent|Skill|SendMessage|AskUserQuestion)$/;
const MODEL_ALIASES = ["inherit", "sonnet", "opus", "haiku", "fable"];

/** Whether a list of tools was written for Claude Code. Any other list is strict, so that a misspelling is an error. */
export function isClaudeList(names: readonly string[] = []): boolean {
  return names
    .map((name) => name.replace(/\(.*/s, ""))
    .some((name) => EQUIVALENTS.has(name) || WITHOUT_EQUIVALENT.test(name) || name.startsWith("mcp__"));
}

/** A name with a rule, such as `Bash(git:*)`, has no equivalent, since awf could not hold the tool to that rule. */
function equivalentOf(name: string): string {
  if (!name.startsWith("mcp__")) return EQUIVALENTS.get(name) ?? name;
  const own = name.slice("mcp__".length);
  return own.includes("__") ? own : `${own}__*`;
}

/** Gives an agent the tools that the user has granted in place of Claude Code's. Returns a warning that names the others. */
export async function translateTools(
  { toolbox, workflows }: Catalog,
  scope: ToolScope,
  agent: Pick<Agent, "name" | "tools">,
  own: string[] = [],
): Promise<string[]> {
  const { name: agentName, tools: given = [] } = agent;
  if (!isClaudeList(given)) return [];
  const loaded = await toolbox.load(scope, [...given, ...given.map(equivalentOf)]);
  const known = [...loaded.keys(), ...own];
  const exists = (name: string): boolean =>
    known.some((tool) => matchesToolPattern(name, tool)) || workflows.names().includes(name);
  const found = given.map((name) => [name, equivalentOf(name)].find(exists));
  agent.tools = [...new Set(found.filter((name) => name !== undefined))];

  const missing = given.filter((_, index) => !found[index]);
  if (missing.length === 0) return [];
  const advice = missing.some((name) => EQUIVALENTS.has(name))
    ? " The settings roots and commands grant files and commands."
    : "";
  return [
    `The agent ${agentName ?? "here"} runs without ${missing.join(", ")}, since no such tool is granted.${advice}`,
  ];
}

/** An alias means the profile of that name, or else the configured model. The `claude` command and a host know the aliases themselves. */
export function modelFor({ models }: Settings, model: string | undefined): string | undefined {
  if (model === undefined || !MODEL_ALIASES.includes(model) || Object.hasOwn(models.profiles, model))
    return model;
  return model !== "inherit" && ["claude-cli", "host"].includes(models.defaultModel.provider)
    ? model
    : undefined;
}
