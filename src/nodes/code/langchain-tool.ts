import type { CallbackManagerForToolRun } from "@langchain/core/callbacks/manager";
import { ToolMessage } from "@langchain/core/messages";
import {
  DynamicStructuredTool,
  ToolInputParsingException,
  type ToolRunnableConfig,
} from "@langchain/core/tools";
import { Command } from "@langchain/langgraph";
import { AwfError } from "../../spec/errors.js";
import { type ExternalTool, parametersOf, type Tool, zodInputOf } from "../../spec/tool.js";
import { asText } from "../../spec/values.js";
import { withAmbientConfig } from "../../tools/isolate.js";
import { RICH_RESULT } from "../../tools/langchain.js";

/** A LangChain tool that looks like `tool` to a model, and leaves each call to `call`. */
export function gatedTool(
  tool: Tool | ExternalTool,
  call: (args: unknown, callerConfig: ToolRunnableConfig) => Promise<unknown>,
): DynamicStructuredTool {
  const { name, description } = tool;
  const func = async (
    args: unknown,
    run?: CallbackManagerForToolRun,
    config: ToolRunnableConfig = {},
  ): Promise<unknown> => {
    const { callbacks: _, runName: __, ...callerConfig } = config;
    const { tags, metadata, configurable, toolCall } = config;
    const message = (fields: object): ToolMessage =>
      new ToolMessage({ name, tool_call_id: toolCall?.id ?? "", content: "", ...fields });
    try {
      const ambient = { callbacks: run?.getChild(), tags, metadata, configurable };
      const result = await withAmbientConfig(ambient, () => call(args, callerConfig));
      const rich = Object(result)[RICH_RESULT];
      if (rich) return rich.command ? new Command(rich.command) : message(rich);
      // In a message for a model, LangChain would mistake some lists for content blocks.
      return toolCall?.id ? asText(result) || "Done." : result;
    } catch (error) {
      if (!(error instanceof AwfError)) throw error;
      // As an exception, a denial would fail an agent that has middleware, or be retried by it.
      if (error.code === "denied" && toolCall?.id)
        return message({ status: "error", content: `Error: ${error.message}` });
      // An agent knows this class, and lets its model correct the arguments.
      if (error.code === "tool" && toolCall?.id && !(await fitsInput(tool, args)))
        throw new ToolInputParsingException(error.message);
      throw error;
    }
  };
  const returnDirect = "returnDirect" in tool && tool.returnDirect;
  const shown = new DynamicStructuredTool({
    name,
    description,
    returnDirect,
    func,
    schema: parametersOf(tool) as never,
  });

  // The gate checks the arguments against the tool's own schema, so LangChain's check is given an open one.
  const unchecked = new DynamicStructuredTool({ name, description, func, schema: { type: "object" } });
  shown.invoke = ((input: never, config: never) =>
    withoutUnhandledRejection(unchecked.invoke(input ?? {}, config))) as typeof shown.invoke;
  return shown;
}

async function fitsInput(tool: Tool | ExternalTool, args: unknown): Promise<boolean> {
  const schema = ("zodSchema" in tool && tool.zodSchema) || zodInputOf(tool);
  return (await schema.safeParseAsync(args)).success;
}

/** A stop rejects every open call at once, which must not end the process if the code has yet to await some. */
export function withoutUnhandledRejection<T>(call: Promise<T>): Promise<T> {
  call.catch(() => {});
  return call;
}
