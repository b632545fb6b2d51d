/** Asks the user of an MCP client through a form, which the host shows and its model cannot fill in. */
import type { ElicitRequestFormParams, ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import type { AskUser } from "../runs/observer.js";
import { type Decision, describeCall } from "../spec/run/waiting.js";
import { asText } from "../spec/values.js";
import type { Host } from "./host.js";

const FORM_TIMEOUT_MS = 600_000;

type Properties = ElicitRequestFormParams["requestedSchema"]["properties"];

export function askInHost(host: Host): AskUser {
  return async (waiting, { refusal, signal }) => {
    const { id } = waiting;
    // A client that gives the same bad answer every time is not asked again.
    if (refusal) return undefined;
    if (waiting.kind === "approval") {
      const value = await askApproval(host, waiting, signal);
      const by = `the user of ${host.server.getClientVersion()?.name}`;
      return value && { id, kind: "approval", value, by };
    }
    if (waiting.kind !== "question") return undefined;
    const reply = await showForm(host, signal, waiting.question, {
      answer: { type: "string", title: "Your answer" },
    });
    return reply?.action === "accept" ? { id, kind: "question", value: reply.content?.answer } : undefined;
  };
}

/** Returns `undefined` if the client has no forms, or the user dismisses the form. */
export async function askApproval(
  host: Host,
  call: { tool: string; args: unknown },
  signal: AbortSignal,
): Promise<Decision | undefined> {
  const reply = await showForm(host, signal, `awf wants to call: ${describeCall(call)}`, {
    approve: { type: "boolean", title: "Approve this call", default: false },
    reason: { type: "string", title: "If not, why" },
  });
  if (!reply || reply.action === "cancel") return undefined;
  return {
    approved: reply.action === "accept" && reply.content?.approve === true,
    reason: asText(reply.content?.reason) || undefined,
  };
}

/** The first of the properties is the form's only required field. */
async function showForm(
  host: Host,
  signal: AbortSignal,
  message: string,
  properties: Properties,
): Promise<ElicitResult | undefined> {
  if (!host.hasForms) return undefined;
  const required = Object.keys(properties).slice(0, 1);
  const form = { message, requestedSchema: { type: "object" as const, properties, required } };
  return host
    .request(signal, FORM_TIMEOUT_MS, (options) => host.server.elicitInput(form, options))
    .catch(() => undefined);
}
