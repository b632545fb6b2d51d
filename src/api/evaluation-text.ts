/** An evaluation's report in words. Scores are shown as percentages, and differences in points. */
import {
  type CaseReport,
  type Comparison,
  type EvaluationReport,
  hasPassed,
  type VariantReport,
} from "../spec/evaluation/report.js";
import { asText, formatUsd, oneLine, plural } from "../spec/values.js";

const LISTED_CASES = 10;
const ANSWER_WIDTH = 60;

const points = (share: number): string => (100 * share).toFixed(1);
const signed = (share: number): string => `${share > 0 ? "+" : ""}${points(share)}`;

/** The table of the variants, with its heading as the first row. The costs are for one case. */
export function variantRows({ variants, scorer }: EvaluationReport): string[][] {
  const row = ({
    name,
    score,
    low,
    high,
    cases,
    notDone,
    usd,
    calls,
    tokens,
    seconds,
  }: VariantReport): string[] => [
    name,
    score === null ? "-" : `${points(score)}%`,
    low === null || high === null ? "-" : `${points(low)} to ${points(high)}`,
    cases.toLocaleString("en"),
    String(notDone),
    usd === null ? "-" : formatUsd(usd),
    String(Number(calls.toFixed(1))),
    Math.round(tokens).toLocaleString("en"),
    seconds === null ? "-" : `${seconds.toFixed(seconds < 10 ? 2 : 0)} s`,
  ];
  const score = scorer === "judge" ? "model-judged score" : "score";
  return [
    [
      "variant",
      score,
      "95% interval",
      "cases",
      "not done",
      "cost/case",
      "calls/case",
      "tokens/case",
      "time/case",
    ],
    ...variants.map(row),
  ];
}

/** What the scores show, in paragraphs. */
export function verdictParagraphs(report: EvaluationReport): string[] {
  const { comparisons, variants } = report;
  const hasOwnGoals = new Set(variants.map(({ goal }) => goal)).size > 1;
  return [
    variants
      .flatMap(({ name, goal }) => (goal && hasOwnGoals ? `${name}: ${oneLine(goal, 100)}` : []))
      .join("\n"),
    basisOf(report),
    comparisons.map(comparisonText).join("\n"),
    cheapestText(report),
  ].filter(Boolean);
}

/** What follows the table: the verdict, and the cases that are worth a look. */
export function reportParagraphs(report: EvaluationReport): string[] {
  const { comparisons, cases } = report;
  const changed = new Set(comparisons.flatMap((comparison) => comparison.changed));
  const trials = cases.flatMap(({ name, trials: all }) =>
    Object.entries(all).map(([variant, trial]) => ({ name, variant, ...trial })),
  );
  const reasonLine = ({ name, variant, reason }: (typeof trials)[number]): string =>
    `  ${name}, ${variant}: ${oneLine(reason ?? "", 200)}`;
  return [
    ...verdictParagraphs(report),
    listed("The cases with a wrong answer:", changed.size > 0 ? [] : cases.filter(isWrong).map(caseText)),
    listed("The cases whose scores differ:", cases.filter(({ name }) => changed.has(name)).map(caseText)),
    listed("These were not done, and count as wrong:", trials.filter(({ ok }) => !ok).map(reasonLine)),
    listed(
      "These could not be scored, and are left out:",
      trials.filter(({ score }) => score === null).map(reasonLine),
    ),
    requiredScoreText(report),
  ].filter(Boolean);
}

function isWrong({ trials }: CaseReport): boolean {
  return Object.values(trials).some(({ ok, score }) => ok && score !== null && score < 1);
}

function cheapestText({ variants, cheapest }: EvaluationReport): string {
  const chosen = variants.find(({ name }) => name === cheapest);
  if (!chosen || variants.length === 1) return "";
  const [best = chosen] = variants.toSorted((a, b) => (b.score ?? 0) - (a.score ?? 0));
  if (best.score === 0) return "No variant got any case right.";
  const caveat =
    (best.score ?? 0) > (chosen.score ?? 0)
      ? ` But ${best.name} scored higher, and more cases may show that it is better.`
      : "";
  return `Of the variants that are not measurably worse than the best, the cheapest is ${chosen.name}.${caveat}`;
}

function requiredScoreText({ failUnder = 0, passed, variants, total }: EvaluationReport): string {
  const required = `the required score of ${points(failUnder)}%`;
  if (passed !== false) return passed ? `Every variant has reached ${required}.` : "";
  return variants
    .filter((variant) => !hasPassed(variant, total, failUnder))
    .map(({ name, score, cases }) =>
      cases < total
        ? `${name} has a score for only ${cases.toLocaleString("en")} of the ${plural(total, "case")}, so it has not reached ${required}.`
        : `${name} scored ${points(score ?? 0)}%, which is under ${required}.`,
    )
    .join("\n");
}

function basisOf({ cases, total, scorer, judge, variants }: EvaluationReport): string {
  const count =
    cases.length < total
      ? `${cases.length.toLocaleString("en")} of the ${plural(total, "case")}, which every variant has finished`
      : plural(total, "case");
  const how = judge
    ? `The scores are model-judged, by ${judge.model}${judge.usd ? ` for ${formatUsd(judge.usd)}` : ""}.`
    : `The scorer is ${scorer === "function" ? "your own function" : `"${scorer}"`}.`;
  const baseline = variants.find((variant) => variant.baseline);
  const stored = baseline
    ? ` The baseline is the evaluation ${baseline.baseline}, which has ${baseline.cases.toLocaleString("en")} of them.`
    : "";
  return `These results are from ${count}.${stored} ${how}`;
}

function comparisonText({ a, b, difference, low, high, cases, better }: Comparison): string {
  const [leader, other, least, most] = difference < 0 ? [b, a, -high, -low] : [a, b, low, high];
  const lead = `${points(Math.abs(difference))} points`;
  if (better !== null)
    return `${leader} is better than ${other} by ${lead} (${points(least)} to ${points(most)}).`;
  const observed = difference === 0 ? `The difference is ${lead}` : `The lead of ${leader} is ${lead}`;
  return `With ${plural(cases, "case")}, there is no clear winner between ${a} and ${b}. ${observed} (95% interval: ${signed(least)} to ${signed(most)}).`;
}

function caseText({ name, expected, trials }: CaseReport): string {
  const answers = Object.entries(trials).map(
    ([variant, { ok, output, score, reason }]) =>
      `    ${variant} scored ${score === null ? "nothing" : Number(score.toFixed(2))}: ${ok ? oneLine(asText(output), ANSWER_WIDTH) : "(not done)"}${ok && reason ? ` (${oneLine(reason, 100)})` : ""}`,
  );
  return [
    `  ${name}${expected === null ? "" : `, expected ${oneLine(asText(expected), ANSWER_WIDTH)}`}`,
    ...answers,
  ].join("\n");
}

function listed(heading: string, entries: string[]): string {
  if (entries.length === 0) return "";
  const more = entries.length - LISTED_CASES;
  return [
    heading,
    ...entries.slice(0, LISTED_CASES),
    ...(more > 0 ? [`  and ${more.toLocaleString("en")} more`] : []),
  ].join("\n");
}

export function reportMarkdown(report: EvaluationReport): string {
  const [head = [], ...rows] = variantRows(report);
  const lines = [head, head.map(() => "---"), ...rows].map(
    (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`,
  );
  return [lines.join("\n"), ...reportParagraphs(report)].join("\n\n");
}
