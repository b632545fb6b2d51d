import { withRunTools } from "../../catalog/toolbox.js";
import type { Profile } from "../../models/profile.js";
import { filesText } from "../../nodes/agent/messages.js";
import type { Item } from "../../spec/data/items.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError } from "../../spec/errors.js";
import { isOwnCode, type OwnCode } from "../../spec/own-code.js";
import type { Spec, Work } from "../../spec/schema.js";
import type { AnyTool, Tool } from "../../spec/tool.js";
import { allWork, codeUses, modelChooserOf, toolNames } from "../../spec/traverse.js";
import type { Run, RunOptions, StartValues } from "../../store/runs/run.js";
import type { RunDeps } from "../dependencies.js";
import { withEvaluationTools } from "../evaluation/tools.js";

/** The tools and models that this process has for a run. */
export interface Resources {
  tools: ReadonlyMap<string, Tool>;
  /** The model of each agent, and of each code node that has one. */
  profiles: ReadonlyMap<Work, Profile>;
  /** The models that the run uses, each once. */
  used: Profile[];
  /** Their providers, such as `openai` or `offline+openai`. */
  provider: string;
}

export async function loadResources(
  { models, catalog, telemetry }: Pick<RunDeps, "models" | "catalog" | "telemetry">,
  { spec, input }: Pick<StartValues, "spec" | "input">,
  options: RunOptions,
  inline: readonly AnyTool[],
  signal?: AbortSignal,
  /** A dry run takes the models from the settings alone, and so makes no server load one. */
  isDryRun = false,
): Promise<Resources> {
  await telemetry.open();
  const profiles = new Map<Work, Profile>();
  for (const { work } of allWork(spec)) {
    const choice = modelChooserOf(work);
    if (choice) profiles.set(work, await models.profiles.for(choice, isDryRun ? "settings" : "load", signal));
  }
  // If an agent uses the default model, its server has loaded it by now.
  const usual = await models.profiles.for({ model: options.model }, isDryRun ? "settings" : "server", signal);
  const used = profiles.size > 0 ? [...new Set(profiles.values())] : [usual];
  const promptBytes = usual.promptBytes - Buffer.byteLength(filesText(filesOf({ spec, input })));
  const shared = await catalog.toolbox.load(options, toolNames(spec));
  const tools = withRunTools(shared, inline, { ...usual, promptBytes });
  return {
    tools: options.evaluation ? await withEvaluationTools(tools, options.evaluation) : tools,
    profiles,
    used,
    provider: [...new Set(used.map(({ model }) => model.provider))].sort().join("+"),
  };
}

/** Loads what a stored run needs. Returns an error with the code `missing` if this process lacks any of it. */
export async function reloadResources(
  deps: Pick<RunDeps, "models" | "catalog" | "telemetry" | "inlineTools">,
  { id, options, provider: wanted }: Run,
  values: StartValues,
  { workflow, signal, isDryRun }: { workflow?: Workflow; signal?: AbortSignal; isDryRun?: boolean } = {},
): Promise<(Resources & { inline: readonly AnyTool[] }) | AwfError> {
  try {
    const inline = await deps.inlineTools.find({ ...options, id }, values.spec, workflow);
    const resources = await loadResources(deps, values, options, inline, signal, isDryRun);
    const { tools, provider } = resources;
    const missing = toolNames(values.spec).flatMap((name) => {
      const origin = options.origins?.[name];
      const isSame = tools.has(name) && (!origin || origin === deps.catalog.toolbox.originOf(name));
      return isSame ? [] : [`the tool ${name}${origin ? ` of ${origin}` : ""}`];
    });
    for (const name of new Set(codeUses(values.spec).map((use) => use.name)))
      if (!isOwnCode(tools.get(name))) missing.push(`the code ${name}`);
    const hint = wanted.includes("host") ? "" : ": check AWF_BASE_URL";
    if (provider !== wanted && resources.profiles.size > 0)
      missing.push(`the provider ${wanted} (this process has ${provider}${hint})`);
    if (missing.length === 0) return { ...resources, inline };
    return new AwfError(
      "missing",
      `It needs ${missing.join(" and ")}. Resume it from a process that has what it needs.`,
    );
  } catch (error) {
    if (error instanceof AwfError && ["missing", "bad_setting"].includes(error.code))
      return new AwfError("missing", error.message);
    throw error;
  }
}

/** The refinements that this process has for a stored run. They are the only code that a replay cannot do without. */
export async function refinementCode(
  { inlineTools }: Pick<RunDeps, "inlineTools">,
  { id, options }: Run,
  spec: Spec,
): Promise<OwnCode[]> {
  const names = codeUses(spec).flatMap(({ name, at }) => (at.at(-1) === "code" ? [] : [name]));
  if (names.length === 0) return [];
  // The step that needs a missing one says so.
  const inline: readonly AnyTool[] = await inlineTools.find({ ...options, id }, spec).catch(() => []);
  return inline.filter(isOwnCode).filter(({ name }) => names.includes(name));
}

export function filesOf({ spec, input }: Pick<StartValues, "spec" | "input">): Item[] {
  return Object.entries(spec.input).flatMap(([name, { format }]) =>
    format === "files" ? ((input[name] ?? []) as Item[]) : [],
  );
}
