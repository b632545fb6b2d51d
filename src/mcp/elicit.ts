/** The person behind an MCP client, reached through a form that its host shows and its model does not fill. */
import type { ElicitRequestFormParams, ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import type { AskUser } from "../runs/observer.js";
import { type Decision, describeCall } from "../spec/run/waiting.js";
import { asText } from "../spec/values.js";
import type { Host } from "./host.js";

const PATIENCE_MS = 600_000;

type Properties = ElicitRequestFormParams["requestedSchema"]["properties"];

export function askInHost(host: Host): AskUser {
  return async (waiting, { refusal, signal }) => {
    const { id } = waiting;
    // A client that gives the same bad answer every time is not asked again.
    if (refusal) return undefined;
    if (waiting.kind === "approval") {
      const value = await decide(host, waiting, signal);
      return (
        value && { id, kind: "approval", value, by: `the user of ${host.server.getClientVersion()?.name}` }
      );
    }
    if (waiting.kind !== "question") return undefined;
    const reply = await form(host, signal, waiting.question, {
      answer: { type: "string", title: "Your answer" },
    });
    return reply?.action === "accept" ? { id, kind: "question", value: reply.content?.answer } : undefined;
  };
}

/** Nothing where the client has no forms, or the person puts the form away. */
export async function decide(
  host: Host,
  call: { tool: string; args: unknown },
  signal: AbortSignal,
): Promise<Decision | undefined> {
  const reply = await form(host, signal, `awf wants to call: ${describeCall(call)}`, {
    approve: { type: "boolean", title: "Approve this call", default: false },
    reason: { type: "string", title: "If not, why" },
  });
  if (!reply || reply.action === "cancel") return undefined;
  return {
    approved: reply.action === "accept" && reply.content?.approve === true,
    reason: asText(reply.content?.reason) || undefined,
  };
}

/** Its first field is required. */
async function form(
  host: Host,
  signal: AbortSignal,
  message: string,
  properties: Properties,
): Promise<ElicitResult | undefined> {
  if (!host.hasForms) return undefined;
  const requestedSchema = {
    type: "object" as const,
    properties,
    required: Object.keys(properties).slice(0, 1),
  };
  return host
    .ask(signal, PATIENCE_MS, (options) => host.server.elicitInput({ message, requestedSchema }, options))
    .catch(() => undefined);
}
