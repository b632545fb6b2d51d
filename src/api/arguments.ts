import type { Entry } from "../graphs/catalog.js";
import { capsSchema } from "../spec/caps.js";
import { type Fields, isRequired, toJsonSchema } from "../spec/data/fields.js";
import { inputsOf } from "../spec/data/input.js";
import type { Workflow } from "../spec/definition.js";
import { splitBy } from "../spec/objects.js";

/** Commands and MCP tools take flat arguments. These functions give them their fields, and fold them back. */
export interface Signature {
  fields: Fields;
  required: string[];
}

export type Described = Signature & { description: string };

/** An operation's input, with the caps in place of `caps`. */
export function signatureOf(input: Parameters<typeof toJsonSchema>[0]): Signature {
  const { properties = {}, required = [] } = toJsonSchema(input);
  const { caps, ...fields } = properties as Fields;
  return { fields: { ...fields, ...(caps?.properties as Fields | undefined) }, required };
}

/** A workflow's inputs and options. */
export function workflowSignature({ options, build }: Entry): Described {
  const { spec } = build({});
  const required = Object.entries(spec.input).flatMap(([field, type]) => (isRequired(type) ? [field] : []));
  return {
    description: spec.description,
    fields: { ...inputsOf(spec), ...signatureOf(options).fields },
    required,
  };
}

export function withCaps(flat: object): object {
  const [caps, rest] = splitBy(flat, capsSchema.shape);
  return Object.keys(caps).length > 0 ? { ...rest, caps } : rest;
}

/** The input of the `run` operation. With none of the workflow's inputs, it goes on with the thread's latest run. */
export function runArguments(entry: Entry, flat: object): { workflow: Workflow; input: object | null } {
  const [options, others] = splitBy(flat, entry.options.shape);
  const workflow = entry.build(options);
  const [input, rest] = splitBy(others, inputsOf(workflow.spec));
  return { ...withCaps(rest), workflow, input: Object.keys(input).length > 0 ? input : null };
}
