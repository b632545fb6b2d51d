import type { Command } from "commander";
import { nestCaps, signatureOf } from "../../api/arguments.js";
import { OPERATIONS, type OperationName } from "../../operations/all.js";
import { execute } from "../execute.js";
import { addFlags, parserFor } from "../flags.js";
import { VIEWS } from "../views/all.js";
import { addEval } from "./eval.js";
import { addRun } from "./run.js";

const GROUPS: Record<string, string> = {
  jobs: "Add, list, pause or remove scheduled runs",
  accounts: "List, set or delete the spending limits that runs share",
  store: "Copy the store from SQLite to Postgres",
  runs: "List or delete runs",
  threads: "List, read or delete threads, or set a thread's model",
  prices: "Show, set or refresh the prices of models",
  agents: "List, show, save or delete agents",
  tools: "List and verify the tools, call one, or sign in to a server",
  memory: "List, search, add or forget the facts that agents remember",
  calls: "List a run's model and tool calls, or show one",
  docs: "Keep an index of your documents for knowledge_search",
  blocks: "Show or change the notes that are in every prompt of a thread",
};

/** Adds a command for each operation. With `only`, it adds just the commands that start with that word. */
export async function addOperations(program: Command, argv: string[], only?: string): Promise<void> {
  for (const name of Object.keys(OPERATIONS) as OperationName[]) {
    if (only !== undefined && VIEWS[name].command.split(" ")[0] !== only) continue;
    // It is the flag --plan of awf eval.
    if (name === "planEvaluation") continue;
    const command = commandFor(program, name);
    if (name === "run" || name === "plan" || name === "addJob") await addRun(command, name, argv);
    else if (name === "evaluate") addEval(command);
    else addOperation(command, name);
  }
}

/** `awf runs` is short for `awf runs list`. */
function commandFor(program: Command, name: OperationName): Command {
  const [first = "", second] = VIEWS[name].command.split(" ");
  const top =
    program.commands.find((known) => known.name() === first) ??
    program.command(first).description(GROUPS[first] ?? "");
  if (second) top.helpCommand("help [command]", "Show the help of a command");
  const command = second ? top.command(second, { isDefault: second === "list" }) : top;
  command.description(OPERATIONS[name].description);
  if (second === "list") top.addHelpText("after", () => `\n${command.helpInformation()}`);
  return command;
}

function addOperation(command: Command, name: OperationName): void {
  const { input, args } = OPERATIONS[name];
  const { fields, required } = signatureOf(input);
  for (const arg of args) {
    const { [arg]: type = {} } = fields;
    const usage = required.includes(arg) ? `<${arg}>` : `[${arg}]`;
    command.argument(usage, type.description ?? "", parserFor(type));
    delete fields[arg];
  }
  addFlags(command, { fields, required });
  command.option("--json", "Print the result as JSON").action(() => {
    const { json = false, ...flags } = command.opts();
    const positional = Object.fromEntries(args.map((arg, index) => [arg, command.processedArgs[index]]));
    const flat = { ...flags, ...positional };
    return execute(name, "caps" in input.shape ? nestCaps(flat) : flat, json);
  });
}
