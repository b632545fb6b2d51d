import { toJsonSchema, Validator } from "@langchain/core/utils/json_schema";
import { z } from "zod";
import type { JsonSchema } from "../spec/data/fields.js";
import { patternsIn } from "../spec/data/patterns.js";
import { AwfError, misspeltKeyAmong, parse } from "../spec/errors.js";
import {
  type AnyTool,
  defineTool,
  type ExternalTool,
  isTool,
  type LangChainTool,
  type Tool,
  type ToolContext,
  toolBehaviorSchema,
} from "../spec/tool.js";
import { asText, isRecord, type Scope } from "../spec/values.js";
import { originOf } from "./origin.js";
import { withPatternTimeLimit } from "./pattern-limit.js";

/** The key under which the journal keeps a result that only a LangGraph graph can use: a `Command`, or one with an artifact. */
export const RICH_RESULT = "$langchain";

/** Returns an awf tool unchanged, and wraps a LangChain tool. */
export function toTool(given: AnyTool): Tool {
  if (!isTool(given))
    throw new AwfError("bad_workflow", "Expected a tool from defineTool, or one of LangChain's.");
  return "run" in given ? given : fromLangChain(given);
}

function fromLangChain(given: LangChainTool): ExternalTool {
  const { name, description, schema, metadata = {} } = given;
  const { $schema: _, ...parameters } = toJsonSchema(schema as never) as JsonSchema;
  const typo = misspeltKeyAmong(metadata, Object.keys(toolBehaviorSchema.shape));
  if (typo) throw new AwfError("bad_workflow", `In the metadata of the tool ${name}, ${typo}`);
  const zodSchema = isRecord(schema) && "safeParseAsync" in schema ? (schema as never) : undefined;
  const tool = defineTool({
    name,
    description,
    ...parse(toolBehaviorSchema, metadata, "bad_workflow", `The metadata of the tool ${name} is not valid`),
    input: z.looseObject({}),
    async run(args, { signal, ...context }) {
      // LangChain's own check of the arguments cannot be stopped, so first make sure that it would end.
      if (!zodSchema && patternsIn(parameters).length > 0)
        withPatternTimeLimit(parameters, () =>
          new Validator(structuredClone(parameters) as never).validate(args),
        );
      const { callerConfig: caller } = originOf(context as ToolContext);
      const input = caller?.toolCall ? { ...caller.toolCall, type: "tool_call", args } : args;
      const config = { ...caller, signal, context: { ...context, ...caller?.context } };
      const result = await given.invoke(input as never, config as never);
      const { type, status, content, artifact, lg_name, update, goto, graph } = Object(result) as Scope;
      if (caller && lg_name === "Command") return { [RICH_RESULT]: { command: { update, goto, graph } } };
      if (type !== "tool" || content === undefined) return result;
      if (status === "error") throw new Error(asText(content));
      return caller && artifact !== undefined ? { [RICH_RESULT]: { content, artifact } } : content;
    },
  });
  return { ...tool, parameters, zodSchema, returnDirect: Reflect.get(given, "returnDirect") === true };
}
