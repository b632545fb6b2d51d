import { z } from "zod";
import type { AnyZod, JsonSchema } from "../spec/data/fields.js";
import { AwfError } from "../spec/errors.js";
import { isRecord } from "../spec/values.js";
import { defineWorkflow } from "../spec/workflow.js";
import { agentName, toAgent, toolList } from "./agent-options.js";
import { builtInOptions, type GoalWorkflow, goal, type Named } from "./goal.js";

export const agentOptions = z.strictObject({
  agent: agentName.optional().describe("An agent's name"),
  system: z.string().optional().describe("The system prompt, instead of a named agent"),
  vars: z.record(z.string(), z.unknown()).optional().describe("Values for the {{var}} in the instructions"),
  tools: toolList.optional().describe("The tools that the agent may call. They replace its own list"),
  format: z.enum(["text", "json"]).optional().describe("With json, the output is a JSON object"),
  schema: z
    .custom<JsonSchema | AnyZod>(isRecord)
    .meta({ type: "object" })
    .optional()
    .describe("A JSON Schema that the output must fit"),
});

const message = z.strictObject({ role: z.enum(["user", "assistant"]), content: z.string() });

const ASSISTANT = "You are a careful assistant. Answer directly, and say so where you do not know.";
const FORMATS = { text: { type: "string" }, json: { type: "object" } } as const;

type Options = Named<z.input<typeof agentOptions>>;
type OutputOf<O> = O extends { schema: AnyZod<infer T> }
  ? T
  : O extends { system: string; schema?: undefined; format?: "text" }
    ? string
    : unknown;

/** One agent, with no routing. */
export function agent<O extends Options = Options>(
  options?: O,
): GoalWorkflow<{ messages?: readonly z.input<typeof message>[] }, OutputOf<O>> {
  const parsed = builtInOptions("agent", agentOptions, options ?? {});
  const { name, agent: chosen, format, schema, ...rest } = parsed;
  if (schema && format === "text")
    throw new AwfError("bad_input", 'A schema asks for JSON, so format cannot be "text".');
  const given =
    chosen === undefined
      ? { name: "assistant", ...rest, tools: rest.tools ?? ["vault_*"], system: rest.system ?? ASSISTANT }
      : { name: chosen, ...rest };

  return defineWorkflow({
    name,
    description:
      "Asks one agent, by name or with instructions given here. The output can be JSON that fits a schema.",
    input: {
      goal,
      messages: z.array(message).max(1000).optional().describe("Earlier messages, oldest first"),
    },
    state: { reply: {} },
    output: "reply",
    start: "agent",
    nodes: {
      agent: {
        agent: { ...toAgent(given), format: schema ?? (format && FORMATS[format]) },
        messages: "messages",
        prompt: "{{goal}}",
        writes: "reply",
        next: "done",
      },
    },
  }) as GoalWorkflow<unknown, never>;
}
