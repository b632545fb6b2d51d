import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { DEFAULT_WORKFLOW } from "../graphs/catalog.js";
import { signatureOf, withCaps } from "../runtime/arguments.js";
import { OPERATIONS, type OperationName } from "../runtime/operations.js";
import { ownHome } from "../runtime/settings.js";
import { setTrust } from "../runtime/trust.js";
import { addChat } from "./chat/command.js";
import { execute } from "./execute.js";
import { addFlags, parserFor } from "./flags.js";
import { addInstall } from "./install.js";
import { addRun } from "./run.js";
import { addStudio } from "./studio.js";
import { note, print } from "./terminal.js";
import { VIEWS } from "./views.js";
import { addWorker } from "./worker.js";

const DEMO_GOAL = "How do budgets make sure that every workflow ends?";

const GROUPS: Record<string, string> = {
  jobs: "Add, list, pause or remove scheduled runs",
  store: "Move the store",
  runs: "List or delete runs",
  threads: "List, read or delete threads, or give one a model",
  prices: "Show, set or refresh the prices of models",
  agents: "List, show, save or delete agents",
  tools: "List and verify the tools, or call one",
  memory: "List, search, add or forget the facts that agents remember",
  calls: "List a run's model and tool calls, or show one",
  docs: "Keep an index of your documents for knowledge_search",
  blocks: "Show or change the notes that are in every prompt of a thread",
};

/** Every command but `serve`. */
export async function addCommands(program: Command, argv: string[]): Promise<void> {
  program
    .command("demo")
    .description("Watch the supervisor answer a question offline, from awf's manual")
    .option("--json", "Print the result as JSON")
    .action(demo);
  for (const name of Object.keys(OPERATIONS) as OperationName[]) {
    const command = commandFor(program, name);
    if (name === "run" || name === "plan" || name === "addJob") await addRun(command, name, argv);
    else addOperation(command, name);
  }

  addChat(program);
  addStudio(program);
  addWorker(program);
  program
    .command("trust")
    .description("Let this folder's files set anything, and run its workflows' code")
    .option("--revoke", "Stop trusting it")
    .action(({ revoke = false }) => {
      setTrust(ownHome({}), process.cwd(), !revoke);
      print(`${process.cwd()} is ${revoke ? "no longer" : "now"} trusted.`);
    });
  addInstall(program);
}

/** `awf runs` is short for `awf runs list`. */
function commandFor(program: Command, name: OperationName): Command {
  const [first = "", second] = VIEWS[name].command.split(" ");
  const top =
    program.commands.find((known) => known.name() === first) ??
    program.command(first).description(GROUPS[first] ?? "");
  const command = (second ? top.command(second, { isDefault: second === "list" }) : top).description(
    OPERATIONS[name].description,
  );
  if (second === "list") top.addHelpText("after", () => `\n${command.helpInformation()}`);
  return command;
}

function addOperation(command: Command, name: OperationName): void {
  const { input, args } = OPERATIONS[name];
  const { fields, required } = signatureOf(input);
  for (const arg of args) {
    const { [arg]: type = {} } = fields;
    command.argument(
      required.includes(arg) ? `<${arg}>` : `[${arg}]`,
      type.description ?? "",
      parserFor(type),
    );
    delete fields[arg];
  }
  addFlags(command, { fields, required });
  command.option("--json", "Print JSON, and nothing else").action(() => {
    const { json = false, ...flags } = command.opts();
    const positional = Object.fromEntries(args.map((arg, index) => [arg, command.processedArgs[index]]));
    return execute(name, withCaps({ ...flags, ...positional }), json);
  });
}

/** In a folder of its own and with no environment, so that no setting reaches it and it leaves nothing behind. */
async function demo({ json = false }): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), "awf-demo-"));
  // LangChain reads these itself, and would upload a trace.
  for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];
  try {
    await execute("run", { workflow: DEFAULT_WORKFLOW, input: { goal: DEMO_GOAL } }, json, {
      home,
      cwd: home,
      env: {},
    });
    if (!json) note('Nothing was kept. Now ask your own documents: awf run "your question" --docs FOLDER');
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
