/** The tools of an evaluation, which must leave nothing behind that the user has not allowed. */
import { z } from "zod";
import { importModule, loadErrorMessage } from "../../files/module.js";
import { SCORE_TOOL } from "../../graphs/helpers/evaluation.js";
import { AwfError, choices } from "../../spec/errors.js";
import {
  answerIn,
  EVALUATION,
  type EvaluationSetup,
  type StoredVariant,
} from "../../spec/evaluation/setup.js";
import { isOwnCode, type OwnCode, ownCode } from "../../spec/own-code.js";
import { matchesToolPattern, type Permissions, permissionFor } from "../../spec/permissions.js";
import { type AnyTool, codeOf, type Tool } from "../../spec/tool.js";
import { toolNames } from "../../spec/traverse.js";
import { asText, oneLine } from "../../spec/values.js";
import { type EvaluationRequest, refuse, type ScoreFunction } from "./request.js";
import type { ResolvedVariant } from "./variants.js";

type Tools = ReadonlyMap<string, Tool>;

/** What the tools of memory answer, so that no case sees or leaves any. */
export const MEMORY_STUBS: EvaluationSetup["replaced"] = {
  memory_recall: { result: "No stored fact matches." },
  memory_store: { result: "Stored." },
  block_append: { result: "Done." },
  block_replace: { result: "Done." },
  history_read: { result: "There is no earlier turn." },
};

const SCORE_CODE = `${SCORE_TOOL}:function`;
const replacementName = (tool: string): string => `${EVALUATION}.${tool}:replacement`;

/** The functions that a caller has given, as a workflow's own code. A resume finds them as it finds that. */
export function codeOfRequest({ scorer, replaceTools = {} }: EvaluationRequest): OwnCode[] {
  const replacements = Object.entries(replaceTools).filter(([, value]) => typeof value === "function");
  return [
    ...(typeof scorer === "function" ? [ownCode(SCORE_CODE, scorer)] : []),
    ...replacements.map(([name, code]) => ownCode(replacementName(name), code)),
  ];
}

/** Refuses a tool with effects that is neither allowed, replaced nor denied. `used` are the tools that the variants name. */
export function checkEffects(
  used: Tool[],
  { allowTools = [], replaceTools = {} }: EvaluationRequest,
  permissions: Permissions[],
): void {
  const names = used.map(({ name }) => name);
  const unknown = Object.keys(replaceTools).find((name) => !names.includes(name));
  if (unknown !== undefined)
    throw new AwfError(
      "bad_input",
      `No variant has the tool "${unknown}", which is to be replaced. ${choices(names, unknown)}`,
    );
  const isSettled = (tool: Tool): boolean =>
    Object.hasOwn({ ...MEMORY_STUBS, ...replaceTools }, tool.name) ||
    allowTools.some((pattern) => matchesToolPattern(pattern, tool.name)) ||
    permissionFor(tool, permissions) === "deny";
  const unsettled = used.filter((tool) => tool.effect !== "none" && !isSettled(tool)).map(({ name }) => name);
  if (unsettled.length === 0) return;
  throw new AwfError(
    "refused",
    `An evaluation could call ${unsettled.join(", ")} for every case, and that has effects. Nothing was run. ` +
      `Give a result in its place with --replace-tools '{"${unsettled[0]}": "Done."}', or let it be called with --allow-tools ${unsettled[0]}. ` +
      "In code, these are replaceTools and allowTools.",
  );
}

/** A run has one tool of each name, so variants must agree on what a name means. Returns warnings. */
export function checkToolNames(variants: ResolvedVariant[]): string[] {
  const warnings: string[] = [];
  for (const [index, variant] of variants.entries()) {
    for (const tool of variant.tools) {
      for (const [position, other] of variants.entries()) {
        const same = other.tools.find(({ name }) => name === tool.name);
        const pair = `The variants ${variant.name} and ${other.name}`;
        if (same ? position <= index || isSameTool(tool, same) : !toolNames(other.spec).includes(tool.name))
          continue;
        // Two files that import the same tool each load a copy, which has the same text.
        const areFromFiles = same && !variant.inline.includes(tool) && !other.inline.includes(same);
        if (areFromFiles && !isOwnCode(tool) && isSameTool(tool, same, String))
          warnings.push(
            `${pair} each load a tool ${tool.name} with the same source text, and both call one of the two. If they differ, give each its own name.`,
          );
        else
          refuse(
            `${pair} have different code under the name ${tool.name}. Give each ${isOwnCode(tool) ? "of their workflows" : "tool"} its own name.`,
          );
      }
    }
  }
  return warnings;
}

function isSameTool(a: AnyTool, b: AnyTool, comparable = (code: unknown): unknown => code): boolean {
  return a.description === b.description && comparable(codeOf(a)) === comparable(codeOf(b));
}

/** A run's tools with the replacements made, and with the tool that calls the scoring function. */
export async function withEvaluationTools(tools: Tools, setup: EvaluationSetup): Promise<Tools> {
  const own = (name: string, what: string): unknown => {
    const entry = tools.get(name);
    if (isOwnCode(entry)) return entry.ownCode;
    throw new AwfError(
      "missing",
      `It needs ${what}, which was given in code. Call evaluate again with the run's thread.`,
    );
  };
  const changed = new Map(tools);
  for (const [name, { result }] of Object.entries(setup.replaced)) {
    const real = tools.get(name);
    const run =
      result === undefined
        ? (own(replacementName(name), `the replacement of ${name}`) as Tool["run"])
        : () => result;
    if (real) changed.set(name, { ...real, effect: "none", approval: undefined, run });
  }
  if (setup.scorer !== "function") return changed;
  const score = setup.scorerFile
    ? await importScorer(setup.scorerFile)
    : own(SCORE_CODE, "its scoring function");
  return changed.set(SCORE_TOOL, scoringTool(score as ScoreFunction, setup));
}

async function importScorer(file: string): Promise<ScoreFunction> {
  const exported = await importModule(file).catch((error: unknown) => {
    throw new AwfError("bad_setting", `The scorer ${file} cannot be loaded: ${loadErrorMessage(error)}`);
  });
  if (typeof exported.default === "function") return exported.default as ScoreFunction;
  throw new AwfError(
    "bad_setting",
    `The scorer ${file} must have a function as its default export: (output, expected, row) => score.`,
  );
}

function scoringTool(score: ScoreFunction, setup: EvaluationSetup): Tool {
  return {
    name: SCORE_TOOL,
    description: "",
    input: z.looseObject({}),
    effect: "none",
    async run(args) {
      const { output, key, row, expected } = args as {
        output: unknown;
        key: string;
        row: object;
        expected: unknown;
      };
      const variant = setup.variants.find((one) => one.key === key) as StoredVariant;
      const given: unknown = await score(answerIn(output, variant, setup), expected ?? null, row ?? {});
      if (typeof given === "boolean" || (typeof given === "number" && given >= 0 && given <= 1))
        return Number(given);
      throw new Error(
        `A score is a boolean or a number from 0 to 1, and not ${oneLine(asText(given), 40) || String(given)}.`,
      );
    },
  };
}
