import type { CallbackManagerForToolRun } from "@langchain/core/callbacks/manager";
import { DynamicStructuredTool, type ToolRunnableConfig } from "@langchain/core/tools";
import { type ExternalTool, parametersOf, type Tool } from "../../spec/tool.js";
import { asText } from "../../spec/values.js";
import { withAmbientConfig } from "../../tools/isolate.js";

/** A LangChain tool that looks like `tool` to a model, and leaves each call to `call`. */
export function gatedTool(
  tool: Tool | ExternalTool,
  call: (args: unknown) => Promise<unknown>,
): DynamicStructuredTool {
  const { name, description } = tool;
  const func = async (
    args: unknown,
    run?: CallbackManagerForToolRun,
    { tags, metadata, toolCall }: ToolRunnableConfig = {},
  ): Promise<unknown> => {
    const result = await withAmbientConfig({ callbacks: run?.getChild(), tags, metadata }, () => call(args));
    // In a message for a model, LangChain would mistake some lists for content blocks.
    return toolCall?.id ? asText(result) || "Done." : result;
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

/** A stop rejects every open call at once, which must not end the process if the code has yet to await some. */
export function withoutUnhandledRejection<T>(call: Promise<T>): Promise<T> {
  call.catch(() => {});
  return call;
}
