/** Commands and MCP tools take flat arguments. These functions list their fields, and restore the nested form. */

import type { z } from "zod";
import { withSchemaFileRead } from "../catalog/schema-file.js";
import type { PathScope } from "../files/text.js";
import type { CatalogEntry } from "../graphs/all.js";
import { capsSchema } from "../spec/caps.js";
import { type Fields, isRequired, toJsonSchema } from "../spec/data/fields.js";
import { inputsOf } from "../spec/data/input.js";
import type { Workflow } from "../spec/definition.js";
import { parse } from "../spec/errors.js";
import { splitBy } from "../spec/objects.js";

export interface Signature {
  fields: Fields;
  required: string[];
}

export type DescribedSignature = Signature & { description: string };

export function parseArguments<T>(schema: z.ZodType<T>, given: unknown): T {
  return parse(schema, given, "bad_input", "Bad arguments");
}

/** The fields of an operation's input, with `caps` flattened into one field for each cap. */
export function signatureOf(input: Parameters<typeof toJsonSchema>[0]): Signature {
  const { properties = {}, required = [] } = toJsonSchema(input);
  const { caps, ...fields } = properties as Fields;
  return { fields: { ...fields, ...(caps?.properties as Fields | undefined) }, required };
}

/** A workflow's inputs and options. */
export function workflowSignature({ options, build }: CatalogEntry): DescribedSignature {
  const { spec } = build({});
  const required = Object.entries(spec.input).flatMap(([field, type]) => (isRequired(type) ? [field] : []));
  const fields = { ...inputsOf(spec), ...signatureOf(options).fields };
  return { description: spec.description, fields, required };
}

/** Moves flat cap arguments, such as `maxUsd`, into a `caps` object. */
export function nestCaps(flat: object): object {
  const [caps, rest] = splitBy(flat, capsSchema.shape);
  return Object.keys(caps).length > 0 ? { ...rest, caps } : rest;
}

export type RunArguments = { workflow: Workflow; input: object | null };

/** Builds the input of the `run` operation. Without workflow inputs, `input` is null, which resumes the thread's latest run. */
export function runArguments(entry: CatalogEntry, flat: object, scope: PathScope): RunArguments {
  const [options, others] = splitBy(withSchemaFileRead(entry, flat, scope), entry.options.shape);
  const workflow = entry.build(options);
  const [input, rest] = splitBy(others, inputsOf(workflow.spec));
  return { ...nestCaps(rest), workflow, input: Object.keys(input).length > 0 ? input : null };
}
