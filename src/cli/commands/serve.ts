import { once } from "node:events";
import type { Command } from "commander";
import type { z } from "zod";
import type { Api } from "../../api/api.js";
import { signatureOf } from "../../api/arguments.js";
import { McpService } from "../../mcp/service.js";
import { TOOLSETS } from "../../mcp/tool.js";
import { AwfError, parse } from "../../spec/errors.js";
import { splitBy } from "../../spec/objects.js";
import { addFlags, flagOf } from "../flags.js";
import { logUncaughtErrors, shutdownSignal } from "../signals.js";
import { note } from "../terminal/output.js";
import { addServerFlags, httpSchema, serviceSchema } from "./serve-flags.js";

type HttpFlags = z.output<typeof httpSchema>;

export function addServe(program: Command): void {
  const command = program
    .command("serve")
    .description(
      "Serve the workflows as MCP tools. With --http, also serve them as chat models and over A2A",
    );
  command.option("--http", "Serve over HTTP instead of stdio");
  addServerFlags(command);
  addFlags(command, signatureOf(httpSchema), "With --http:");
  command.action(serve);
}

async function serve({ http, ...flags }: Record<string, unknown>): Promise<void> {
  const { toolsets, ...options } = parse(serviceSchema, flags, "bad_input", "Bad flag");
  const stray = Object.keys(flags).find((name) => !http && name in httpSchema.shape);
  if (stray) throw new AwfError("bad_input", `${flagOf(stray)} needs --http.`);
  const web = parse(httpSchema, flags, "bad_input", "Bad flag");
  const [, settings] = splitBy(flags, { ...serviceSchema.shape, ...httpSchema.shape });
  const service = new McpService(settings, {
    ...options,
    toolsets: toolsets.flatMap((name) => (name === "all" ? TOOLSETS : [name])),
  });

  const { account } = service.settings;
  if (account !== undefined) await (await service.api()).perform("showAccount", { name: account });

  logUncaughtErrors();
  if (http) await serveHttp(service, web, shutdownSignal());
  else await (await import("../../mcp/stdio.js")).serveStdio(service, shutdownSignal());
  // A tool may have left a timer or a socket open.
  process.exit();
}

async function serveHttp(service: McpService, options: HttpFlags, stop: AbortSignal): Promise<void> {
  const { createApp, listen } = await import("../../server/app.js");
  const { isLoopbackOnly } = await import("../../server/guard.js");
  const { addMcpRoutes } = await import("../../mcp/http.js");
  const { addServiceRoutes, PUBLIC_PATHS, A2A_PATHS } = await import("../../server/routes.js");

  const { port, path, idleSeconds, publish, ...hosts } = options;
  const access = { ...hosts, token: service.settings.serverToken, publicPaths: PUBLIC_PATHS };
  const app = createApp(access);
  const guest = (): Promise<Api> => service.guestApi([]);
  await addServiceRoutes(app, { guest, publish, stopping: stop });
  const isLocal = isLoopbackOnly(access) && !access.token;
  addMcpRoutes(app, service, { path, idleSeconds, isLocal });

  const { origin, close } = await listen(app, hosts.host, port);
  const card = publish.length > 0 ? `, with its A2A card at ${origin}${A2A_PATHS.card}` : "";
  note(`awf serves MCP at ${origin}${path} and chat models at ${origin}/v1${card}`);
  if (!stop.aborted) await once(stop, "abort");
  await service.close();
  await service.answered();
  close();
}
