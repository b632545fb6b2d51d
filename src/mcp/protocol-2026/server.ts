/** Serves the revision 2026-07-28, in which every request stands alone and the server sends none. */
import {
  type ListToolsResult,
  McpServer,
  ResourceNotFoundError,
  type Server,
  type ServerContext,
} from "@modelcontextprotocol/server";
import {
  CAPABILITIES,
  complete,
  instructionsFor,
  NO_VALIDATOR,
  loadResourceHandlers as resources,
  SERVER_INFO,
} from "../handlers.js";
import { getPrompt, PROMPTS } from "../prompts.js";
import { RPC_CODES, RpcError } from "../protocol.js";
import { toolDefinition } from "../tool.js";
import { answerRound } from "./call.js";
import { type Endpoint, RequestHost } from "./request-host.js";
import { tasksExtension } from "./tasks.js";

export function statelessServer(endpoint: Endpoint): Server {
  const { service } = endpoint;
  const tasks = tasksExtension(endpoint);
  // Only `McpServer` installs extensions. Given capabilities, it would also install handlers of its own.
  const { server } = new McpServer(SERVER_INFO, {
    instructions: instructionsFor(service.options),
    jsonSchemaValidator: NO_VALIDATOR,
    extensions: [tasks],
  });
  server.registerCapabilities(CAPABILITIES);
  const hostOf = (context: ServerContext): RequestHost => new RequestHost(endpoint, context);
  const tracked =
    <Args extends unknown[], T>(handler: (...args: Args) => Promise<T>) =>
    (...args: Args): Promise<T> =>
      service.track(() => handler(...args));

  server.setRequestHandler(
    "tools/list",
    tracked(async () => ({ tools: (await service.tools.tools()).map(toolDefinition) }) as ListToolsResult),
  );
  server.setRequestHandler(
    "tools/call",
    tracked(({ params }, context) => answerRound(endpoint, tasks, params, context)),
  );
  server.setRequestHandler(
    "resources/list",
    tracked(async (_, context) => ({
      resources: await (await resources()).listResources(await hostOf(context).api()),
    })),
  );
  server.setRequestHandler(
    "resources/templates/list",
    tracked(async () => ({ resourceTemplates: (await resources()).TEMPLATES })),
  );
  server.setRequestHandler(
    "resources/read",
    tracked(async ({ params: { uri } }, context) =>
      (await resources()).readResource(await hostOf(context).api(), uri).catch((error: unknown) => {
        throw error instanceof RpcError && error.code === RPC_CODES.noResource
          ? new ResourceNotFoundError(uri, error.message)
          : error;
      }),
    ),
  );
  server.setRequestHandler("prompts/list", () => ({ prompts: PROMPTS }));
  server.setRequestHandler("prompts/get", ({ params }) => getPrompt(params.name, params.arguments));
  server.setRequestHandler(
    "completion/complete",
    tracked(({ params }, context) => complete(hostOf(context), params)),
  );
  return server;
}
