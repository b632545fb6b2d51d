import type { Command } from "commander";
import { nestCaps, signatureOf } from "../../api/arguments.js";
import { OPERATIONS } from "../../operations/all.js";
import { execute } from "../execute.js";
import { addFlags } from "../flags.js";

const EXAMPLES = `
Every combination of the workflows, models, agents, goals and options is one variant.

Examples:
  awf eval cases.csv -w agent -w refine --expect answer --max-usd 2
  awf eval reviews.csv --goal "Positive or negative? {{text}}" --model small --model large --expect label
  awf eval cases.csv -w mine.yaml --expect answer --baseline last --reuse last --fail-under 0.9`;

const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addEval(command: Command): void {
  const { cases, workflow, model, goal, expect, ...fields } = signatureOf(OPERATIONS.evaluate.input).fields;
  command
    .argument("<cases>", cases?.description)
    .option("-w, --workflow <names...>", workflow?.description)
    .option("--model <names...>", model?.description)
    .option("--goal <text>", `${goal?.description} (repeatable)`, collect)
    .option("--expect <column>", `${expect?.description} (repeatable)`, collect);
  addFlags(command, { fields, required: [] });
  command
    .option("--plan", OPERATIONS.planEvaluation.description)
    .option("--json", "Print the result as JSON")
    .addHelpText("after", EXAMPLES)
    .action(() => {
      const { json = false, plan, ...flags } = command.opts();
      const input = nestCaps({ ...flags, cases: command.processedArgs[0] });
      return execute(plan ? "planEvaluation" : "evaluate", input, json);
    });
}
