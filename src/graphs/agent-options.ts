/** Agent options of the built-in workflows. Text that a user writes in them is literal, never a template. */
import { z } from "zod";
import { escapeTemplate } from "../spec/data/template.js";
import { withVars } from "../spec/data/vars.js";
import type { AgentDefinition, Workflow } from "../spec/definition.js";
import { AwfError, choices } from "../spec/errors.js";
import { mapValues } from "../spec/objects.js";
import { agentSchema, nameSchema } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import { isTerminal } from "../spec/traverse.js";
import { asText, isRecord } from "../spec/values.js";

export const agentName = z.string().trim().min(1).max(100).meta({ format: "name" });

export const toolList = z.array(
  z
    .custom<string | AnyTool | Workflow>((tool) => typeof tool === "string" || isRecord(tool))
    .meta({ type: "string", format: "name" }),
);

const { model, effort } = agentSchema.shape;

export const agentObject = z.strictObject({
  name: agentName,
  description: z.string().optional(),
  system: z.string().optional(),
  tools: toolList.optional(),
  vars: z.record(z.string(), z.unknown()).optional(),
  model,
  effort,
});

/** An agent's name, or an object with a `name`. With `system` too, the object is the whole agent. */
export const agentOption = z.union([agentName, agentObject], "expected an agent's name, or { name, system }");

export type AgentOptions = z.output<typeof agentObject>;

function asAgentObject<T extends { name: string }>(given: string | T): T {
  return typeof given === "string" ? ({ name: given } as T) : given;
}

export function toAgent(given: string | AgentOptions): AgentDefinition {
  const { name, description, system, tools, vars = {}, model, effort } = asAgentObject(given);
  const texts = mapValues(vars, (value) => escapeTemplate(asText(value)));
  const agent = { name, description, tools, model, effort };
  if (system !== undefined) return { ...agent, system: withVars(system, texts) };
  return Object.keys(texts).length > 0 ? { ...agent, vars: texts } : agent;
}

type Placed<T> = T & { node: string };

/** Gives each agent a unique, valid node name that is close to its own name and is not in `taken`. */
export function withNodeNames<T extends { name: string }>(
  given: (string | T)[],
  taken: string[],
): Placed<T>[] {
  const used = new Set(taken);
  return given.map(asAgentObject<T>).map((agent) => {
    const base =
      agent.name
        .normalize("NFKD")
        .replace(/\s+/g, "_")
        .replace(/[^\w-]|^[^a-z]+/gi, "")
        .slice(0, 50) || "agent";
    let node = base;
    for (let count = 2; used.has(node) || isTerminal(node) || !nameSchema.safeParse(node).success; count++)
      node = `${base}_${count}`;
    used.add(node);
    return { ...agent, node };
  });
}

/** Throws for a duplicate or reserved name. Ignores case, because a model may write a name in any case. */
export function checkDistinctNames(agents: { name: string }[], reserved: string[] = []): void {
  const names = [...reserved, ...agents.map(({ name }) => name.toLowerCase())];
  const twice = names.find((name, index) => names.indexOf(name) < index);
  if (twice === undefined) return;
  const problem = reserved.includes(twice) ? "reserved" : "there twice";
  throw new AwfError("bad_input", `The name "${twice}" is ${problem}. Rename that agent.`);
}

export function findAgentByName<T extends { name: string }>(agents: T[], name: string, where: string): T {
  const agent = agents.find((known) => known.name.toLowerCase() === name.toLowerCase());
  if (agent) return agent;
  const names = agents.map((known) => known.name);
  const message = `${where} names "${name}", which is not among the agents. ${choices(names, name)}`;
  throw new AwfError("bad_input", message);
}
