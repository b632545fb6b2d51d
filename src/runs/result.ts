import { initialState } from "../compiler/state-graph.js";
import { batchRecordsOf } from "../models/batch/records.js";
import type { Remedy } from "../spec/run/remedy.js";
import type { Failure, Result } from "../spec/run/result.js";
import type { CitationState } from "../spec/run/sources.js";
import { describeWait, isPending } from "../spec/run/waiting.js";
import { isTerminal, outputOf } from "../spec/traverse.js";
import type { Scope } from "../spec/values.js";
import { Checkpointer } from "../store/runs/checkpointer.js";
import { effectsOf } from "../store/runs/journal.js";
import type { Run } from "../store/runs/run.js";
import { RunTexts } from "../store/runs/texts.js";
import { heldBy, providersOf, usageOf, warningsOf } from "../store/runs/usage.js";
import type { Store } from "../store/store.js";
import { evaluationReport } from "./evaluation/report.js";
import { sampleReportOf } from "./plan/projection.js";
import type { RemedyFacts, RunProgress } from "./verdict.js";
import { remedyOf } from "./verdict.js";

export async function loadProgress(
  { db, runs }: Store,
  run: string,
  texts = new RunTexts(db, run),
): Promise<RunProgress> {
  const spec = await runs.value(run, "spec", texts);
  const saved = await new Checkpointer(db, { texts }).get({ configurable: { thread_id: run } });
  const state = { ...initialState(spec, await runs.value(run, "input", texts)), ...saved?.channel_values };
  const earlier = isTerminal(state.$route.at(-1)?.to ?? "") ? {} : await runs.value(run, "earlier", texts);
  return { spec, state, unfinished: await runs.value(run, "unfinished", texts), earlier };
}

export function workSoFar(progress: RunProgress): Pick<Result, "output" | "route" | "failures"> {
  const { spec, state, unfinished } = progress;
  return {
    output: outputOf(spec, outputFields(progress)),
    route: [...state.$route, ...unfinished.route],
    failures: [...state.$failures, ...unfinished.failures],
  };
}

export function outputFields({ spec, state, unfinished, earlier = {} }: RunProgress): Scope {
  const fields = { ...state, ...unfinished.fields };
  return Object.fromEntries(spec.output.map((name) => [name, fields[name] ?? earlier[name]]));
}

export async function resultOf(store: Store, run: Run, given?: RunProgress): Promise<Result> {
  const { id, thread, workflow, status, code, resumable } = run;
  // Replies that were reused from another run are not in this one's ledger.
  const answered = await providersOf(store.db, id);
  const providers =
    answered.length > 0 && !run.options.reuse ? answered : [...answered, ...run.provider.split("+")];
  const progress = given ?? (await loadProgress(store, id));
  const { evaluation } = run.options;
  const { route, failures, ...work } = workSoFar(progress);
  const output = evaluation ? await evaluationReport(store.db, id, evaluation, progress) : work.output;
  const { $sources = [] }: CitationState = evaluation
    ? {}
    : { ...progress.state, ...progress.unfinished.fields };
  const facts = await remedyFacts(store, run, progress.state.$failures);
  const { waiting } = facts;
  const table = run.options.outTable !== undefined && (await store.runs.value(id, "written"));
  const sample = await sampleReportOf(store, run, progress.spec);
  const open =
    run.options.batch === undefined || status === "running"
      ? []
      : await batchRecordsOf(store.db, id).batches();
  // The request that it stopped for may have been answered since, or may have expired.
  const request = waiting.find(isPending) ?? waiting[0];
  return {
    run: id,
    thread,
    workflow,
    ...(run.options.account !== undefined && { account: run.options.account }),
    status,
    code,
    reason: status !== "waiting" ? run.reason : request ? describeWait(request) : "It has its answers.",
    remedy: remedyOf(run, facts),
    resumable,
    output,
    ...($sources.length > 0 && { sources: $sources }),
    ...(table && { table }),
    ...(sample && { sample }),
    ...(code === "batch" && { batch: run.activity?.batch }),
    ...(open.length > 0 && { openBatches: open.map((batch) => batch.remoteId ?? batch.id) }),
    route,
    usage: await usageOf(store.db, id),
    provider: [...new Set(providers)].sort().join("+"),
    failures,
    effects: await effectsOf(store.db, id),
    warnings: await warningsOf(store.db, id),
    waiting,
  };
}

/** A run's remedy, without reading its input and output, which can be large. */
export async function storedRemedy(store: Store, run: Run): Promise<Remedy | null> {
  const failures = run.resumable ? await storedFailures(store, run.id) : [];
  return remedyOf(run, await remedyFacts(store, run, failures));
}

/** The failures at a run's last checkpoint, without reading the rest of its state. */
export async function storedFailures({ db }: Store, run: string): Promise<Failure[]> {
  return ((await new Checkpointer(db).latest(run, ["$failures"])).$failures ?? []) as Failure[];
}

async function remedyFacts({ runs, inbox, db }: Store, run: Run, failures: Failure[]): Promise<RemedyFacts> {
  return {
    hasFailures: failures.length > 0,
    waiting: run.status === "cancelled" ? [] : await inbox.open(run.id),
    cap: run.code === "cap" ? await runs.value(run.id, "cap") : null,
    held: run.code === "cap" || run.code === "account" ? await heldBy(db, run.id) : undefined,
  };
}
