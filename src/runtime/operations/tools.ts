import { randomUUID } from "node:crypto";
import { z } from "zod";
import { AwfError, choices } from "../../spec/errors.js";
import { type JsonSchema, toJsonSchema } from "../../spec/fields.js";
import type { Tool } from "../../spec/tool.js";
import { runTool } from "../../tools/gate.js";
import { contextSchema, toolReach } from "../run-options.js";
import { limit, operation } from "./operation.js";

const { namespace, docs, data } = contextSchema.shape;

export interface ListedTool extends Pick<Tool, "name" | "description" | "effect"> {
  input: JsonSchema;
}

export const TOOL_OPERATIONS = {
  tools: operation({
    description: "List the tools that agents can be given",
    input: z.strictObject({}),
    args: [],
    async perform(engine): Promise<ListedTool[]> {
      const tools = [...engine.publicTools(engine.settings).values()];
      return tools.map(({ name, description, effect, input }) => ({
        name,
        description,
        effect,
        input: toJsonSchema(input),
      }));
    },
  }),

  callTool: operation({
    description: "Call one tool, outside any run",
    input: z.strictObject({
      tool: z.string().describe("A tool's name"),
      args: z.record(z.string(), z.json()).describe("Its arguments, as JSON"),
      namespace,
      docs,
      data,
    }),
    args: ["tool", "args"],
    async perform(
      engine,
      { tool: name, args, data, ...context },
      { roots, signal = new AbortController().signal },
    ) {
      const tools = engine.publicTools(
        toolReach(context, engine.settings, { cwd: engine.settings.cwd, roots }),
      );
      const tool = tools.get(name);
      if (!tool) throw new AwfError("not_found", `There is no tool "${name}". ${choices(tools.keys())}`);
      return runTool(tool, args, { signal, data, idempotencyKey: randomUUID() });
    },
  }),

  listMemory: operation({
    description: "List stored facts, the newest first",
    input: z.strictObject({ namespace, limit: limit(20) }),
    args: [],
    perform: ({ store, settings }, { namespace = settings.namespace, limit }) =>
      store.facts.list(namespace, limit),
  }),

  recallMemory: operation({
    description: "Find stored facts, the most relevant first",
    input: z.strictObject({
      query: z.string().describe("A question or keywords"),
      namespace,
      limit: limit(5),
    }),
    args: ["query"],
    perform: ({ store, settings }, { query, namespace = settings.namespace, limit }) =>
      store.facts.recall(namespace, query, limit),
  }),
};
