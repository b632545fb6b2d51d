/** Finds the stored evaluations that a new one reuses or is compared with. */
import { AwfError } from "../../spec/errors.js";
import type { CaseReport, EvaluationReport, Trial } from "../../spec/evaluation/report.js";
import { EVALUATION, type EvaluationSetup, type StoredVariant } from "../../spec/evaluation/setup.js";
import { addTo, pick } from "../../spec/objects.js";
import { hasOutcome, isAtLimit } from "../../spec/run/result.js";
import { canonicalJson } from "../../spec/values.js";
import type { Run, RunOptions } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { resultOf } from "../result.js";
import { LAST, preferring, SEARCHED_RUNS } from "../setup/reuse.js";
import type { Cases } from "./cases.js";

/** How many evaluations `last` reuses. */
const REUSED = 10;

export type StoredEvaluation = Run & { options: { evaluation: EvaluationSetup } };

/** The namespace and the file of the new evaluation. */
type Place = Pick<RunOptions, "namespace" | "source">;

/** The evaluation with this id. For `last`, the newest ones on the same file, or else on any. */
export async function reusedEvaluations(
  store: Store,
  given: string | undefined,
  place: Place,
): Promise<Run[]> {
  const all = await evaluationsNamed(store, given, place);
  return preferring(all, ({ options }) => options.source === place.source).slice(0, REUSED);
}

/** The evaluation with this id. For `last`, the newest that has run all the cases of the same file. */
export async function baselineEvaluation(
  store: Store,
  given: string | undefined,
  place: Place,
): Promise<StoredEvaluation | undefined> {
  const isWhole = (run: Run): boolean =>
    hasOutcome(run) && !isAtLimit(run) && !run.options.sample && run.options.source === place.source;
  return (await evaluationsNamed(store, given, place)).find((run) => given !== LAST || isWhole(run));
}

async function evaluationsNamed(
  { runs }: Store,
  given: string | undefined,
  { namespace }: Place,
): Promise<StoredEvaluation[]> {
  if (given === undefined) return [];
  const isEvaluation = (run: Run): run is StoredEvaluation => run.options.evaluation !== undefined;
  if (given === LAST) {
    const newest = await runs.list({ workflow: EVALUATION, limit: SEARCHED_RUNS });
    return newest.filter(isEvaluation).filter(({ options }) => options.namespace === namespace);
  }
  const run = await runs.get(given);
  if (isEvaluation(run)) return [run];
  throw new AwfError("bad_input", `The run ${given} is not an evaluation.`);
}

export type BaselineVariant = Omit<StoredVariant, "key"> & { trials: (Trial | undefined)[] };

/** The variants that a stored evaluation ran, each with its trial for each of these cases. Cases match by the columns that both have. */
export async function baselineVariants(
  store: Store,
  run: StoredEvaluation,
  { rows }: Cases,
): Promise<BaselineVariant[]> {
  const report = (await resultOf(store, run)).output as EvaluationReport;
  const byRow = new Map<string, CaseReport[]>();
  const columns = Object.keys(rows[0] ?? {}).filter((column) => column in (report.cases[0]?.input ?? {}));
  for (const stored of report.cases) addTo(byRow, canonicalJson(pick(stored.input, columns)), stored);
  const matches = rows.map((row) => byRow.get(canonicalJson(pick(row, columns)))?.shift());
  if (columns.length === 0 || !matches.some(Boolean))
    throw new AwfError(
      "bad_input",
      `The evaluation ${run.id} has none of the cases that are given here, so it cannot be the baseline. Cases match when their cells are the same.`,
    );
  return run.options.evaluation.variants
    .filter(({ baseline }) => !baseline)
    .map(({ name, fingerprint, goal, takesRow }) => ({
      name: `${name} (baseline)`,
      fingerprint,
      goal,
      baseline: run.id,
      takesRow,
      trials: matches.map((match) => match?.trials[name]),
    }));
}
