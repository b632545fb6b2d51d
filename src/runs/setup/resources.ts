import type { Engine } from "../../api/open.js";
import { forRun } from "../../catalog/toolbox.js";
import type { Profile } from "../../models/profile.js";
import { filesText } from "../../nodes/agent/messages.js";
import type { Item } from "../../spec/data/items.js";
import { allWork, toolNames } from "../../spec/parts.js";
import type { Work } from "../../spec/schema.js";
import type { AnyTool, Tool } from "../../spec/tool.js";
import type { Outset, RunOptions } from "../../store/runs/run.js";

/** The tools and models that this process has for a run. */
export interface Equipment {
  tools: ReadonlyMap<string, Tool>;
  /** The model of each agent. */
  profiles: ReadonlyMap<Work, Profile>;
  /** The models that it uses, each once. */
  used: Profile[];
  /** Their providers, such as `openai` or `offline+openai`. */
  provider: string;
}

type Started = Pick<Outset, "spec" | "input">;

export async function equip(
  engine: Engine,
  started: Started,
  options: RunOptions,
  own: readonly AnyTool[],
  signal?: AbortSignal,
): Promise<Equipment> {
  await engine.telemetry.open();
  const profiles = new Map<Work, Profile>();
  for (const { work } of allWork(started.spec))
    if (work.agent) profiles.set(work, await engine.profiles.for(work.agent, "load", signal));
  // If an agent uses the default model, its server has loaded it by now.
  const usual = await engine.profiles.for({ model: options.model }, "server", signal);
  const used = profiles.size > 0 ? [...new Set(profiles.values())] : [usual];
  const room = usual.room - Buffer.byteLength(filesText(filesOf(started)));
  return {
    tools: forRun(await engine.toolbox.load(options, toolNames(started.spec)), own, { ...usual, room }),
    profiles,
    used,
    provider: [...new Set(used.map(({ model }) => model.provider))].sort().join("+"),
  };
}

export function filesOf({ spec, input }: Started): Item[] {
  return Object.entries(spec.input).flatMap(([name, { format }]) =>
    format === "files" ? ((input[name] ?? []) as Item[]) : [],
  );
}
