#!/usr/bin/env node
import { Console } from "node:console";
import Module from "node:module";
import { CommanderError } from "commander";
import { messageWithCommand } from "../api/remedy-commands.js";
import { asAwfError, errorScopeOf } from "../spec/errors.js";
import { createProgram, usageError } from "./program.js";
import { isClosedPipe, note, print } from "./terminal/output.js";

// On Node 22 and later, the compile cache speeds up subsequent starts.
(Module as { enableCompileCache?: () => void }).enableCompileCache?.();

let hasLostOutput = false;
process.stdout.on("error", (error: Error) => {
  if (isClosedPipe(error) || hasLostOutput) return;
  hasLostOutput = true;
  note(`awf: The output could not be written: ${error.message}.`);
  // The command may still set an exit code of its own.
  process.once("exit", () => (process.exitCode = 1));
});
process.stderr.on("error", (error: Error) => {
  if (!isClosedPipe(error)) process.exitCode = 1;
});

// Stdout is reserved for results and the MCP protocol, so logs from dependencies and tools go to stderr.
globalThis.console = new Console(process.stderr);

const argv = process.argv.slice(2);
try {
  await (await createProgram(argv)).parseAsync(argv.length > 0 ? argv : ["--help"], { from: "user" });
} catch (thrown) {
  if (thrown instanceof CommanderError && /help|version/.test(thrown.code)) {
    process.exitCode = thrown.exitCode === 0 ? 0 : 2;
  } else {
    const error = thrown instanceof CommanderError ? usageError(thrown, argv) : asAwfError(thrown);
    const { code, remedy } = error;
    const message = messageWithCommand(error);
    note(`awf: ${message}`);
    if (argv.includes("--json")) print(JSON.stringify({ error: { code, message, remedy } }, null, 2));
    process.exitCode = errorScopeOf(error) === "request" ? 2 : 1;
  }
}
