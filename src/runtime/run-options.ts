import { z } from "zod";
import { locate, type Place, statOf } from "../files/text.js";
import { checkDocuments } from "../memory/documents.js";
import { type Caps, capsSchema, mergeCaps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { layered, permissionsSchema } from "../spec/permissions.js";
import { EFFORTS, MAX_CONCURRENCY, type Spec } from "../spec/schema.js";
import type { RunOptions } from "../store/runs.js";
import type { Reach } from "../tools/built-in.js";
import { namespaceSchema } from "./setting-sources.js";
import type { Settings } from "./settings.js";

const path = z.string().min(1);
const paths = z.preprocess((given: string | string[]) => [given].flat(), z.array(path));

export const threadSchema = z
  .string()
  .min(1)
  .max(256)
  .describe("A name for a conversation. Its later runs see the earlier ones");

export const contextSchema = z
  .strictObject({
    caps: capsSchema,
    namespace: namespaceSchema,
    model: z.string().min(1).describe("A profile's or a model's name, for every agent"),
    effort: z.enum(EFFORTS).describe("How much the model reasons, for every agent"),
    data: z.json().describe("JSON for the run's tools"),
    docs: paths.describe("Folders or files for knowledge_search, in place of awf's manual"),
    vault: paths.describe("An Obsidian vault, for agents that have the vault tools"),
    vaultWrite: z.boolean().describe("Let them write to the vault"),
    permissions: permissionsSchema,
    concurrency: z.int().min(1).max(MAX_CONCURRENCY).describe("How many items run at once"),
    out: path.describe("A folder that gets each item's result as it finishes"),
    reuse: z.string().describe("An earlier run whose replies to the same requests are taken for free"),
  })
  .partial();

/** What a caller may set for one run, beside its input. */
export type RunContext = z.input<typeof contextSchema>;
export type Context = z.output<typeof contextSchema>;

export function toolReach(context: Context, settings: Settings, place: Place): Reach {
  const located = (key: "docs" | "vault"): string[] =>
    context[key]?.length ? context[key].map((folder) => locate(folder, place)) : settings[key];
  const vault = located("vault");
  const absent = vault.find((folder) => !statOf(folder)?.isDirectory());
  if (absent) throw new AwfError("bad_input", `There is no folder ${absent} to use as a vault.`);
  if (context.vaultWrite && vault.length === 0)
    throw new AwfError("bad_input", "There is no vault to write to. Name one with --vault.");
  return {
    docs: located("docs"),
    vault,
    vaultWrite: context.vaultWrite ?? settings.vaultWrite,
    namespace: context.namespace ?? settings.namespace,
  };
}

/** The user can raise the caps in the settings. Any other caller can only lower them. */
export function allowedCaps(caps: Caps = {}, settings: Settings, { roots }: Pick<Place, "roots">): Caps {
  const lowered = Object.entries(mergeCaps(caps)).map(([name, limit]) => [
    name,
    Math.min(limit, settings.caps[name as keyof Caps] ?? Infinity),
  ]);
  return roots ? Object.fromEntries(lowered) : caps;
}

/** Lays a caller's context over the settings, and refuses a bad path before anything is spent. */
export function runOptions(context: Context, spec: Spec, settings: Settings, place: Place): RunOptions {
  const { caps, data, concurrency, reuse, model } = context;
  const reach = toolReach(context, settings, place);
  checkDocuments(reach.docs);
  if (context.out !== undefined && !Object.values(spec.nodes).some(({ save }) => save)) {
    throw new AwfError(
      "bad_input",
      `The workflow ${spec.name} has no item results to write to a folder. Leave "out" unset.`,
    );
  }
  const out = context.out === undefined ? undefined : locate(context.out, place);
  return {
    ...reach,
    docs: [...reach.docs],
    vault: [...reach.vault],
    permissions: layered(...settings.permissions, context.permissions),
    toolModules: settings.tools.modules,
    caps: mergeCaps(settings.caps, caps),
    data,
    concurrency,
    out,
    reuse,
    model,
  };
}
