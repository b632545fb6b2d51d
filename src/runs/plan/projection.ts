/** Projects what all of the items would take, from a finished run on a sample of them. */
import { scaled, type Used } from "../../spec/plan/scale.js";
import type { Range, SampleReport } from "../../spec/run/result.js";
import { DEFAULTS, type Spec } from "../../spec/schema.js";
import type { Run } from "../../store/runs/run.js";
import { timingOf } from "../../store/runs/usage.js";
import type { Store } from "../../store/store.js";
import { usedBy } from "./measure.js";

/** Student's t for a 95% interval, for the first few degrees of freedom. */
const T_VALUES = [12.71, 4.3, 3.18, 2.78, 2.57];
/** Even rows that are all alike leave some doubt, such as of a rare repair. */
const MIN_MARGIN = 0.05;

export async function sampleReportOf(store: Store, run: Run, spec: Spec): Promise<SampleReport | undefined> {
  const { sample, concurrency } = run.options;
  if (!sample || (run.status !== "done" && run.status !== "partial")) return undefined;
  const { size, total, expected, expectedOfAll } = sample;
  const measured = await usedBy(store, run.id);
  if (!measured) return { size, total, projected: null };
  const { cost } = scaled(Object.keys(spec.nodes), expectedOfAll, [{ expected, used: measured.used }]);
  const [busiest = "", items = []] =
    Object.entries(measured.byItem).sort(([, a], [, b]) => b.length - a.length)[0] ?? [];
  const margin = size < total ? marginOf(items) : 0;
  const rangeOf = (low: number, high: number, round = Math.round): Range => ({
    estimate: round((low + high) / 2),
    low: round(low * Math.max(0, 1 - margin)),
    high: round(high * (1 + margin)),
  });

  // A full pool of requests gives one figure for the time, and the sample's own pace another.
  const { calls, meanMs } = await timingOf(store.db, run.id);
  const pool = Math.min(total, concurrency ?? spec.nodes[busiest]?.concurrency ?? DEFAULTS.concurrency);
  const times = [meanMs / pool, run.activeMs / calls].map((ms) => (ms * cost.calls) / 1000);
  // A missing price is NaN, which the stored figures have as null.
  const isPriced = Object.values(expectedOfAll).every(({ usd }) => Number.isFinite(usd));
  const projected = {
    calls: Math.round(cost.calls),
    tokens: rangeOf(cost.tokens, cost.tokens),
    usd: isPriced ? rangeOf(cost.usd, cost.usd, (usd) => Number(usd.toPrecision(4))) : null,
    seconds: calls > 0 ? rangeOf(Math.min(...times), Math.max(...times), Math.ceil) : null,
  };
  return { size, total, projected };
}

/** Half the width of a 95% interval for the mean of the items' tokens, as a share of that mean. */
function marginOf(items: Used[]): number {
  const totals = items.map(({ inputTokens, outputTokens }) => inputTokens + outputTokens);
  const count = totals.length;
  if (count < 2) return 1;
  const mean = totals.reduce((sum, total) => sum + total, 0) / count;
  const variance = totals.reduce((sum, total) => sum + (total - mean) ** 2, 0) / (count - 1);
  const t = T_VALUES[count - 2] ?? 1.96 + 2.7 / (count - 1);
  return Math.max(MIN_MARGIN, (t * Math.sqrt(variance / count)) / (mean || 1));
}
