import { extname } from "node:path";
import { text as readAll } from "node:stream/consumers";
import { parseArgs } from "node:util";
import type { Command } from "commander";
import { statOf } from "../files/text.js";
import { CATALOG, DEFAULT_WORKFLOW } from "../graphs/catalog.js";
import { runArguments, signatureOf, workflowSignature } from "../runtime/arguments.js";
import { OPERATIONS } from "../runtime/operations.js";
import { AwfError } from "../spec/errors.js";
import { isRecord } from "../spec/values.js";
import { execute } from "./execute.js";
import { addFlags, parseJson } from "./flags.js";

const EXAMPLES = `
Examples:
  awf run "How do retries work?" --docs ./docs
  awf run "And what do they cost?" --docs ./docs --thread retries
  awf run "Summarise my notes" -w map-reduce --items ./notes --max-usd 2

Each workflow has flags of its own: awf run -w NAME --help`;

/** `awf run`, whose flags depend on the workflow that it is given. */
export function addRun(program: Command, argv: string[]): void {
  const { values } = parseArgs({
    args: argv,
    strict: false,
    options: { workflow: { type: "string", short: "w" } },
  });
  const name = argv[0] === "run" && typeof values.workflow === "string" ? values.workflow : DEFAULT_WORKFLOW;
  const { goal, ...own } = workflowSignature(name).fields;
  const { workflow: _workflow, input: _input, ...shared } = signatureOf(OPERATIONS.run.input).fields;

  const command = program
    .command("run")
    .description(OPERATIONS.run.description)
    .argument("[goal]", goal?.description)
    .option("-w, --workflow <name>", `${Object.keys(CATALOG).join(", ")} (default: ${DEFAULT_WORKFLOW})`)
    .option("--input <json>", "The workflow's input as one JSON object", parseJson)
    .option("--json", "Print the result as JSON, and nothing else")
    .addHelpText("after", EXAMPLES);
  const isOffered = ([field]: [string, unknown]): boolean => !(field in own);
  addFlags(command, { fields: Object.fromEntries(Object.entries(shared).filter(isOffered)), required: [] });
  addFlags(command, { fields: own, required: [] }, `Options of ${name}:`);

  command.action(async (text: string | undefined, { workflow: _, json = false, input = {}, ...flags }) => {
    if (!isRecord(input))
      throw new AwfError("bad_input", '--input takes a JSON object, such as {"goal": "…"}.');
    if (text && flags.items && extname(text) && extname(text) === extname(flags.items) && statOf(text)) {
      throw new AwfError(
        "bad_input",
        `The goal ${text} is a file, so the shell may have expanded a glob. Put it in quotes.`,
      );
    }
    const run = runArguments(name, { goal: text === "-" ? await readAll(process.stdin) : text, ...flags });
    const merged = { ...input, ...run.input };
    return execute("run", { ...run, input: Object.keys(merged).length > 0 ? merged : null }, json);
  });
}
