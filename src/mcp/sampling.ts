import type { ModelConnection, ModelReply, ModelRequest } from "../models/model.js";
import type { HostModel } from "../models/profile-loader.js";
import { PROVIDERS } from "../models/providers/defaults.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { RPC_CODES, type SamplingRequest, type SamplingResponse } from "./protocol.js";

/** The gateway enforces its own deadline through the request's signal. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
/** The error code that the protocol specifies for a request that the user rejects. */
const USER_REFUSED = -1;
const REFUSALS: unknown[] = [USER_REFUSED, RPC_CODES.methodNotFound, RPC_CODES.invalidRequest];

/** Sends a sampling request to a client. */
export type Sample = (
  params: SamplingRequest,
  signal: AbortSignal,
  timeout: number,
) => Promise<SamplingResponse>;

/** The provider `host`, which uses the client's own model through MCP sampling. */
export function hostModel(sample: Sample): HostModel {
  return (connection) => ({
    provider: "host",
    name: connection.model,
    lacks: ["tools", "images", "effort"],
    async reply(request, { signal, outputLimit }): Promise<ModelReply> {
      const params = { ...paramsOf(connection, request), maxTokens: outputLimit };
      const { content, stopReason } = await sample(params, signal, NO_TIMEOUT_MS).catch((error: unknown) => {
        if (!REFUSALS.includes(Reflect.get(Object(error), "code"))) throw error;
        throw new AwfError(
          "endpoint",
          `The host refused the use of its model (${messageOf(error)}). Allow sampling there, or set AWF_BASE_URL.`,
        );
      });
      const text = content.text ?? "";
      return { text, toolCalls: [], cutOff: stopReason === "maxTokens" };
    },
  });
}

function paramsOf(
  { model, temperature }: ModelConnection,
  { messages }: ModelRequest,
): Omit<SamplingRequest, "maxTokens"> {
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
