import { z } from "zod";
import { signatureOf } from "../../api/arguments.js";
import { contextSchema, threadSchema } from "../../settings/run-context.js";
import { type Fields, mapFields } from "../../spec/data/fields.js";
import { WAIT_SECONDS } from "../tool.js";

export const waitSchema = z.number().min(0).max(WAIT_SECONDS.most).optional();

const { docs, namespace, model, effort, concurrency, batch, caps } = contextSchema.shape;
const options = {
  thread: threadSchema,
  waitSeconds: waitSchema,
  docs,
  namespace,
  model,
  effort,
  concurrency,
  batch,
  caps,
};

/** Every workflow's tool repeats the options, so most are explained only once, in the server's instructions. */
const DESCRIPTIONS: Partial<Record<string, string>> = { docs: "Folders to search", timeout: "Seconds" };

/** What a host's model may set for a run. */
export const RUN_FIELDS: Fields = mapFields(signatureOf(z.object(options)).fields, (type, name) => ({
  ...type,
  description: DESCRIPTIONS[name],
}));

/** What it may also set for a run over a list. It cannot set `out`, since a server's folders are granted for reading. */
export const LIST_FIELDS: Fields = {
  sample: { type: "integer", description: "Try this many items, and project the cost of all" },
  reuse: { type: "string", description: '"last" or a run, whose replies are free' },
  sheet: { type: "string" },
  encoding: { type: "string" },
};
