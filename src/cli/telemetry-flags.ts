import type { Command } from "commander";
import { signatureOf } from "../api/arguments.js";
import { envVariableName } from "../models/resolve-model.js";
import { source } from "../settings/sources.js";
import { asText } from "../spec/values.js";
import { telemetrySchema } from "../telemetry/settings.js";
import { addFlags, flagOf } from "./flags.js";

/** Every command takes these. They set their variables, which every engine that the command opens then reads. */
export function addTelemetryFlags(program: Command): void {
  addFlags(program, signatureOf(telemetrySchema));
  // They would fill the first screen of the help, whose footer names them.
  for (const option of program.options) option.hideHelp(option.long !== "--version");
  program.hook("preAction", () => {
    source(program.opts(), process.cwd(), flagOf);
    for (const [name, value] of Object.entries(program.opts()))
      process.env[envVariableName(name)] = asText(value);
  });
}

/** The arguments from the command's name on. */
export function fromCommand(argv: string[]): string[] {
  const [first = ""] = argv;
  const name = Object.keys(telemetrySchema.shape).find(
    (field) => first.replace(/=.*/s, "") === flagOf(field),
  );
  if (name === undefined) return argv;
  return fromCommand(
    argv.slice(first.includes("=") || name === "logBodies" || name === "traceContent" ? 1 : 2),
  );
}
