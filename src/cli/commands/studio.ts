import { once } from "node:events";
import type { Command } from "commander";
import { z } from "zod";
import { signatureOf } from "../../api/arguments.js";
import { parse } from "../../spec/errors.js";
import { withApi } from "../execute.js";
import { addFlags } from "../flags.js";
import { shutdownSignal } from "../signals.js";
import { note, print } from "../terminal/output.js";
import { httpSchema } from "./serve-flags.js";

const studioSchema = z.object({
  port: httpSchema.shape.port.unwrap().default(7468).describe("The port, or 0 for any free one"),
  open: z
    .boolean()
    .default(true)
    .meta({ description: "Open the studio in your browser", negation: "Only print the URL" }),
  host: httpSchema.shape.host.describe("The address to listen on"),
  allowHost: httpSchema.shape.allowHost,
});

export function addStudio(program: Command): void {
  const command = program.command("studio").description("Watch, start and manage runs in the browser");
  addFlags(command, signatureOf(studioSchema));
  command.action(async (flags) => {
    const { open: shouldOpen, ...address } = parse(studioSchema, flags, "bad_input", "Bad flag");
    const stop = shutdownSignal();
    const { serveStudio } = await import("../../studio/server.js");
    await withApi({}, async (api) => {
      const { url, close } = await serveStudio(api, address);
      note("Open this URL, which includes your access token. Press Ctrl-C to stop the studio.");
      print(url);
      if (shouldOpen)
        await (await import("open")).default(url).catch(() => note("No browser could be opened."));
      if (!stop.aborted) await once(stop, "abort");
      close();
    });
    // A tool may have left a timer or a socket open.
    process.exit();
  });
}
