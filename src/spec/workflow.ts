import { z } from "zod";
import { toSpec } from "./check/check.js";
import { storableFields } from "./data/fields.js";
import { valueTypeOf } from "./data/map-results.js";
import { WHOLE_INPUT } from "./data/refinements.js";
import type { FieldTypes, InputOf, Values, WithFiles, Workflow, WorkflowDefinition } from "./definition.js";
import { AwfError } from "./errors.js";
import { mapValues } from "./objects.js";
import { ownCode } from "./own-code.js";
import { type AnyTool, codeOf, isTool, type Tool } from "./tool.js";
import { isRecord } from "./values.js";

/** Declares a workflow, and throws with all of its problems if it has any. */
export function defineWorkflow<
  const I extends FieldTypes = {},
  const S extends FieldTypes = {},
  const O extends keyof (Values<I> & Values<S>) = never,
  Name extends string = string,
  Budget extends string = never,
>(
  definition: WorkflowDefinition<I, S, O, Name, Budget>,
): Workflow<WithFiles<InputOf<I>>, (Values<I> & Values<S>)[O]> {
  const tools = new Map<string, AnyTool>();
  const register = (tool: AnyTool): string => {
    if (codeOf(tools.get(tool.name) ?? tool) !== codeOf(tool)) {
      const message = `The workflow "${definition.name}" has two tools named "${tool.name}". Rename one.`;
      throw new AwfError("bad_workflow", message);
    }
    tools.set(tool.name, tool);
    return tool.name;
  };

  const nameOf = (tool: unknown, place: string): unknown => {
    const code =
      typeof tool === "function" ? asTool(tool as Tool["run"], `${definition.name}.${place}`) : tool;
    return isTool(code) ? register(code) : tool;
  };

  const registerRefined = (schema: z.ZodType, place: string): string =>
    register(ownCode(`${definition.name}.${place}:refinements`, schema));
  const refinements: Record<string, string> = {};
  const keepRefined = (schema: z.ZodType, field = WHOLE_INPUT): void => {
    refinements[field] = registerRefined(schema, field);
  };

  const { state } = definition;
  const stateTypes: Record<string, unknown> = Object(
    isRecord(state) && "_zod" in state ? state.shape : state,
  );

  // Replaces code with its name, zod schemas with JSON Schemas, and child workflows with their specs.
  const withoutCode = (work: unknown, place: string): unknown => {
    if (!isRecord(work)) return work;
    const data = separateWorkflowTools(work);
    if (data.tool) data.tool = nameOf(data.tool, place);
    if (typeof data.code === "function")
      data.code = register(ownCode(`${definition.name}.${place}`, data.code));
    if (Array.isArray(data.tools)) data.tools = data.tools.map((tool) => nameOf(tool, place));
    if (isRecord(data.each) && typeof data.writes === "string")
      data.each = { returns: valueTypeOf(stateTypes[data.writes]), ...data.each };
    for (const key of ["agent", "each"]) data[key] = withoutCode(data[key], place);
    const keepReturns = (schema: z.ZodType): void => {
      data.refinement = registerRefined(schema, `${place}.returns`);
    };
    Object.assign(data, storableFields({ returns: data.returns }, place, keepReturns));
    Object.assign(data, storableFields({ format: data.format }, place));
    for (const key of ["parallel", "workflows"])
      if (isRecord(data[key])) data[key] = eachWithoutCode(data[key], `${place}.`);
    if (isWorkflow(data.call)) {
      data.call.tools.forEach(register);
      data.call = data.call.spec;
    }
    return data;
  };

  const eachWithoutCode = (works: object, prefix: string): object =>
    mapValues(works, (work, name) => withoutCode(work, `${prefix}${name}`));

  const spec = toSpec({
    ...definition,
    input: storableFields(definition.input, "input", keepRefined),
    state: storableFields(definition.state, "state", keepRefined),
    ...(Object.keys(refinements).length > 0 && { refinements }),
    nodes: eachWithoutCode(definition.nodes ?? {}, ""),
  });
  return { spec, tools: [...tools.values()] };
}

export function isWorkflow(value: unknown): value is Workflow {
  return isRecord(value) && isRecord(value.spec) && Array.isArray(value.tools);
}

function asTool(run: Tool["run"], name: string): Tool {
  return { name, description: "", input: z.looseObject({}), effect: "once", run };
}

/** Moves the workflows among an agent's tools to `workflows`. */
function separateWorkflowTools(work: Record<string, unknown>): Record<string, unknown> {
  const { tools, agent } = work;
  const given = tools ?? (isRecord(agent) && agent.tools);
  if (!agent || !Array.isArray(given) || !given.some(isWorkflow)) return { ...work };
  const calls = Object.fromEntries(given.filter(isWorkflow).map((call) => [call.spec.name, { call }]));
  return {
    ...work,
    agent: isRecord(agent) ? { ...agent, tools: undefined } : agent,
    tools: given.filter((tool) => !isWorkflow(tool)),
    workflows: { ...calls, ...(work.workflows as object) },
  };
}
