/** What an evaluation's run stores, besides its workflow. */
import { isRecord, type Json, type Scope, valueAt } from "../values.js";
import type { EvaluationReport, Trial } from "./report.js";
import { objectIn } from "./scorers.js";

/** The name of an evaluation's workflow. */
export const EVALUATION = "eval";

export interface StoredVariant {
  name: string;
  /** The name of its branch, and so a part of its calls' paths. */
  key: string;
  /** A hash of its workflow, its models and its inputs' templates. */
  fingerprint: string;
  /** The template of its goal, if it has one. */
  goal?: string;
  /** Set if its trials are those of this stored evaluation. */
  baseline?: string;
  /** Each case's row is its only item, so its output is a table of one row. */
  takesRow?: boolean;
}

export interface EvaluationSetup {
  variants: StoredVariant[];
  scorer: EvaluationReport["scorer"];
  /** The module whose default export is the scoring function, unless that was given in code. */
  scorerFile?: string;
  judgeModel?: string;
  /** The columns with the expected answer. */
  expect: string[];
  /** The part of an output that is scored. */
  field?: string;
  tolerance?: number;
  failUnder?: number;
  /** The tools that are not really called. Each returns its `result`, or else that of a function given in code. */
  replaced: Record<string, { result?: Json }>;
  /** The files for the report, and for a row for each case. */
  out?: string;
  outCases?: string;
}

/** An element of the run's input `cases`. */
export interface EvaluationCase {
  name: string;
  /** Its position in the table. Cases run in a random order, so that a cap leaves a fair sample. */
  index: number;
  row: Scope;
  expected: unknown;
  /** The input of each variant, by its key. */
  inputs: Record<string, Scope>;
  /** The trial of each baseline that has this case, by its key. */
  stored: Record<string, Trial>;
}

/** A trial's calls are at `cases#1/CASE/answer#1/KEY`, and its judge's under `score#1`. */
const TRIAL_PATH = /^cases#1\/(\d+)\/(answer|score)#1\/([^/]+)\/?(.*)$/s;

export interface TrialPlace {
  position: number;
  stage: "answer" | "score";
  key: string;
  /** The rest of the path, within the variant's workflow. */
  inner: string;
}

export function trialPlaceOf(path: string): TrialPlace | undefined {
  const [, position, stage, key, inner = ""] = TRIAL_PATH.exec(path) ?? [];
  return key === undefined
    ? undefined
    : { position: Number(position), stage: stage as TrialPlace["stage"], key, inner };
}

/** The part of a variant's output that is scored. */
export function answerIn(
  output: unknown,
  { takesRow }: StoredVariant,
  { field, expect }: EvaluationSetup,
): unknown {
  const whole = takesRow && Array.isArray(output) && output.length === 1 ? output[0] : output;
  if (field !== undefined) return valueAt(objectIn(whole) ?? {}, field) ?? null;
  const [column = "", other] = expect;
  return other === undefined && isRecord(whole) && Object.hasOwn(whole, column) ? whole[column] : whole;
}
