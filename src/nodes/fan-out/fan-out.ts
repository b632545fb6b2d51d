import { type AwfError, asAwfError, errorScopeOf, isWait } from "../../spec/errors.js";
import type { Failure, ItemResult } from "../../spec/run/result.js";
import { DEFAULTS, type Work } from "../../spec/schema.js";
import { plural } from "../../spec/values.js";
import {
  addCitations,
  failureOf,
  type NodeServices,
  type Step,
  type StepProgress,
  titleOf,
} from "../step.js";
import { pool } from "./pool.js";

/** This many in a row mean that the endpoint is down. Continuing could spend a whole cap on lost requests. */
const MAX_OUTAGES = 10;
const NOT_RUN = "It did not run: the cap was reached.";

/** One item of a map, or one branch of a parallel node. */
export interface Branch {
  name: string;
  step: Step;
  run: () => Promise<unknown>;
}

/**
 * Runs one branch per item in a worker pool, within one LangGraph step. The journal makes each branch resumable,
 * which costs far less than a LangGraph task each. A failed branch is recorded, and the others continue.
 */
export async function fanOut(
  { work, services, step }: { work: Work; services: NodeServices; step: Step },
  items: readonly unknown[],
  branchFor: (index: number) => Branch,
): Promise<ItemResult[]> {
  const { gateway, signal, emit } = services;
  const results = Array.from<ItemResult | undefined>({ length: items.length });
  const byBranch: Pick<StepProgress, "failures" | "route">[] = [];
  const citing: StepProgress[] = [];
  const counts = { done: 0, failed: 0, total: items.length };
  /** The error that kept some branches from running, such as a cap. It does not count as their failure. */
  let blocker: AwfError | undefined;
  let outages = 0;

  const runBranch = async (index: number): Promise<void> => {
    const { name, step: branchStep, run } = branchFor(index);
    const { failures, route } = branchStep.progress;
    try {
      results[index] = { item: items[index], ok: true, value: await run(), error: null };
      counts.done++;
      outages = 0;
    } catch (thrown) {
      const error = asAwfError(thrown);
      // Later branches are still tried, because the journal may have their results, or they may cost less.
      if (["cap", "account", "diverged"].includes(error.code) || isWait(error)) {
        if (!blocker || blocker.code === "cap") blocker = error;
        return;
      }
      if (!failsOneBranch(error)) throw error;
      if (error.code === "unavailable" && ++outages >= MAX_OUTAGES && !gateway.deps.replay) throw error;
      results[index] = { item: items[index], ok: false, value: null, error: error.message };
      failures.push(failureOf(branchStep, error));
      counts.failed++;
    } finally {
      if (step.passages) citing[index] = branchStep.progress;
      const named = (failure: Failure): Failure => ({ ...failure, item: failure.item ?? name });
      if (failures.length + route.length > 0) byBranch[index] = { failures: failures.map(named), route };
    }
    if (!step.isItem)
      emit({ type: "item", node: titleOf(step), item: name, ok: results[index]?.ok ?? false, ...counts });
  };

  const { progress } = step;
  const wanted = services.concurrency ?? work.concurrency ?? DEFAULTS.concurrency;
  const concurrency = Math.min(wanted, services.maxConcurrency ?? Infinity);
  try {
    await pool(items.length, concurrency, signal, runBranch);
    // A map that reserved part of the cap for later nodes passes them the results that it has.
    const handsOn = work.reserve === "none" || (work.reserve !== undefined && counts.done > 0);
    if (blocker && !(blocker.code === "cap" && handsOn)) throw blocker;
  } catch (error) {
    progress.partial = results.filter((result) => result !== undefined);
    throw error;
  } finally {
    progress.failures = byBranch.flatMap(({ failures }) => failures);
    progress.route = byBranch.flatMap(({ route }) => route);
    addCitations(progress, citing);
  }
  // No checkpoint follows a nested step, so a resume runs it again. Later work may depend on these failures,
  // so the journal must repeat them instead of retrying.
  const lost = progress.failures.filter(({ code }) => code === "unavailable");
  if (lost.length > 0 && (step.isItem || step.within.length > 0) && !gateway.deps.replay)
    await gateway.deps.journal.finalizeErrors(lost);
  if (blocker) {
    const { cap } = blocker;
    const left = (counts.total - counts.done - counts.failed).toLocaleString("en");
    const message = `${left} of ${plural(counts.total, "item")} did not run. ${blocker.message}`;
    const failure: Failure = { node: titleOf(step), path: step.path, code: "cap", message };
    progress.failures.push(cap ? { ...failure, cap } : failure);
  }
  return results.map(
    (result, index) => result ?? { item: items[index], ok: false, value: null, error: NOT_RUN },
  );
}

/** An outage or a truncated reply stops the run in an ordinary step, but here it fails only one item. */
function failsOneBranch(error: AwfError): boolean {
  return errorScopeOf(error) === "step" || error.code === "unavailable" || error.code === "cut_off";
}
