/** Connects the stateless server to HTTP and to stdio. */
import type { Readable, Writable } from "node:stream";
import {
  createMcpHandler,
  isLegacyRequest,
  type Server,
  type ServerNotifier,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { HttpContext } from "../../server/http.js";
import { reportBadMessage } from "../handlers.js";
import type { McpService } from "../service.js";
import type { Endpoint } from "./request-host.js";
import { Samples } from "./samples.js";
import { statelessServer } from "./server.js";
import { CallStates } from "./states.js";

type Notifier = Omit<ServerNotifier, "promptsChanged">;

/** Returns a handler, which gives `undefined` for a request of an earlier revision. */
export function statelessHttp(
  service: McpService,
  isLocal: boolean,
): (c: HttpContext, parsedBody: unknown) => Promise<Response | undefined> {
  const handler = createMcpHandler(() => statelessServer(endpoint), { legacy: "reject" });
  const endpoint: Endpoint = openEndpoint(service, isLocal, handler.notify, handler.close);
  return async ({ req: { raw }, env }, parsedBody) => {
    if (await isLegacyRequest(raw, parsedBody)) return undefined;
    // `authInfo` is how the SDK tells a handler who is calling.
    const authInfo = { token: "", scopes: [], clientId: env.incoming.socket.remoteAddress ?? "" };
    return handler.fetch(raw, { authInfo, parsedBody });
  };
}

export async function statelessStdio(service: McpService, input: Readable, output: Writable): Promise<void> {
  const notify = (method: string, params?: { uri: string }): void =>
    void server.notification({ method, params }).catch(() => {});
  const notifier: Notifier = {
    toolsChanged: () => notify("notifications/tools/list_changed"),
    resourcesChanged: () => notify("notifications/resources/list_changed"),
    resourceUpdated: (uri) => notify("notifications/resources/updated", { uri }),
  };
  const server: Server = statelessServer(openEndpoint(service, true, notifier, () => connection.close()));
  const transport = new StdioServerTransport(input, output);
  const connection = serveStdio(() => server, { legacy: "reject", transport, onerror: reportBadMessage });
}

function openEndpoint(
  service: McpService,
  isLocal: boolean,
  notifier: Notifier,
  close: () => Promise<void>,
): Endpoint {
  const notifyListChanged: Endpoint["notifyListChanged"] = (list) =>
    list === "tools" ? notifier.toolsChanged() : notifier.resourcesChanged();
  // The SDK keeps the subscriptions to itself, so every workflow's resource is named to it.
  const notifyUpdated = async (prefix: string): Promise<void> => {
    if (!prefix.endsWith("/")) return notifier.resourceUpdated(prefix);
    for (const { workflow } of await service.tools.tools())
      if (workflow) notifier.resourceUpdated(`${prefix}${workflow}`);
  };
  service.addAudience({ notifyListChanged, notifyUpdated: (prefix) => void notifyUpdated(prefix), close });
  return {
    service,
    isLocal,
    states: new CallStates(),
    samples: new Samples(),
    dismissed: new Map(),
    notifyListChanged,
  };
}
