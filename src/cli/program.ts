import { join } from "node:path";
import { Command, type CommanderError } from "commander";
import { PACKAGE_ROOT, VERSION } from "../files/package.js";
import { AwfError } from "../spec/errors.js";
import { addTelemetryFlags, fromCommand } from "./telemetry-flags.js";

const FOOTER = `
Settings come from the environment, .env, awf.yaml and ~/.awf/config.yaml:
  AWF_BASE_URL, AWF_API_KEY, AWF_MODEL   an OpenAI-compatible endpoint; with none, awf works offline
  AWF_HOME                               the data folder
"awf doctor" shows and tests them.

Any command takes --log-level, --log-format, --log-file, --log-bodies, --traces and --trace-content.

New to awf? Run "awf demo", and then read the tutorial:
  ${join(PACKAGE_ROOT, "docs", "tutorial.md")}

Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 stopped early, 4 waiting for a person, 130 cancelled.`;

/** The headings of the help and their commands, in display order. */
const HELP_GROUPS = {
  Start: "demo run plan eval chat studio init doctor",
  "Control a run": "resume wait cancel fork approve deny answer resolve approvals",
  "Inspect runs": "runs show progress calls state replay",
  Spending: "usage accounts limits",
  "Workflows, agents and models": "workflows check graph agents tools models prices panel",
  Memory: "threads blocks memory docs",
  Serve: "serve install worker jobs",
  Upkeep: "trust prune store",
};

/** The commands that are more than a view of one operation. */
const CUSTOM_COMMANDS: Record<string, () => Promise<(program: Command) => void>> = {
  demo: async () => (await import("./commands/demo.js")).addDemo,
  chat: async () => (await import("./chat/chat.js")).addChat,
  studio: async () => (await import("./commands/studio.js")).addStudio,
  serve: async () => (await import("./commands/serve.js")).addServe,
  install: async () => (await import("./commands/install.js")).addInstall,
  worker: async () => (await import("./commands/worker.js")).addWorker,
  trust: async () => (await import("./commands/trust.js")).addTrust,
};

/** Builds the command line. To start quickly, it loads only the command that is called. */
export async function createProgram(given: string[]): Promise<Command> {
  const argv = fromCommand(given);
  const program = new Command("awf")
    .description("Multi-agent workflows that can be left alone.")
    .version(VERSION, "-V, --version", "Print the version number")
    .helpOption("-h, --help", "Show this help")
    .exitOverride()
    .configureHelp({
      subcommandTerm: (command) =>
        `${command.name()} ${command.usage().replace("[options]", "")}`.replace(/ +/g, " ").trim(),
    })
    .configureOutput({ outputError() {} })
    .addHelpText("after", FOOTER);
  addTelemetryFlags(program);

  const [first = "help"] = argv;
  if (first === "-V" || first === "--version") return program;
  const listed = Object.entries(HELP_GROUPS).flatMap(([group, names]) =>
    names.split(" ").map((name) => ({ group, name })),
  );
  const called = listed.find(({ name }) => name === first)?.name;
  for (const [name, load] of Object.entries(CUSTOM_COMMANDS))
    if (called === undefined || called === name) (await load())(program);
  if (program.commands.length !== 1)
    await (await import("./commands/operations.js")).addOperations(program, argv, called);

  const indexOf = (command: Command): number => listed.findIndex(({ name }) => name === command.name());
  for (const command of (program.commands as Command[]).sort((a, b) => indexOf(a) - indexOf(b)))
    command.helpGroup(`${listed[indexOf(command)]?.group}:`);
  return program.helpCommand("help [command]", "Show the help of a command");
}

/** Turns a Commander error into a one-line message, with a hint about the usual cause. */
export function usageError({ code, message }: CommanderError, argv: string[]): AwfError {
  const [command, second] = fromCommand(argv);
  const isUnknown = message.includes("arguments for 'list'") && second !== "list";
  const text = isUnknown
    ? `There is no command "${command} ${second}"`
    : message.replace(/^error: /, "").replace("\n", " ");
  const isRun = command === "run" || command === "plan";
  const hints: Record<string, string | false> = {
    "commander.excessArguments": isRun
      ? "Put the goal, and any glob, in quotes. Repeat a flag for each value."
      : `See: awf ${command} --help`,
    "commander.missingArgument": text.includes("'run'") && '"awf runs" lists them.',
    "commander.unknownOption":
      isRun && !text.includes("Did you") && "Each workflow has its own: awf run -w NAME --help",
  };
  return new AwfError("bad_input", hints[code] ? `${text.replace(/\.?$/, ".")} ${hints[code]}` : text);
}
