import { type AwfError, asAwfError, errorScopeOf } from "../../spec/errors.js";
import type { Failure, ItemResult } from "../../spec/run/result.js";
import { DEFAULTS, type Work } from "../../spec/schema.js";
import { plural } from "../../spec/values.js";
import { failureOf, type Report, type Services, type Step, titleOf } from "../step.js";
import { pool } from "./pool.js";

/** So many in a row mean that the endpoint is down. Going on could spend a whole cap on lost requests. */
const MAX_OUTAGES = 10;
const NOT_RUN = "It did not run: the cap was reached.";

/** One of the things that a map or a parallel node does at once. */
export interface Branch {
  name: string;
  step: Step;
  run: () => Promise<unknown>;
}

/**
 * Runs a branch for each item on a pool of its own, within one LangGraph step. The journal makes each resumable, which
 * costs far less than a LangGraph task for each. A branch that fails is named, and the others go on.
 */
export async function fanOut(
  { work, services, step }: { work: Work; services: Services; step: Step },
  items: readonly unknown[],
  branchFor: (index: number) => Branch,
): Promise<ItemResult[]> {
  const { gateway, signal, emit } = services;
  const results = Array.from<ItemResult | undefined>({ length: items.length });
  const reports: Pick<Report, "failures" | "route">[] = [];
  const counts = { done: 0, failed: 0, total: items.length };
  /** What kept branches from running, without being their fault. */
  let hindrance: AwfError | undefined;
  let outages = 0;

  const runBranch = async (index: number): Promise<void> => {
    const { name, step: own, run } = branchFor(index);
    const { failures, route } = own.report;
    try {
      results[index] = { item: items[index], ok: true, value: await run(), error: null };
      counts.done++;
      outages = 0;
    } catch (thrown) {
      const error = asAwfError(thrown);
      // The branches after this one are still tried: the journal may have them, or they may be smaller.
      if (["cap", "diverged"].includes(error.code) || errorScopeOf(error) === "person") {
        if (!hindrance || hindrance.code === "cap") hindrance = error;
        return;
      }
      if (!failsOneBranch(error)) throw error;
      if (error.code === "unavailable" && ++outages >= MAX_OUTAGES && !gateway.parts.replay) throw error;
      results[index] = { item: items[index], ok: false, value: null, error: error.message };
      failures.push(failureOf(own, error));
      counts.failed++;
    } finally {
      const named = (failure: Failure): Failure => ({ ...failure, item: failure.item ?? name });
      if (failures.length + route.length > 0) reports[index] = { failures: failures.map(named), route };
    }
    if (!step.isItem)
      emit({ type: "item", node: titleOf(step), item: name, ok: results[index]?.ok ?? false, ...counts });
  };

  const { report } = step;
  try {
    await pool(
      items.length,
      services.concurrency ?? work.concurrency ?? DEFAULTS.concurrency,
      signal,
      runBranch,
    );
    // A map that has held back for later nodes goes on to them with what it has.
    if (hindrance && !(hindrance.code === "cap" && work.reserve !== undefined && counts.done > 0))
      throw hindrance;
  } catch (error) {
    report.partial = results.filter((result) => result !== undefined);
    throw error;
  } finally {
    report.failures = reports.flatMap(({ failures }) => failures);
    report.route = reports.flatMap(({ route }) => route);
  }
  // No checkpoint follows this step, so a resume walks it again. What was built on its failures must then stand.
  const lost = report.failures.filter(({ code }) => code === "unavailable");
  if (lost.length > 0 && (step.isItem || step.within.length > 0) && !gateway.parts.replay)
    await gateway.parts.journal.finalizeErrors(lost);
  if (hindrance) {
    const { cap } = hindrance;
    const left = (counts.total - counts.done - counts.failed).toLocaleString("en");
    const message = `${left} of ${plural(counts.total, "item")} did not run. ${hindrance.message}`;
    report.failures.push({ node: titleOf(step), path: step.path, code: "cap", message, ...(cap && { cap }) });
  }
  return results.map(
    (result, index) => result ?? { item: items[index], ok: false, value: null, error: NOT_RUN },
  );
}

/** An outage or an overlong reply stops a lone step, but is no reason to drop the rest of a list. */
function failsOneBranch(error: AwfError): boolean {
  return errorScopeOf(error) === "step" || error.code === "unavailable" || error.code === "cut_off";
}
