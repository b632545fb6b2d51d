import { Server, type ServerOptions } from "@modelcontextprotocol/sdk/server/index.js";
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  type CallToolRequest,
  CallToolRequestSchema,
  type CallToolResult,
  CompleteRequestSchema,
  ErrorCode,
  GetPromptRequestSchema,
  ListPromptsRequestSchema,
  ListResourcesRequestSchema,
  ListResourceTemplatesRequestSchema,
  ListToolsRequestSchema,
  McpError,
  ReadResourceRequestSchema,
  type ServerNotification,
  type ServerRequest,
  SubscribeRequestSchema,
  UnsubscribeRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import { readArguments } from "../api/read-arguments.js";
import { VERSION } from "../files/package.js";
import { asAwfError, choices, nearest } from "../spec/errors.js";
import { clip, oneLine } from "../spec/values.js";
import { type ClientConnection, Host } from "./host.js";
import { getPrompt, PROMPTS } from "./prompts.js";
import { messageWithTool } from "./remedy-tools.js";
import type { McpService } from "./service.js";
import { textReply, toolDefinition } from "./tool.js";

const MAX_COMPLETIONS = 100;
const MAX_ERROR = 8000;

const resources = (): Promise<typeof import("./resources.js")> => import("./resources.js");

const capabilities = {
  tools: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  prompts: {},
  completions: {},
  logging: {},
};

/** The SDK would build a validator for each client just to check form answers, which awf checks itself. */
const jsonSchemaValidator: ServerOptions["jsonSchemaValidator"] = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

function instructionsFor({ waitSeconds }: McpService["options"]): string {
  return `awf runs multi-agent workflows, each as a tool. A call answers within waitSeconds (${waitSeconds} by default). \
If its status is "running", the run goes on: call run_wait with its id, and do not start it again. Only run_cancel stops a run. \
Runs cost money, and workflow_plan gives the most that one can spend. maxCalls, maxTokens, maxUsd and timeout cap a run. \
Runs with the same thread share a conversation, and those with the same namespace share memory. \
model and effort choose the model of every agent, and concurrency is how many items run at once. \
batch halves the price, but a run then takes hours or days, so set it only if the user asks. \
Give files as paths, and not as their text. With no docs of the user's, a search reads awf's own manual. Where a tool takes an agent, give its name, or { name, system } to define one. \
Only a person can approve a call or answer a run's question.`;
}

/** Serves the protocol to one client over a transport. */
export async function serveClient(
  service: McpService,
  transport: Transport,
  client: ClientConnection,
): Promise<Host> {
  const options = { capabilities, instructions: instructionsFor(service.options), jsonSchemaValidator };
  const server = new Server({ name: "awf", version: VERSION }, options);
  const host = new Host(server, client, service);
  const handle: Server["setRequestHandler"] = (schema, handler) =>
    server.setRequestHandler(schema, (request, extra) => service.track(async () => handler(request, extra)));

  handle(ListToolsRequestSchema, async () => ({ tools: (await service.tools.tools()).map(toolDefinition) }));
  handle(CallToolRequestSchema, (request, extra) => {
    const signal = client.callSignal?.(extra) ?? extra.signal;
    const work = (): Promise<CallToolResult> => callTool(service, host, request, { ...extra, signal });
    return host.trackCall(extra.requestId, signal, work);
  });
  handle(ListResourcesRequestSchema, async () => ({
    resources: await (await resources()).listResources(await host.api()),
  }));
  handle(ListResourceTemplatesRequestSchema, async () => ({
    resourceTemplates: (await resources()).TEMPLATES,
  }));
  handle(ReadResourceRequestSchema, async ({ params }) =>
    (await resources()).readResource(await host.api(), params.uri),
  );
  for (const schema of [SubscribeRequestSchema, UnsubscribeRequestSchema]) {
    handle(schema, ({ params }) => {
      host.subscribe(params.uri, schema === SubscribeRequestSchema);
      return {};
    });
  }
  handle(ListPromptsRequestSchema, () => ({ prompts: PROMPTS }));
  handle(GetPromptRequestSchema, ({ params }) => getPrompt(params.name, params.arguments));
  handle(CompleteRequestSchema, async ({ params: { ref, argument } }) => {
    const template = ref.type === "ref/resource" ? ref.uri : argument.name === "run" && "awf://runs/{name}";
    const names = template ? await (await resources()).namesFor(await host.api(), template) : [];
    const values = names.filter((name) => name.startsWith(argument.value)).slice(0, MAX_COMPLETIONS);
    return { completion: { values } };
  });
  server.onerror = (error) =>
    console.error(`awf: a message was not understood: ${oneLine(error.message, 200)}`);
  await service.connect(host, transport);
  return host;
}

async function callTool(
  service: McpService,
  host: Host,
  { params: { name, arguments: given = {}, _meta } }: CallToolRequest,
  { signal, sendNotification }: RequestHandlerExtra<ServerRequest, ServerNotification>,
): Promise<CallToolResult> {
  const calledAt = performance.now();
  const tool = await service.tools.find(name);
  if (!tool) {
    const names = (await service.tools.tools()).map((known) => known.name);
    const advice = nearest(name, names)
      ? choices(names, name)
      : "workflow_list has every workflow, and why one cannot be used.";
    throw new McpError(ErrorCode.InvalidParams, `There is no tool "${name}". ${advice}`);
  }

  const progressToken = _meta?.progressToken;
  let progress = 0;
  const report = (message: string): void => {
    if (progressToken === undefined) return;
    const params = { progressToken, progress: ++progress, message };
    sendNotification({ method: "notifications/progress", params }).catch(() => {});
  };
  const dueAt = (seconds = service.options.waitSeconds): number => calledAt + seconds * 1000;
  try {
    const args = readArguments(name, tool, given);
    const api = await host.api();
    return await tool.call(args, { api, host, onRunStopped: service.onRunStopped, signal, dueAt, report });
  } catch (thrown) {
    const { message, code, cap, remedy } = asAwfError(thrown);
    let text = messageWithTool({ message: clip(message, MAX_ERROR), code, remedy });
    if (cap !== undefined && cap in service.settings.caps)
      text += "\nThis server sets that cap for every run, so only its operator can mend this.";
    return { ...textReply(text), isError: true };
  }
}
