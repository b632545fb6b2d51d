/** The person behind an MCP client, reached through a form that its host shows and its model does not fill. */
import type { ElicitRequestFormParams, ElicitResult } from "@modelcontextprotocol/sdk/types.js";
import type { Engine } from "../api/open.js";
import type { Caller } from "../operations/table.js";
import { answering, deciding, type Reply } from "../runs/answer.js";
import { attend } from "../runs/attend.js";
import { wait } from "../runs/wait.js";
import type { Result } from "../spec/run/result.js";
import { type Decision, describeCall, type Waiting } from "../spec/run/waiting.js";
import { asText } from "../spec/values.js";
import type { Host } from "./host.js";

const PATIENCE_MS = 600_000;
const CHECK_MS = 500;

type Properties = ElicitRequestFormParams["requestedSchema"]["properties"];

/** Takes a run on for as long as the host's user answers. A form is taken away once its request is settled elsewhere. */
export async function attendInHost(
  engine: Engine,
  host: Host,
  first: Result,
  observer: Caller,
): Promise<Result> {
  const { runs, inbox } = engine.store;
  const { run } = first;
  const isOpen = async ({ id }: Waiting): Promise<boolean> =>
    (await runs.get(run)).status !== "cancelled" && (await inbox.open(run)).some((open) => open.id === id);

  const person = async (waiting: Waiting, refusal?: string): Promise<Reply | undefined> => {
    // A client that gives the same bad answer every time is not asked again.
    if (refusal || !(await isOpen(waiting))) return undefined;
    const settled = new AbortController();
    const check = (): void =>
      void isOpen(waiting).then(
        (open) => open || settled.abort(),
        () => settled.abort(),
      );
    const timer = setInterval(check, CHECK_MS);
    return replyTo(host, waiting, settled.signal).finally(() => clearInterval(timer));
  };
  const result = await attend(engine, first, person, observer);
  return result.status === "waiting" ? wait(engine, run, {}) : result;
}

async function replyTo(host: Host, waiting: Waiting, signal: AbortSignal): Promise<Reply | undefined> {
  if (waiting.kind === "approval") {
    const decision = await decide(host, waiting, signal);
    return decision && deciding(waiting.id, decision, `the user of ${host.server.getClientVersion()?.name}`);
  }
  if (waiting.kind !== "question") return undefined;
  const reply = await form(host, signal, waiting.question, {
    answer: { type: "string", title: "Your answer" },
  });
  return reply?.action === "accept" ? answering(waiting.id, reply.content?.answer) : undefined;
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
