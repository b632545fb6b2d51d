/** What an evaluation found, and the statistics that lead to it from each case's scores. */
import { isRecord } from "../values.js";
import { differenceInterval, type Interval, meanOf, scoreInterval } from "./intervals.js";
import type { ScorerName } from "./scorers.js";

/** What a variant takes for one case. The cost is at the standard price, even if a reply was reused or batched. */
export interface CaseCost {
  calls: number;
  tokens: number;
  /** `null` if a model has no price. */
  usd: number | null;
  /** The time of its calls, with those that run side by side counted once. `null` for replies from a batch. */
  seconds: number | null;
}

/** How one variant did on one case. */
export interface Trial extends CaseCost {
  /** A trial that is not done has the score 0. */
  ok: boolean;
  output: unknown;
  /** From 0 to 1. `null` if the judge or the scoring function failed. */
  score: number | null;
  /** Why it is not done or has no score, or else the judge's reason. */
  reason: string | null;
}

export interface CaseReport {
  /** Such as `row 12`. */
  name: string;
  /** Its columns, without the expected answer. */
  input: Record<string, unknown>;
  expected: unknown;
  /** By the variant's name. A baseline may lack a case. */
  trials: Record<string, Trial>;
}

/** The costs are means for one case. The score and its interval are `null` while no case has a score. */
export interface VariantReport extends CaseCost {
  name: string;
  /** The template of its goal, if it has one. */
  goal?: string;
  /** Set if it was not run, but taken from this stored evaluation. */
  baseline?: string;
  score: number | null;
  low: number | null;
  high: number | null;
  /** How many cases the score rests on, and how many of those were not done. */
  cases: number;
  notDone: number;
}

/** `difference` is the score of `a` less that of `b`, over the cases that both have. */
export interface Comparison extends Interval {
  a: string;
  b: string;
  difference: number;
  cases: number;
  /** The variant that is shown to be better, or `null` if the cases cannot tell the two apart. */
  better: string | null;
  /** The names of the cases on which their scores differ. */
  changed: string[];
}

export interface EvaluationReport {
  /** With `judge`, the scores are a model's. */
  scorer: ScorerName | "function" | "judge";
  /** The model that judged, and what that cost in all. */
  judge?: { model: string; usd: number | null };
  /** How many cases the evaluation has. `cases` lists those that every variant has been run on. */
  total: number;
  variants: VariantReport[];
  comparisons: Comparison[];
  /** The cheapest variant that is not shown to be worse than another. Without prices, tokens decide. */
  cheapest: string | null;
  failUnder?: number;
  /** Set with `failUnder`: whether all cases were run, and every variant that was run has reached that score. */
  passed?: boolean;
  cases: CaseReport[];
}

export function isEvaluationReport(output: unknown): output is EvaluationReport {
  return (
    isRecord(output) &&
    ["scorer", "total", "variants", "comparisons", "cheapest", "cases"].every((key) => key in output)
  );
}

/** Whether a variant has reached a score on all of the cases. A baseline need not. */
export function hasPassed(
  { baseline, score, cases }: VariantReport,
  total: number,
  failUnder: number,
): boolean {
  return baseline !== undefined || (cases === total && (score ?? 0) >= failUnder - 1e-9);
}

export function compareVariants(
  named: Pick<VariantReport, "name" | "goal" | "baseline">[],
  cases: CaseReport[],
): Pick<EvaluationReport, "variants" | "comparisons" | "cheapest"> {
  const variants = named.map((variant) => ({
    ...variant,
    ...figuresOf(cases.flatMap(({ trials }) => trials[variant.name] ?? [])),
  }));
  const comparisons = named.flatMap((a, index) =>
    named.slice(index + 1).flatMap((b) => compare(a.name, b.name, cases) ?? []),
  );
  const isShownWorse = (name: string): boolean =>
    comparisons.some(({ a, b, better }) => (a === name || b === name) && better !== null && better !== name);
  const candidates = variants.filter(({ name, score }) => score !== null && !isShownWorse(name));
  const isPriced = candidates.every(({ usd }) => usd !== null);
  const [cheapest] = candidates.toSorted(
    (a, b) =>
      (isPriced && (a.usd as number) - (b.usd as number)) ||
      a.tokens - b.tokens ||
      (b.score as number) - (a.score as number),
  );
  return { variants, comparisons, cheapest: cheapest?.name ?? null };
}

function figuresOf(trials: Trial[]): Omit<VariantReport, "name"> {
  const scores = trials.flatMap(({ score }) => score ?? []);
  const mean = (key: keyof CaseCost): number | null =>
    trials.length === 0 || trials.some((trial) => trial[key] === null)
      ? null
      : meanOf(trials.map((trial) => trial[key] as number));
  return {
    ...(scores.length > 0
      ? { score: meanOf(scores), ...scoreInterval(scores) }
      : { score: null, low: null, high: null }),
    cases: scores.length,
    notDone: trials.filter(({ ok }) => !ok).length,
    usd: mean("usd"),
    calls: mean("calls") ?? 0,
    tokens: mean("tokens") ?? 0,
    seconds: mean("seconds"),
  };
}

function compare(a: string, b: string, cases: CaseReport[]): Comparison | undefined {
  const pairs = cases.flatMap(({ name, trials }) => {
    const [first, second] = [trials[a]?.score, trials[b]?.score];
    return first == null || second == null ? [] : [{ name, difference: first - second }];
  });
  if (pairs.length === 0) return undefined;
  const differences = pairs.map(({ difference }) => difference);
  const { low, high } = differenceInterval(differences);
  const changed = pairs.filter(({ difference }) => difference !== 0).map(({ name }) => name);
  const better = low > 0 ? a : high < 0 ? b : null;
  return { a, b, difference: meanOf(differences), low, high, cases: pairs.length, better, changed };
}
