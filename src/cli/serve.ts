import { once } from "node:events";
import type { Command } from "commander";
import type { z } from "zod";
import { Service } from "../mcp/service.js";
import { TOOLSETS } from "../mcp/tool.js";
import { signatureOf } from "../runtime/arguments.js";
import { AwfError, messageOf, parse } from "../spec/errors.js";
import { addFlags, flagOf } from "./flags.js";
import { interruption } from "./interruption.js";
import { addServerFlags, httpSchema, serviceSchema } from "./serve-flags.js";
import { note } from "./terminal.js";

export function addServe(program: Command): void {
  const command = program.command("serve").description("Serve the workflows and tools over MCP");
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

  // A slip in one user's tool must not end every client's runs.
  process.on("unhandledRejection", (error) => note(`awf: a promise was left to fail: ${messageOf(error)}`));
  process.on("uncaughtException", (error) => note(`awf: an error was not caught: ${messageOf(error)}`));
  if (http) await serveHttp(service, web, interruption());
  else await (await import("../mcp/stdio.js")).serveStdio(service, interruption());
  // A tool may have left a timer or a socket open.
  process.exit();
}

async function serveHttp(
  service: Service,
  { port, path, idleSeconds, ...names }: z.output<typeof httpSchema>,
  stop: AbortSignal,
): Promise<void> {
  const [{ listen }, { isPrivate }, { HttpClients }] = await Promise.all([
    import("../http/listen.js"),
    import("../http/guard.js"),
    import("../mcp/http.js"),
  ]);
  const door = { ...names, token: service.settings.serverToken };
  const { origin, close } = await listen(
    door,
    port,
    new HttpClients(service, { path, idleSeconds, isLocal: isPrivate(door) && !door.token }).handle,
  );
  note(`awf serves MCP at ${origin}${path}`);
  await once(stop, "abort");
  await service.close();
  await service.answered();
  close();
}
