/** Builds an evaluation's report from what its run has stored, however far that has got. */
import {
  type CaseReport,
  compareVariants,
  type EvaluationReport,
  hasPassed,
  type Trial,
} from "../../spec/evaluation/report.js";
import { SCORERS } from "../../spec/evaluation/scorers.js";
import {
  answerIn,
  type EvaluationCase,
  type EvaluationSetup,
  type StoredVariant,
  trialPlaceOf,
} from "../../spec/evaluation/setup.js";
import type { Failure, ItemResult } from "../../spec/run/result.js";
import type { Database } from "../../store/database.js";
import type { RunProgress } from "../verdict.js";
import { trialCosts, trialIdOf } from "./costs.js";

type Branch<Value = unknown> = ItemResult<{ name: string }, Value>;
type Judgement = { score?: number | boolean | null; reason?: string | null };
type CaseResult = ItemResult<EvaluationCase, { answers: Branch[]; scores?: Branch<Judgement>[] | null }>;

export async function evaluationReport(
  db: Database,
  run: string,
  setup: EvaluationSetup,
  { state, unfinished }: RunProgress,
): Promise<EvaluationReport> {
  const all = state.cases as EvaluationCase[];
  const positions = new Map(all.map(({ index }, position) => [index, position]));
  const results = (unfinished.fields.results ?? state.results ?? []) as CaseResult[];
  const { byTrial, capped } = failuresOf([...state.$failures, ...unfinished.failures]);
  const costOf = await trialCosts(db, run);

  const finished = results
    .map((result) => ({ ...result, position: positions.get(result.item.index) as number }))
    .filter(({ ok, position }) => ok && !capped.has(position))
    .sort((a, b) => a.item.index - b.item.index);
  const cases = finished.map(({ item, value, position }): CaseReport => {
    const trials = setup.variants.flatMap((variant) => {
      const place = { position, stage: "answer" as const, key: variant.key };
      const isOwn = (branch: Branch): boolean => branch.item.name === variant.key;
      const answer = value?.answers.find(isOwn);
      const reason = answer?.error ?? byTrial.get(trialIdOf(place)) ?? null;
      const trial = answer
        ? { ok: reason === null, output: answer.value, score: null, reason, ...costOf(place) }
        : item.stored[variant.key];
      return trial
        ? [[variant.name, scored(trial, { item, variant, setup, judged: value?.scores?.find(isOwn) })]]
        : [];
    });
    return { name: item.name, input: item.row, expected: item.expected, trials: Object.fromEntries(trials) };
  });

  const { scorer, judgeModel, failUnder } = setup;
  const compared = compareVariants(
    setup.variants.map(({ name, goal, baseline }) => ({
      name,
      ...(goal && { goal }),
      ...(baseline && { baseline }),
    })),
    cases,
  );
  const judging = all.flatMap((_, position) =>
    setup.variants.map(({ key }) => costOf({ position, stage: "score", key }).usd),
  );
  const judgeUsd = judging.includes(null)
    ? null
    : judging.reduce<number>((sum, usd) => sum + (usd as number), 0);
  return {
    scorer,
    ...(judgeModel !== undefined && { judge: { model: judgeModel, usd: judgeUsd } }),
    total: all.length,
    ...compared,
    ...(failUnder !== undefined && {
      failUnder,
      passed: compared.variants.every((variant) => hasPassed(variant, all.length, failUnder)),
    }),
    cases,
  };
}

/** The first failure of each trial, and the positions of the cases of which a cap has kept a part from running. */
function failuresOf(failures: Failure[]): { byTrial: Map<string, string>; capped: Set<number> } {
  const [byTrial, capped] = [new Map<string, string>(), new Set<number>()];
  for (const { path, code, message } of failures.toReversed()) {
    const place = trialPlaceOf(path);
    if (place && code === "cap") capped.add(place.position);
    else if (place) byTrial.set(trialIdOf(place), message);
  }
  return { byTrial, capped };
}

interface TrialContext {
  item: EvaluationCase;
  variant: StoredVariant;
  setup: EvaluationSetup;
  /** What the judge or the scoring function made of the answer. */
  judged: Branch<Judgement> | undefined;
}

function scored(trial: Trial, { item, variant, setup, judged }: TrialContext): Trial {
  const { scorer, tolerance = 0 } = setup;
  if (!trial.ok) return { ...trial, score: 0 };
  if (scorer !== "judge" && scorer !== "function") {
    const answer = answerIn(trial.output, variant, setup);
    const reason = answer === null && setup.field ? `The answer has no field "${setup.field}".` : null;
    return { ...trial, score: SCORERS[scorer](answer, item.expected, tolerance), reason };
  }
  const { score, reason = null } = judged?.value ?? {};
  return score == null
    ? { ...trial, score: null, reason: judged?.error ?? null }
    : { ...trial, score: Number(score), reason };
}
