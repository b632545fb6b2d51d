/** Serves the revisions up to 2025-11-25, in which a client has a session and the server can send it requests. */
import type { Readable, Writable } from "node:stream";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import {
  CallToolRequestSchema,
  CompleteRequestSchema,
  GetPromptRequestSchema,
  ListPromptsRequestSchema,
  ListResourcesRequestSchema,
  ListResourceTemplatesRequestSchema,
  ListToolsRequestSchema,
  ReadResourceRequestSchema,
  SubscribeRequestSchema,
  UnsubscribeRequestSchema,
} from "@modelcontextprotocol/sdk/types.js";
import {
  CAPABILITIES,
  callTool,
  complete,
  instructionsFor,
  NO_VALIDATOR,
  reportBadMessage,
  loadResourceHandlers as resources,
  SERVER_INFO,
} from "../handlers.js";
import { getPrompt, PROMPTS } from "../prompts.js";
import type { McpService } from "../service.js";
import { toolDefinition } from "../tool.js";
import { type ClientConnection, Session } from "./session.js";

/** Serves the protocol to one client over a transport. */
export async function serveClient(
  service: McpService,
  transport: Transport,
  client: ClientConnection,
): Promise<void> {
  const instructions = instructionsFor(service.options);
  const server = new Server(SERVER_INFO, {
    capabilities: CAPABILITIES,
    instructions,
    jsonSchemaValidator: NO_VALIDATOR,
  });
  const host = new Session(server, client, service);
  const handle: Server["setRequestHandler"] = (schema, handler) =>
    server.setRequestHandler(schema, (request, extra) => service.track(async () => handler(request, extra)));

  handle(ListToolsRequestSchema, async () => ({ tools: (await service.tools.tools()).map(toolDefinition) }));
  handle(CallToolRequestSchema, ({ params }, extra) => {
    const signal = client.callSignal?.(extra) ?? extra.signal;
    const request = {
      host,
      signal,
      progressToken: params._meta?.progressToken,
      notify: extra.sendNotification,
    };
    return host.trackCall(extra.requestId, signal, () => callTool(service, params, request));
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
  handle(CompleteRequestSchema, ({ params }) => complete(host, params));
  server.onerror = reportBadMessage;

  const leave = service.addAudience(host);
  server.onclose = () => {
    host.disconnect();
    leave();
  };
  await server.connect(transport);
}

export function serveSessionOnStdio(service: McpService, input: Readable, output: Writable): Promise<void> {
  return serveClient(service, new StdioServerTransport(input, output), {
    isLocal: true,
    isListening: () => true,
  });
}
