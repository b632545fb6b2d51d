import { extname } from "node:path";
import { text as readAll } from "node:stream/consumers";
import type { Command } from "commander";
import { nestCaps, runArguments, signatureOf, workflowSignature } from "../../api/arguments.js";
import { Workflows } from "../../catalog/workflows.js";
import { statOf } from "../../files/text.js";
import { BUILT_IN, type CatalogEntry, DEFAULT_WORKFLOW } from "../../graphs/all.js";
import { OPERATIONS } from "../../operations/all.js";
import { loadSettings } from "../../settings/settings.js";
import { capsSchema } from "../../spec/caps.js";
import type { Fields } from "../../spec/data/fields.js";
import { AwfError } from "../../spec/errors.js";
import { splitBy } from "../../spec/objects.js";
import { isEmpty, isRecord } from "../../spec/values.js";
import { execute } from "../execute.js";
import { addFlags, flagOf, parseJson } from "../flags.js";
import { VIEWS } from "../views/all.js";

const EXAMPLES = `
Examples:
  awf run "How do retries work?" --docs ./docs
  awf run "Should we build this?" -w hive --files design.md
  awf plan "Summarise my notes" -w map-reduce --items ./notes --max-usd 2
  awf run "Label each ticket" -w extract --items tickets.csv --schema "topic: billing|bug" --out labelled.csv

"awf workflows" lists the workflows. Each has flags of its own: awf run -w NAME --help`;

const JOB_EXAMPLES = `
Examples:
  awf jobs add digest "Summarise" -w map-reduce --items ./inbox --cron "0 9 * * 1-5" --max-usd 0.5
  awf jobs add watch "What has changed?" --every 15m --max-calls 10

Jobs run only while "awf worker" is running.`;

/**
 * A workflow input whose flag would clash with one of these must be passed in --input.
 * In any other clash, the workflow's flag replaces the command's.
 */
const RESERVED = ["workflow", "input", "json", "help", "thread", ...Object.keys(capsSchema.shape)];
const RESERVED_FOR_JOBS = ["cron", "every", "at", "timezone", "when"];

type WorkflowOperation = "run" | "plan" | "addJob";

/** Sets up `awf run`, `awf plan` or `awf jobs add`, whose flags depend on the chosen workflow. */
export async function addRun(command: Command, operation: WorkflowOperation, argv: string[]): Promise<void> {
  const words = argv.filter((word) => word !== "help");
  if (!VIEWS[operation].command.split(" ").every((word, index) => words[index] === word)) return;
  const isJob = operation === "addJob";

  const { name, entry } = await chosenWorkflow(argv);
  const signature = workflowSignature(entry);
  const { goal, ...fields } = signature.fields;
  const own = withoutFlags(fields, [...RESERVED, ...(isJob ? RESERVED_FOR_JOBS : ["detach"])]);
  const taken = ["name", "workflow", "input", ...Object.keys(own)];
  const shared = withoutFlags(signatureOf(OPERATIONS[operation].input).fields, taken);
  if (isJob) command.argument("<name>", "The job's name");
  command
    .argument("[goal]", goal?.description)
    .option("-w, --workflow <name>", `A workflow's name or file (default: ${DEFAULT_WORKFLOW})`)
    .option("--input <json>", "The workflow's input as one JSON object", parseJson)
    .option("--json", "Print the result as JSON")
    .addHelpText("after", `\n${name}: ${signature.description}\n${isJob ? JOB_EXAMPLES : EXAMPLES}`);
  addFlags(command, { fields: shared, required: [] });
  addFlags(command, { fields: own, required: [] }, `Options of ${name}:`);

  command.action(async () => {
    const { workflow: _, json = false, input = {}, ...flags } = command.opts();
    const [job, text]: (string | undefined)[] = isJob
      ? command.processedArgs
      : [undefined, ...command.processedArgs];
    if (!isRecord(input))
      throw new AwfError("bad_input", '--input takes a JSON object, such as {"goal": "…"}.');
    if (text !== undefined && !goal) {
      const hint = `See its flags with: awf run -w ${name} --help`;
      throw new AwfError("bad_input", `The workflow ${name} takes no goal. ${hint}`);
    }
    if (text && (flags.items ?? flags.files) && extname(text) && statOf(text)) {
      const hint = "Put a glob in quotes, and repeat --files for each path.";
      throw new AwfError("bad_input", `The goal ${text} is a file. ${hint}`);
    }
    const [sharedFlags, ownFlags] = splitBy(flags, shared);
    const given = { goal: text === "-" ? await readAll(process.stdin) : text, ...ownFlags };
    const run = runArguments(entry, given, { cwd: process.cwd() });
    const merged = { ...input, ...run.input };
    const request = { ...(isJob && { name: job }), ...run, ...nestCaps(sharedFlags) };
    return execute(operation, { ...request, input: isEmpty(merged) ? null : merged }, json);
  });
}

/** Drops the fields whose flag is the same as the flag of one of `names`. */
function withoutFlags(fields: Fields, names: string[]): Fields {
  const flags = names.map(flagOf);
  return Object.fromEntries(Object.entries(fields).filter(([field]) => !flags.includes(flagOf(field))));
}

/** Finds the workflow that -w names. Without -w it is the built-in default, which no local file can override. */
async function chosenWorkflow(argv: string[]): Promise<{ name: string; entry: CatalogEntry }> {
  const args = argv.slice(0, argv.includes("--") ? argv.indexOf("--") : undefined);
  const name = args
    .map((arg, index) =>
      ["-w", "--workflow"].includes(arg) ? args[index + 1] : /^(?:--workflow=|-w)(\S+)$/.exec(arg)?.[1],
    )
    .findLast((given) => given !== undefined);
  if (typeof name !== "string") return { name: DEFAULT_WORKFLOW, entry: BUILT_IN[DEFAULT_WORKFLOW] };
  return { name, entry: await new Workflows(loadSettings({})).get(name) };
}
