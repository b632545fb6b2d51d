import type { Server } from "@modelcontextprotocol/sdk/server/index.js";
import type { ElicitRequestFormParams, ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import { answering, deciding } from "../runtime/answer.js";
import type { Person } from "../runtime/attend.js";
import { asText } from "../spec/values.js";
import { type Decision, describeCall } from "../spec/waiting.js";

const PATIENCE_MS = 600_000;

type Properties = ElicitRequestFormParams["requestedSchema"]["properties"];

/** The person behind an MCP client, reached through a form that its host shows and its model does not fill. */
export class HostUser {
  constructor(
    private readonly server: Server,
    private readonly signal: AbortSignal,
  ) {}

  /** Nothing where the client has no forms, or the person puts the form away. */
  async decide(call: { tool: string; args: unknown }): Promise<Decision | undefined> {
    const reply = await this.#ask(`awf wants to call: ${describeCall(call)}`, "approve", {
      approve: { type: "boolean", title: "Approve this call", default: false },
      reason: { type: "string", title: "If not, why" },
    });
    if (!reply || reply.action === "cancel") return undefined;
    return {
      approved: reply.action === "accept" && reply.content?.approve === true,
      reason: asText(reply.content?.reason) || undefined,
    };
  }

  readonly person: Person = async (waiting, refusal) => {
    if (waiting.kind === "approval") {
      const decision = await this.decide(waiting);
      return (
        decision && deciding(waiting.id, decision, `the user of ${this.server.getClientVersion()?.name}`)
      );
    }
    // A client that gives the same bad answer every time is not asked again.
    if (waiting.kind !== "question" || refusal) return undefined;
    const reply = await this.#ask(waiting.question, "answer", {
      answer: { type: "string", title: "Your answer" },
    });
    return reply?.action === "accept" ? answering(waiting.id, reply.content?.answer) : undefined;
  };

  async #ask(message: string, required: string, properties: Properties): Promise<ElicitResult | undefined> {
    if (!this.server.getClientCapabilities()?.elicitation?.form) return undefined;
    const requestedSchema = { type: "object" as const, properties, required: [required] };
    return this.server
      .elicitInput({ message, requestedSchema }, { signal: this.signal, timeout: PATIENCE_MS })
      .catch(() => undefined);
  }
}
