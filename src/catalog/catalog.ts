import { resolveCallerPath, statOf } from "../files/text.js";
import type { Caller } from "../settings/caller.js";
import { type Context, checkVaultWrite } from "../settings/run-context.js";
import type { Settings } from "../settings/settings.js";
import { AwfError } from "../spec/errors.js";
import type { Tool } from "../spec/tool.js";
import { plural } from "../spec/values.js";
import type { ToolScope } from "../tools/built-in/all.js";
import { noSuchTool } from "../tools/unknown-tool.js";
import type { Agents } from "./agents.js";
import type { Toolbox } from "./toolbox.js";
import type { Workflows } from "./workflows.js";

const MAX_GUEST_PATHS = 1000;

/** The workflows, agents and tools that a caller can name. */
export interface Catalog {
  settings: Settings;
  caller: Caller;
  workflows: Workflows;
  agents: Agents;
  toolbox: Toolbox;
}

/** The documents, vault and memory that tools may use. Those that the caller names override the settings. */
export function toolScopeFor({ settings, caller }: Catalog, context: Context): ToolScope {
  const located = (key: "docs" | "vault"): string[] => {
    const given = context[key] ?? [];
    if (caller.kind === "guest" && given.length > MAX_GUEST_PATHS)
      throw new AwfError(
        "refused",
        `This server takes at most ${plural(MAX_GUEST_PATHS, "path")} as ${key}. Name their folder.`,
      );
    return given.length > 0 ? given.map((folder) => resolveCallerPath(folder, caller)) : settings[key];
  };
  const vault = located("vault");
  const absent = vault.find((folder) => !statOf(folder)?.isDirectory());
  if (absent) throw new AwfError("bad_input", `There is no folder ${absent} to use as a vault.`);
  checkVaultWrite(context.vaultWrite, vault);
  return {
    docs: located("docs"),
    vault,
    vaultWrite: context.vaultWrite ?? settings.vaultWrite,
    namespace: context.namespace ?? settings.namespace,
  };
}

/** Loads one tool, for a call outside any run. */
export async function loadTool(catalog: Catalog, name: string, context: Context): Promise<Tool> {
  const tools = await catalog.toolbox.load(toolScopeFor(catalog, context), [name]);
  const tool = tools.get(name);
  if (tool) return tool;
  throw new AwfError("not_found", noSuchTool(name, [...tools.keys()]));
}
