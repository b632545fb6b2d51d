import type { Command } from "commander";
import { signatureOf } from "../api/arguments.js";
import { envVariableName } from "../models/resolve-model.js";
import { parseSource } from "../settings/sources.js";
import { asText } from "../spec/values.js";
import { telemetrySchema } from "../telemetry/settings.js";
import { addFlags, flagOf } from "./flags.js";

/** Adds the flags that every command takes. Each sets its environment variable, which the runtime then reads. */
export function addTelemetryFlags(program: Command): void {
  addFlags(program, signatureOf(telemetrySchema));
  // These flags would fill the first screen of the help, so only its footer names them.
  for (const option of program.options) option.hideHelp(option.long !== "--version");
  program.hook("preAction", () => {
    // This throws if a value is invalid, with a message that names the flag.
    parseSource(program.opts(), process.cwd(), flagOf);
    for (const [name, value] of Object.entries(program.opts()))
      process.env[envVariableName(name)] = asText(value);
  });
}

/** Drops any telemetry flags that come before the command's name. */
export function fromCommand(argv: string[]): string[] {
  const [flag, value] = argv[0]?.split("=") ?? [];
  const name = Object.keys(telemetrySchema.shape).find((field) => flagOf(field) === flag);
  if (name === undefined) return argv;
  const isOneWord = value !== undefined || name === "logBodies" || name === "traceContent";
  return fromCommand(argv.slice(isOneWord ? 1 : 2));
}
