import { toJsonSchema } from "@langchain/core/utils/json_schema";
import { z } from "zod";
import { AwfError, parse } from "../spec/errors.js";
import type { JsonSchema } from "../spec/fields.js";
import {
  type AnyTool,
  conductSchema,
  defineTool,
  type ForeignTool,
  isTool,
  type LangChainTool,
  type Tool,
} from "../spec/tool.js";

/** Either kind of tool as awf's own. */
export function toTool(given: AnyTool): Tool {
  if (!isTool(given))
    throw new AwfError("bad_workflow", "Expected a tool from defineTool, or one of LangChain's.");
  return "run" in given ? given : fromLangChain(given);
}

function fromLangChain(given: LangChainTool): ForeignTool {
  const { name, description, schema, metadata = {} } = given;
  const { $schema: _, ...parameters } = toJsonSchema(schema as never) as JsonSchema;
  const tool = defineTool({
    name,
    description,
    ...parse(conductSchema, metadata, "bad_workflow", `The metadata of the tool ${name} is not valid`),
    input: z.looseObject({}),
    run: (args, { signal, ...context }) => given.invoke(args as never, { signal, context } as never),
  });
  return { ...tool, parameters };
}
