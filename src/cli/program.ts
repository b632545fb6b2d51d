import { Command, type CommanderError } from "commander";
import { VERSION } from "../files/version.js";
import { AwfError } from "../spec/errors.js";
import { addTelemetryFlags, fromCommand } from "./telemetry-flags.js";

const FOOTER = `
Settings come from the environment, .env, awf.yaml and ~/.awf/config.yaml:
  AWF_BASE_URL, AWF_API_KEY, AWF_MODEL   an OpenAI-compatible endpoint; with none, awf works offline
  AWF_HOME                               the data folder
"awf doctor" shows and tests them.

Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 stopped short, 4 waiting, 130 cancelled.`;

export async function createProgram(given: string[]): Promise<Command> {
  const argv = fromCommand(given);
  const program = new Command("awf")
    .description("Multi-agent workflows that can be left alone.")
    .version(VERSION)
    .exitOverride()
    .configureOutput({ outputError() {} })
    .addHelpText("after", FOOTER);
  addTelemetryFlags(program);

  // A host waits for the server to start, so that loads no other command, and they do not load the server.
  const [first = "help"] = argv;
  if (first !== "serve") await (await import("./commands.js")).addCommands(program, argv);
  const isOther = first !== "serve" && program.commands.some((command) => command.name() === first);
  if (!isOther) (await import("./serve.js")).addServe(program);
  return program;
}

/** Commander's complaint on one line, with the usual cause. */
export function usageError({ code, message }: CommanderError, [command]: string[]): AwfError {
  const text = message.replace(/^error: /, "").replace("\n", " ");
  const isRun = command === "run" || command === "plan";
  const hints: Record<string, string | false> = {
    "commander.excessArguments": isRun
      ? "Put the goal, and any glob, in quotes. Repeat a flag for each value."
      : `See: awf ${command} --help`,
    "commander.unknownOption":
      isRun && !text.includes("Did you") && "Each workflow has its own: awf run -w NAME --help",
  };
  return new AwfError("bad_input", hints[code] ? `${text.replace(/\.?$/, ".")} ${hints[code]}` : text);
}
