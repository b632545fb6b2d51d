/** Translates the names of Claude Code's tools and models, which its agent files have, into those of this runtime. */
import { CLAUDE_TOOLS, equivalentOf, isClaudeList } from "../files/claude-agent.js";
import type { Settings } from "../settings/settings.js";
import { matchesToolPattern } from "../spec/permissions.js";
import type { Agent } from "../spec/schema.js";
import type { ToolScope } from "../tools/built-in/all.js";
import type { Catalog } from "./catalog.js";

const MODEL_ALIASES = ["inherit", "sonnet", "opus", "haiku", "fable"];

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
  const advice = missing.some((name) => CLAUDE_TOOLS.has(name))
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
