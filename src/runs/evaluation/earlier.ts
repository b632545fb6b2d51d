/** Finds the stored evaluations that a new one reuses or is compared with. */
import { AwfError } from "../../spec/errors.js";
import type { CaseReport, EvaluationReport, Trial } from "../../spec/evaluation/report.js";
import { EVALUATION, type EvaluationSetup, type StoredVariant } from "../../spec/evaluation/setup.js";
import { addTo } from "../../spec/objects.js";
import { canonicalJson } from "../../spec/values.js";
import type { Run } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { resultOf } from "../result.js";
import { LAST, preferring } from "../setup/reuse.js";
import type { Cases } from "./cases.js";

/** How many of the newest evaluations are looked at, and how many of them `last` reuses. */
const SEARCHED = 200;
const REUSED = 10;

export type StoredEvaluation = Run & { options: { evaluation: EvaluationSetup } };

/** The evaluation with this id. For `last`, the newest ones on the same file, or else on any, the newest first. */
export async function earlierEvaluations(
  { runs }: Store,
  given: string | undefined,
  source: string | undefined,
): Promise<StoredEvaluation[]> {
  if (given === undefined) return [];
  const found =
    given === LAST ? await runs.list({ workflow: EVALUATION, limit: SEARCHED }) : [await runs.get(given)];
  const evaluations = found.filter(({ options }) => options.evaluation);
  if (given !== LAST && evaluations.length === 0)
    throw new AwfError("bad_input", `The run ${given} is not an evaluation.`);
  return preferring(evaluations, ({ options }) => options.source === source).slice(
    0,
    REUSED,
  ) as StoredEvaluation[];
}

/**
 * Gives each variant its key. One that an earlier evaluation had keeps its key, so that it finds its own replies and
 * takes no other variant's. It is known by its fingerprint, or else, if it has been edited, by its name.
 */
export function withKeys<V extends Omit<StoredVariant, "key">>(
  variants: V[],
  earlier: StoredEvaluation[],
): (V & { key: string })[] {
  const known = earlier.flatMap(({ options }) => options.evaluation.variants);
  const keys = new Map<V, string>();
  const isFree = (key: string): boolean => ![...keys.values()].includes(key);
  for (const likeness of [["fingerprint", "name"], ["fingerprint"], ["name"]] as const) {
    for (const variant of variants.filter((one) => !keys.has(one))) {
      const same = known.find(
        (old) => likeness.every((part) => old[part] === variant[part]) && isFree(old.key),
      );
      if (same) keys.set(variant, same.key);
    }
  }
  return variants.map((variant) => {
    const stem = `variant_${variant.name.replace(/\W+/g, "_").slice(0, 40)}`;
    let key = keys.get(variant) ?? stem;
    for (
      let number = 2;
      !keys.has(variant) && (!isFree(key) || known.some((old) => old.key === key));
      number++
    )
      key = `${stem}_${number}`;
    keys.set(variant, key);
    return { ...variant, key };
  });
}

export type BaselineVariant = Omit<StoredVariant, "key"> & { trials: (Trial | undefined)[] };

/** The variants that a stored evaluation ran, each with its trial for each of these cases. Cases match by their columns. */
export async function baselineVariants(
  store: Store,
  run: StoredEvaluation,
  { rows, source }: Cases,
): Promise<BaselineVariant[]> {
  const report = (await resultOf(store, run)).output as EvaluationReport;
  const byRow = new Map<string, CaseReport[]>();
  for (const stored of report.cases) addTo(byRow, canonicalJson(stored.input), stored);
  const matches = rows.map((row) => byRow.get(canonicalJson(row))?.shift());
  if (!matches.some(Boolean))
    throw new AwfError(
      "bad_input",
      `The evaluation ${run.id} has finished none of the cases of ${source}, so it cannot be the baseline.`,
    );
  return run.options.evaluation.variants
    .filter(({ baseline }) => !baseline)
    .map(({ name, fingerprint, takesRow }) => ({
      name: `${name} (baseline)`,
      fingerprint: `baseline ${fingerprint}`,
      baseline: run.id,
      takesRow,
      trials: matches.map((match) => match?.trials[name]),
    }));
}
