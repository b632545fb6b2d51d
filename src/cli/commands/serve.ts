import { once } from "node:events";
import type { Command } from "commander";
import type { z } from "zod";
import { Api } from "../../api/api.js";
import { signatureOf } from "../../api/arguments.js";
import { Service } from "../../mcp/service.js";
import { TOOLSETS } from "../../mcp/tool.js";
import { AwfError, parse } from "../../spec/errors.js";
import { addFlags, flagOf } from "../flags.js";
import { interruption, outliveStrayErrors } from "../interruption.js";
import { note } from "../terminal/output.js";
import { addServerFlags, httpSchema, serviceSchema } from "./serve-flags.js";

export function addServe(program: Command): void {
  const command = program
    .command("serve")
    .description("Serve the workflows over MCP, and with --http as chat models and over A2A too");
  command.option("--http", "Serve HTTP, in place of stdio");
  addServerFlags(command);
  addFlags(command, signatureOf(httpSchema), "With --http:");
  command.action(serve);
}

async function serve({ http, ...flags }: Record<string, unknown>): Promise<void> {
  const { toolsets, ...options } = parse(serviceSchema, flags, "bad_input", "Bad flag");
  const stray = Object.keys(flags).find((name) => !http && name in httpSchema.shape);
  if (stray) throw new AwfError("bad_input", `${flagOf(stray)} needs --http.`);
  const web = parse(httpSchema, flags, "bad_input", "Bad flag");
  const settings = Object.entries(flags).filter(
    ([name]) => !(name in serviceSchema.shape || name in httpSchema.shape),
  );
  const service = new Service(Object.fromEntries(settings), {
    ...options,
    toolsets: toolsets.flatMap((name) => (name === "all" ? TOOLSETS : [name])),
  });

  outliveStrayErrors();
  if (http) await serveHttp(service, web, interruption());
  else await (await import("../../mcp/stdio.js")).serveStdio(service, interruption());
  // A tool may have left a timer or a socket open.
  process.exit();
}

async function serveHttp(
  service: Service,
  { port, path, idleSeconds, publish, ...names }: z.output<typeof httpSchema>,
  stop: AbortSignal,
): Promise<void> {
  const [
    { createApp, listen },
    { isLoopbackOnly },
    { HttpClients },
    { addServiceRoutes, PUBLIC_PATHS, A2A_PATHS },
  ] = await Promise.all([
    import("../../server/app.js"),
    import("../../server/guard.js"),
    import("../../mcp/http.js"),
    import("../../server/routes.js"),
  ]);
  const access = { ...names, token: service.settings.serverToken, publicPaths: PUBLIC_PATHS };
  const app = createApp(access);
  const guest = async (): Promise<Api> => (await service.api()).asGuest(service.grants);
  await addServiceRoutes(app, { guest, publish, stopping: stop });
  new HttpClients(service, { path, idleSeconds, isLocal: isLoopbackOnly(access) && !access.token }).addRoutes(
    app,
  );

  const { origin, close } = await listen(app, names.host, port);
  note(
    `awf serves MCP at ${origin}${path} and chat models at ${origin}/v1${publish.length > 0 ? `, with its A2A card at ${origin}${A2A_PATHS.card}` : ""}`,
  );
  await once(stop, "abort");
  await service.close();
  await service.answered();
  close();
}
