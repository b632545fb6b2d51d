import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { asAwfError } from "../spec/errors.js";
import { messageWithTool } from "./remedy-tools.js";
/** The protocol's requests, for one client. */

import { Server, type ServerOptions } from "@modelcontextprotocol/sdk/server/index.js";
import type { RequestHandlerExtra } from "@modelcontextprotocol/sdk/shared/protocol.js";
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
import { choices, messageOf, nearest } from "../spec/errors.js";
import { clip, oneLine } from "../spec/values.js";
import { Host, type Link } from "./host.js";
import { getPrompt, PROMPTS } from "./prompts.js";

import type { Service } from "./service.js";
import { listing, textReply } from "./tool.js";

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

/** The SDK would build a validator for each client, only to check forms, whose answers awf checks itself. */
const jsonSchemaValidator: ServerOptions["jsonSchemaValidator"] = {
  getValidator: () => (data) => ({ valid: true, data: data as never, errorMessage: undefined }),
};

function instructionsFor({ waitSeconds }: Service["options"]): string {
  return `awf runs multi-agent workflows, each as a tool. A call answers within waitSeconds (${waitSeconds} by default). \
If its status is "running", the run goes on: call run_wait with its id, and do not start it again. Only run_cancel stops a run. \
Runs cost money, and workflow_plan gives the most that one can spend. maxCalls, maxTokens, maxUsd and timeout cap a run. \
Runs with the same thread share a conversation, and those with the same namespace share memory. \
model and effort choose the model of every agent, and concurrency is how many items run at once. \
Give files as paths, and not as their text. With no docs of the user's, a search reads awf's own manual. Where a tool takes an agent, give its name, or { name, system } to define one. \
Only a person can approve a call or answer a run's question.`;
}

/** Serves the protocol to one client over a transport. */
export async function serveClient(service: Service, transport: Transport, link: Link): Promise<Host> {
  const instructions = instructionsFor(service.options);
  const server = new Server(
    { name: "awf", version: VERSION },
    { capabilities, instructions, jsonSchemaValidator },
  );
  const host = new Host(server, link, { api: () => service.api(), grants: service.grants });
  const { held } = service;

  server.setRequestHandler(
    ListToolsRequestSchema,
    held(async () => ({ tools: (await service.tools.tools()).map(listing) })),
  );
  server.setRequestHandler(CallToolRequestSchema, (request, extra) => {
    const signal = link.untilDropped?.(extra) ?? extra.signal;
    const work = (): Promise<CallToolResult> => callTool(service, host, request, { ...extra, signal });
    return held(() => host.during(extra.requestId, signal, work))();
  });
  server.setRequestHandler(
    ListResourcesRequestSchema,
    held(async () => ({ resources: await (await resources()).listResources(await host.api()) })),
  );
  server.setRequestHandler(
    ListResourceTemplatesRequestSchema,
    held(async () => ({ resourceTemplates: (await resources()).TEMPLATES })),
  );
  server.setRequestHandler(
    ReadResourceRequestSchema,
    held(async ({ params }) => (await resources()).readResource(await host.api(), params.uri)),
  );
  for (const schema of [SubscribeRequestSchema, UnsubscribeRequestSchema]) {
    server.setRequestHandler(schema, ({ params }) => {
      host.subscribe(params.uri, schema === SubscribeRequestSchema);
      return {};
    });
  }
  server.setRequestHandler(ListPromptsRequestSchema, () => ({ prompts: PROMPTS }));
  server.setRequestHandler(GetPromptRequestSchema, ({ params }) => getPrompt(params.name, params.arguments));
  server.setRequestHandler(
    CompleteRequestSchema,
    held(async ({ params: { ref, argument } }) => {
      const template = ref.type === "ref/resource" ? ref.uri : argument.name === "run" && "awf://runs/{name}";
      const names = template ? await (await resources()).namesFor(await host.api(), template) : [];
      return {
        completion: {
          values: names.filter((name) => name.startsWith(argument.value)).slice(0, MAX_COMPLETIONS),
        },
      };
    }),
  );
  server.onerror = (error) =>
    console.error(`awf: a message was not understood: ${oneLine(error.message, 200)}`);
  await service.connect(host, transport);
  return host;
}

async function callTool(
  service: Service,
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
    sendNotification({
      method: "notifications/progress",
      params: { progressToken, progress: ++progress, message },
    }).catch(() => {});
  };
  const dueAt = (seconds = service.options.waitSeconds): number => calledAt + seconds * 1000;
  try {
    const args = readArguments(name, tool, given);
    return await tool.call(args, {
      api: await host.api(),
      host,
      onRunStopped: service.onRunStopped,
      signal,
      dueAt,
      report,
    });
  } catch (thrown) {
    const { code, cap, remedy } = asAwfError(thrown);
    const message = messageWithTool({ message: clip(messageOf(thrown), MAX_ERROR), code, remedy });
    const isOperators = cap !== undefined && cap in service.settings.caps;
    const remark = isOperators
      ? "\nThis server sets that cap for every run, so only its operator can mend this."
      : "";
    return { ...textReply(message + remark), isError: true };
  }
}
