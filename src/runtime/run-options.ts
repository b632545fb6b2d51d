import { z } from "zod";
import { locate, type Place } from "../files/text.js";
import { listDocuments } from "../memory/documents.js";
import { type Caps, capsSchema, mergeCaps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { EFFORTS, MAX_CONCURRENCY, type Spec } from "../spec/schema.js";
import type { RunOptions } from "../store/runs.js";
import type { Reach } from "../tools/built-in.js";
import { namespaceSchema } from "./setting-sources.js";
import type { Settings } from "./settings.js";

const path = z.string().min(1);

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
    docs: z
      .preprocess((paths: string | string[]) => [paths].flat(), z.array(path))
      .describe("Folders or files for knowledge_search, in place of awf's manual"),
    concurrency: z.int().min(1).max(MAX_CONCURRENCY).describe("How many items run at once"),
    out: path.describe("A folder that gets each item's result as it finishes"),
    reuse: z.string().describe("An earlier run whose replies to the same requests are taken for free"),
  })
  .partial();

/** What a caller may set for one run, beside its input. */
export type RunContext = z.input<typeof contextSchema>;
export type Context = z.output<typeof contextSchema>;

export function toolReach({ docs, namespace }: Context, settings: Settings, place: Place): Reach {
  const paths = docs?.length ? docs.map((folder) => locate(folder, place)) : settings.docs;
  listDocuments(paths);
  return { docs: paths, namespace: namespace ?? settings.namespace };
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
    caps: mergeCaps(settings.caps, caps),
    data,
    concurrency,
    out,
    reuse,
    model,
  };
}
