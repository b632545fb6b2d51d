/** What awf answers to each request, in either revision of the protocol. */
import { readArguments } from "../api/read-arguments.js";
import { VERSION } from "../files/package.js";
import { asAwfError, choices, nearest } from "../spec/errors.js";
import { clip, oneLine } from "../spec/values.js";
import type { Host } from "./host.js";
import { RPC_CODES, RpcError, type ToolResult } from "./protocol.js";
import { messageWithTool } from "./remedy-tools.js";
import type { McpService } from "./service.js";
import { type Arguments, type Call, textReply } from "./tool.js";

const MAX_COMPLETIONS = 100;
const MAX_ERROR = 8000;

export const SERVER_INFO = { name: "awf", version: VERSION };

export const CAPABILITIES = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: {},
  completions: {},
  logging: {},
};

/** An SDK would build a validator for each client just to check form answers, which awf checks itself. */
export const NO_VALIDATOR = { getValidator: (): typeof acceptAll => acceptAll };

function acceptAll(data: unknown): { valid: true; data: never; errorMessage: undefined } {
  return { valid: true, data: data as never, errorMessage: undefined };
}

export const loadResourceHandlers = (): Promise<typeof import("./resources.js")> => import("./resources.js");

export function instructionsFor({ waitSeconds }: McpService["options"]): string {
  return `awf runs multi-agent workflows, each as a tool. A call answers within waitSeconds (${waitSeconds} by default). \
If its status is "running", the run continues: call run_wait with its id, and do not start it again. Only run_cancel stops a run. \
Runs cost money, and workflow_plan gives the most that one can spend. maxCalls, maxTokens, maxUsd and timeout cap a run. \
Runs with the same thread share a conversation, and those with the same namespace share memory. \
model and effort choose the model of every agent, and concurrency is how many items run at once. \
batch halves the price, but a run then takes hours or days, so set it only if the user asks. \
Give files as paths, and not as their text. With no docs of the user's, a search reads awf's own manual. Where a tool takes an agent, give its name, or { name, system } to define one. \
Only a person can approve a call or answer a run's question.`;
}

export function reportBadMessage(error: Error): void {
  console.error(`awf: a message was not understood: ${oneLine(error.message, 200)}`);
}

export async function complete(
  host: Host,
  { ref, argument }: { ref: { type: string; uri?: string }; argument: { name: string; value: string } },
): Promise<{ completion: { values: string[] } }> {
  const template = ref.uri ?? (argument.name === "run" && "awf://runs/{name}");
  const names = template ? await (await loadResourceHandlers()).namesFor(await host.api(), template) : [];
  return {
    completion: { values: names.filter((name) => name.startsWith(argument.value)).slice(0, MAX_COMPLETIONS) },
  };
}

/** What an adapter knows of one request. */
export interface RequestContext extends Pick<Call, "host" | "signal" | "onReply"> {
  progressToken?: string | number;
  notify: (notification: { method: "notifications/progress"; params: ProgressParams }) => Promise<void>;
  /** How long the call waits for a run if it does not say. By default, the server's `waitSeconds`. */
  waitSeconds?: number;
}

type ProgressParams = { progressToken: string | number; progress: number; message: string };

export async function callTool(
  service: McpService,
  { name, arguments: given = {} }: { name: string; arguments?: Arguments },
  request: RequestContext,
): Promise<ToolResult> {
  const calledAt = performance.now();
  const tool = await service.tools.find(name);
  if (tool)
    return answerCall(
      service,
      request,
      (call) => tool.call(readArguments(name, tool, given), call),
      calledAt,
    );

  const names = (await service.tools.tools()).map((known) => known.name);
  const advice = nearest(name, names)
    ? choices(names, name)
    : "workflow_list has every workflow, and why one cannot be used.";
  throw new RpcError(RPC_CODES.invalidParams, `There is no tool "${name}". ${advice}`);
}

/** Does the work of a call, and turns whatever it throws into a result that tells a model what to do. */
export async function answerCall(
  service: McpService,
  { host, signal, onReply, progressToken, notify, waitSeconds = service.options.waitSeconds }: RequestContext,
  work: (call: Call) => Promise<ToolResult>,
  calledAt = performance.now(),
): Promise<ToolResult> {
  let progress = 0;
  const report = (message: string): void => {
    if (progressToken === undefined) return;
    notify({
      method: "notifications/progress",
      params: { progressToken, progress: ++progress, message },
    }).catch(() => {});
  };
  const dueAt = (seconds = waitSeconds): number => calledAt + seconds * 1000;
  try {
    const api = await host.api();
    return await work({ api, host, onRunStopped: service.onRunStopped, onReply, signal, dueAt, report });
  } catch (thrown) {
    const { message, code, cap, remedy } = asAwfError(thrown);
    let text = messageWithTool({ message: clip(message, MAX_ERROR), code, remedy });
    if (cap !== undefined && cap in service.settings.caps)
      text += "\nThis server sets that cap for every run, so only its operator can change it.";
    return { ...textReply(text), isError: true };
  }
}
