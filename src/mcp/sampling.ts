import {
  type CreateMessageRequestParams,
  type CreateMessageResult,
  ErrorCode,
  McpError,
} from "@modelcontextprotocol/sdk/types.js";
import type { ModelConnection, ModelReply, ModelRequest } from "../models/model.js";
import type { HostModel } from "../models/profile-loader.js";
import { PROVIDERS } from "../models/providers/defaults.js";
import { AwfError } from "../spec/errors.js";

/** The gateway enforces its own deadline through the request's signal. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
/** The error code that the protocol specifies for a request that the user rejects. */
const USER_REFUSED = -1;
const REFUSALS: number[] = [USER_REFUSED, ErrorCode.MethodNotFound, ErrorCode.InvalidRequest];

/** Sends a sampling request to a client. */
export type Sample = (
  params: Omit<CreateMessageRequestParams, "tools">,
  signal: AbortSignal,
  timeout: number,
) => Promise<CreateMessageResult>;

/** The provider `host`, which uses the client's own model through MCP sampling. */
export function hostModel(sample: Sample): HostModel {
  return (connection) => ({
    provider: "host",
    name: connection.model,
    lacks: ["tools", "images", "effort"],
    async reply(request, { signal, outputLimit }): Promise<ModelReply> {
      const params = { ...paramsOf(connection, request), maxTokens: outputLimit };
      const { content, stopReason } = await sample(params, signal, NO_TIMEOUT_MS).catch((error: unknown) => {
        if (!(error instanceof McpError) || !REFUSALS.includes(error.code)) throw error;
        throw new AwfError(
          "endpoint",
          `The host did not lend its model (${error.message}). Allow sampling there, or set AWF_BASE_URL.`,
        );
      });
      const text = content.type === "text" ? content.text : "";
      return { text, toolCalls: [], cutOff: stopReason === "maxTokens" };
    },
  });
}

function paramsOf(
  { model, temperature }: ModelConnection,
  { messages }: ModelRequest,
): Omit<CreateMessageRequestParams, "maxTokens" | "tools"> {
  const turns = messages.flatMap(({ role, content: text }) =>
    role === "user" || role === "assistant" ? [{ role, content: { type: "text" as const, text } }] : [],
  );
  return {
    systemPrompt: messages.find(({ role }) => role === "system")?.content,
    messages: turns,
    includeContext: "none",
    temperature,
    modelPreferences: model === PROVIDERS.host.model ? undefined : { hints: [{ name: model }] },
  };
}
