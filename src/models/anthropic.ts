import { SystemMessage } from "@langchain/core/messages";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import { needs } from "../files/optional.js";
import { messageOf } from "../spec/errors.js";
import { isRecord } from "../spec/values.js";
import { innerError, type Remarks } from "./failures.js";
import { clientOptions } from "./http.js";
import { invoke, toLangChain, toolSpecs } from "./langchain.js";
import { type Connection, type Echo, idOf, type Model } from "./model.js";
import { effortOf } from "./openai-request.js";
import { quirkIn } from "./quirks.js";

const CACHED = { type: "ephemeral" } as const;

/** Anthropic's Messages API, with prompt caching. */
export async function anthropicModel(connection: Connection): Promise<Model> {
  const { ChatAnthropic } = await import("@langchain/anthropic").catch(needs("Anthropic"));
  const { model: name, apiKey = "none" } = connection;
  const model = {
    provider: "anthropic",
    name,
    url: connection.baseUrl.replace(/(\/v1(\/messages)?)?\/?$/, ""),
  };
  const shared = clientOptions();

  return {
    ...model,
    async reply({ messages, tools, mayCall }, sending) {
      const { lacks, outputLimit: maxTokens } = sending;
      const temperature = lacks.has("temperature") ? undefined : connection.temperature;
      const effort = effortOf(connection, lacks) as "high" | undefined;
      const progress = { hadBegun: false, wasSent: false };
      const fetch: typeof shared.fetch = async (...request) => {
        progress.wasSent = true;
        sending.tap?.("request", request[1]?.body);
        const response = await shared.fetch(...request);
        progress.hadBegun = response.ok;
        if (sending.tap)
          response
            .clone()
            .text()
            .then(
              (body) => sending.tap?.("reply", body),
              () => {},
            );
        return response;
      };
      const chat = new ChatAnthropic({
        model: name,
        apiKey,
        anthropicApiUrl: model.url,
        maxTokens,
        temperature,
        maxRetries: 0,
        verbose: false,
        outputConfig: effort && { effort },
        clientOptions: { ...shared, fetch, authToken: null },
      });
      // Every request of an agent starts with its instructions. The rest is worth caching only where turns will follow.
      const prompt = messages.map((message) =>
        message.role === "system"
          ? new SystemMessage({ content: [{ type: "text", text: message.content, cache_control: CACHED }] })
          : toLangChain(message),
      );
      const options = {
        ...(tools.length > 0 && { tools: toolSpecs(tools), tool_choice: mayCall ? undefined : "none" }),
        ...((tools.length > 0 || messages.length > 2) && { cache_control: CACHED }),
      };

      try {
        const call = (): ReturnType<typeof invoke> => invoke(chat, prompt, sending, options);
        const { reply, message, hasEnding } = await AsyncLocalStorageProviderSingleton.runWithConfig(
          {},
          call,
          true,
        );
        if (!hasEnding) throw new Error("its stream broke off");
        return {
          ...reply,
          echo: reply.toolCalls.length > 0 ? echoOf(message.content, idOf(model)) : undefined,
        };
      } catch (thrown) {
        const { status, error: body } = Object(thrown) as { status?: number; error?: { error?: unknown } };
        // The client refuses some settings itself, before it sends anything.
        const inner = progress.wasSent
          ? status === undefined && body?.error
          : { code: 400, message: messageOf(thrown) };
        const error = inner ? innerError(inner) : (Object(thrown) as Error & { status?: number });
        const quirk =
          error.status === 400
            ? quirkIn(error.message, {
                temperature,
                effort,
                xhigh: connection.effort === "xhigh" && effort !== "high",
              })
            : undefined;
        throw Object.assign(error, { hadBegun: progress.hadBegun, quirk } satisfies Remarks);
      }
    },
  };
}

/** Thinking must come back with the tool calls that it led to. */
function echoOf(content: unknown, from: string): Echo | undefined {
  const blocks = (Array.isArray(content) ? content : []).flatMap((block: unknown) => {
    const { type, thinking, signature, data } = isRecord(block) ? block : {};
    return type === "thinking" || type === "redacted_thinking" ? [{ type, thinking, signature, data }] : [];
  });
  return blocks.length > 0 ? { from, message: { content: blocks }, calls: [] } : undefined;
}
