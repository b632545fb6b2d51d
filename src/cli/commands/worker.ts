import { randomUUID } from "node:crypto";
import { once } from "node:events";
import type { Command } from "commander";
import { signatureOf } from "../../api/arguments.js";
import { workerSchema } from "../../runs/workers/options.js";
import { parse } from "../../spec/errors.js";
import { plural } from "../../spec/values.js";
import { withEngine } from "../execute.js";
import { addFlags } from "../flags.js";
import { interruption, outliveStrayErrors } from "../interruption.js";
import { note } from "../terminal/output.js";
import { httpSchema } from "./serve-flags.js";

const flagsSchema = workerSchema.extend({
  port: httpSchema.shape.port.unwrap().optional().describe("Serve /healthz and /readyz on this port"),
  host: httpSchema.shape.host.describe("The address to serve them on"),
});

export function addWorker(program: Command): void {
  const command = program.command("worker").description("Work on detached runs, and fire the scheduled jobs");
  addFlags(command, signatureOf(flagsSchema));
  command.action(async (flags) => {
    const { port, host, ...options } = parse(flagsSchema, flags, "bad_input", "Bad flag");
    const stop = interruption();
    outliveStrayErrors();
    const [{ work }, { listen }, { health, HEALTH_PATHS }] = await Promise.all([
      import("../../runs/workers/worker.js"),
      import("../../server/listen.js"),
      import("../../server/health.js"),
    ]);
    await withEngine({}, async (engine) => {
      // Nobody has this token, since there is nothing behind it.
      const door = { host, allowHost: [], allowOrigin: [], token: randomUUID(), publicPaths: HEALTH_PATHS };
      const listening =
        port === undefined
          ? undefined
          : await listen(
              door,
              port,
              health(async () => engine, stop),
            );
      try {
        await work(engine, {
          ...options,
          onNote: (message) => note(`${new Date().toISOString()} ${message}`),
        });
      } catch (error) {
        listening?.close();
        throw error;
      }
      note(
        `awf works on ${engine.store.db.name}, ${plural(options.concurrency, "run")} at once, with the provider ${engine.settings.models.usual.provider}${listening ? `. Its health is at ${listening.origin}/healthz` : "."}`,
      );
      if (!stop.aborted) await once(stop, "abort");
    });
    // A tool may have left a timer or a socket open.
    process.exit();
  });
}
