import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Command } from "commander";
import { signatureOf } from "../../api/arguments.js";
import { workerSchema } from "../../runs/workers/options.js";
import { createApp, listen } from "../../server/app.js";
import { addHealthRoutes, HEALTH_PATHS } from "../../server/health.js";
import { parse } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";
import { withApi } from "../execute.js";
import { addFlags } from "../flags.js";
import { logUncaughtErrors, shutdownSignal } from "../signals.js";
import { note } from "../terminal/output.js";
import { httpSchema } from "./serve-flags.js";

const flagsSchema = workerSchema.extend({
  port: httpSchema.shape.port.unwrap().optional().describe("Serve /healthz and /readyz on this port"),
  host: httpSchema.shape.host.describe("The address for /healthz and /readyz"),
});

export function addWorker(program: Command): void {
  const command = program.command("worker").description("Execute detached runs and start scheduled jobs");
  addFlags(command, signatureOf(flagsSchema));
  command.action(async (flags) => {
    const { port, host, ...options } = parse(flagsSchema, flags, "bad_input", "Bad flag");
    const stop = shutdownSignal();
    logUncaughtErrors();
    await withApi({}, async (api) => {
      // The token is never revealed, because only the public health checks are served.
      const token = randomUUID();
      const app = createApp({ host, allowHost: [], allowOrigin: [], token, publicPaths: HEALTH_PATHS });
      addHealthRoutes(app, async () => api, stop);
      const listening = port === undefined ? undefined : await listen(app, host, port);
      const onNote = (message: string): void => note(`${new Date().toISOString()} ${message}`);
      await api.work({ ...options, onNote }).catch((error: unknown) => {
        listening?.close();
        throw error;
      });
      note(
        `The worker has started on ${await api.pingStore()}. It executes ${plural(options.concurrency, "run")} at once, with the provider "${api.settings.models.defaultModel.provider}".${listening ? ` Its health check is at ${listening.origin}/healthz` : ""}`,
      );
      if (!stop.aborted) await once(stop, "abort");
    });
    // A tool may have left a timer or a socket open.
    process.exit();
  });
}
