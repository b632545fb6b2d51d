import { z } from "zod";
import { toSpec } from "./check.js";
import type { FieldTypes, InputOf, Values, WorkflowDefinition } from "./definition.js";
import { storableFields } from "./fields.js";
import type { Spec } from "./schema.js";
import type { Tool } from "./tool.js";
import { isRecord } from "./values.js";

/** A checked workflow, ready for `compile` or `run`. */
export interface Workflow<Input = never, Output = unknown> {
  /** The workflow as JSON, which is what a run stores. */
  readonly spec: Spec;
  /** The tools that the definition held as code. The spec names them. */
  readonly tools: readonly Tool[];
  /** Carries the types, and is never set. */
  readonly types?: (input: Input) => Output;
}

/** Declares a workflow, and throws with all of its problems if it has any. */
export function defineWorkflow<
  const I extends FieldTypes = {},
  const S extends FieldTypes = {},
  const O extends keyof (Values<I> & Values<S>) = never,
  Name extends string = never,
  Budget extends string = never,
>(definition: WorkflowDefinition<I, S, O, Name, Budget>): Workflow<InputOf<I>, (Values<I> & Values<S>)[O]> {
  const tools: Tool[] = [];

  const nameOf = (tool: unknown, place: string): unknown => {
    const code =
      typeof tool === "function" ? asTool(tool as Tool["run"], `${definition.name}.${place}`) : tool;
    if (!isRecord(code) || typeof code.run !== "function") return tool;
    tools.push(code as unknown as Tool);
    return code.name;
  };

  const withoutCode = (work: unknown, place: string): unknown => {
    if (!isRecord(work)) return work;
    const data = Object.fromEntries(Object.entries(work).filter(([, value]) => value !== undefined));
    if (data.tool) data.tool = nameOf(data.tool, place);
    if (Array.isArray(data.tools)) data.tools = data.tools.map((tool) => nameOf(tool, place));
    if (data.each) data.each = withoutCode(data.each, place);
    if (data.returns) Object.assign(data, storableFields({ returns: data.returns }, "state"));
    return data;
  };

  const nodes = Object.entries(definition.nodes ?? {}).map(([name, node]) => [name, withoutCode(node, name)]);
  const spec = toSpec({
    ...definition,
    input: storableFields(definition.input, "input"),
    state: storableFields(definition.state, "state"),
    nodes: Object.fromEntries(nodes),
  });
  return { spec, tools };
}

function asTool(run: Tool["run"], name: string): Tool {
  return { name, description: "", input: z.looseObject({}), effect: "once", run };
}
