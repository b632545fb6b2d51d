import { setMaxListeners } from "node:events";
import { resultWriterFor } from "../../files/out.js";
import { Ranker } from "../../memory/ranker.js";
import type { Gatherer } from "../../models/batch/gatherer.js";
import { Gateway } from "../../models/gateway/gateway.js";
import type { ChatMessage } from "../../models/model.js";
import type { NodeServices } from "../../nodes/step.js";
import type { Settings } from "../../settings/settings.js";
import { AwfError } from "../../spec/errors.js";
import { pathTranslator } from "../../spec/evaluation/reuse.js";
import { trialPlaceOf } from "../../spec/evaluation/setup.js";
import type { Emit } from "../../spec/run/events.js";
import type { Probe } from "../../spec/run/probe.js";
import type { Decision } from "../../spec/run/waiting.js";
import { DEFAULTS } from "../../spec/schema.js";
import { createTimeLimiter, TIME_LIMIT } from "../../spec/time-limit.js";
import type { Tool } from "../../spec/tool.js";
import { allWork } from "../../spec/traverse.js";
import { isRecord } from "../../spec/values.js";
import type { Lease } from "../../store/database.js";
import { RateLimiter } from "../../store/rate-limits.js";
import { Journal } from "../../store/runs/journal.js";
import { Ledger } from "../../store/runs/ledger.js";
import type { Run, StartValues } from "../../store/runs/run.js";
import { putValues } from "../../store/runs/runs.js";
import type { RunTexts } from "../../store/runs/texts.js";
import { putWarning } from "../../store/runs/usage.js";
import type { Store } from "../../store/store.js";
import type { AskPerson } from "../../tools/gate.js";
import { Gate } from "../../tools/gate.js";
import type { RunDeps } from "../dependencies.js";
import { memoryReader, searchModels } from "../memory/search.js";
import { loadProgress } from "../result.js";
import { pendingCalls, whyDuplicate, withCurrentStatus } from "./pending.js";
import { filesOf } from "./resources.js";
import { reusedRuns } from "./reuse.js";

/** One pass of a run through its graph, in this process. */
export interface Execution extends StartValues {
  run: Run;
  lease: Lease;
  texts: RunTexts;
  tools: ReadonlyMap<string, Tool>;
  signal: AbortSignal;
  emit: Emit;
  /** Starts from the first node, answers every call from the journal, and stores nothing. */
  replay: boolean;
  probe?: Probe;
  /** Set if this pass gathers its requests for a batch. */
  gatherer?: Gatherer;
  /** Shown each request and tool call as it is built. */
  peek?: (path: string, asked: { messages: ChatMessage[] } | { args: unknown }) => void;
}

/** Builds the gateway, the gate and the rest of what a run's nodes call. */
export async function nodeServices(
  deps: Pick<RunDeps, "store" | "settings" | "models">,
  execution: Execution,
): Promise<NodeServices> {
  const { store, settings } = deps;
  const { profiles, endpoints } = deps.models;
  const { run, lease, tools, signal, emit, replay, probe, peek } = execution;
  const { caps, account, data, concurrency, out, permissions } = run.options;
  setMaxListeners(0, signal);

  const journal = await openJournal(store, execution);
  const shared = { journal, signal, emit, replay, probe, peek };
  const gateway = new Gateway({
    ...shared,
    policy: { ...settings.policy, maxInFlight: maxInFlightFor(settings, execution) },
    endpoints,
    gatherer: execution.gatherer,
    withoutFallbacks: run.options.evaluation !== undefined,
    rateLimiter: new RateLimiter(store.db, settings.rates, run.thread),
    history: {
      isUnattended: run.detached,
      answeredBy: await store.runs.value(run.id, "answeredBy"),
      putAnsweredBy: (endpoints) => putValues(execution.texts, { answeredBy: endpoints }),
    },
    putWarning: (message) => [putWarning(run.id, message)],
    profiles,
    profile: await profiles.for(run.options, replay ? "settings" : "server", signal),
    originalModel: run.model,
    ledger: await Ledger.open(store.db, { run: run.id, lease, account }, caps),
  });

  const approvals = await store.inbox.approvals({ run: run.id });
  const asked = new Map(approvals.toReversed().map((approval) => [approval.path, approval]));
  const askPerson: AskPerson = async (path, request, { round, isByModel = false } = {}) => {
    if (request.kind !== "approval") return store.inbox.ask(lease, path, request, { round });
    if (!asked.has(path)) {
      // A call that was pending when this run began still counts, as the agent cannot know that it was made since.
      const pending = [
        ...(await withCurrentStatus(store, execution.memory.pending ?? [])),
        ...(await pendingCalls(store, run.thread, run.id)),
      ];
      const reason = whyDuplicate(request, pending, { path, isByModel });
      if (reason) return { approved: false, reason } satisfies Decision;
    }
    const probed = probe?.({ ...request, path, askedAt: asked.get(path)?.askedAt });
    let answer: unknown;
    try {
      answer = await store.inbox.ask(lease, path, request, { round, seconds: settings.approvalTimeout });
      return answer;
    } finally {
      probed?.end({ outcome: isRecord(answer) ? (answer.approved ? "approved" : "denied") : "pending" });
    }
  };
  const ranker = new Ranker(await searchModels(deps, caps), gateway.dispatcher, store.db, journal);
  const timeout = settings.toolTimeout;
  const gate = new Gate({
    ...shared,
    run,
    queue: endpoints.toolCalls,
    ranker,
    tools,
    askPerson,
    approvals: asked,
    timeout,
    data,
  });

  return {
    gateway,
    gate,
    permissions,
    signal,
    emit,
    askPerson,
    probe,
    files: filesOf(execution),
    loadMemory: memoryReader(store, gate, run, execution),
    concurrency,
    save: out && !replay ? resultWriterFor(out) : undefined,
    limitTime: run.options.isGuest ? stepTimeLimiter() : undefined,
  };
}

/** A guest's small spec can compare every value of a long list with thousands of others. */
function stepTimeLimiter(): NodeServices["limitTime"] {
  const limit = createTimeLimiter();
  return (work) =>
    limit(work, () => {
      throw new AwfError("bad_value", `The step's guards or values took longer than ${TIME_LIMIT} to check.`);
    });
}

/** Opens a run's journal, with the replies that it may reuse from another run or from before its own restart. */
async function openJournal(store: Store, { run, lease, texts, replay }: Execution): Promise<Journal> {
  const { rewound, evaluation } = run.options;
  // A variant of an evaluation takes only its own replies, and also its bad ones, since those are part of its score.
  const ownerOf = evaluation && ((path: string) => trialPlaceOf(path)?.key ?? "");
  const journal = await Journal.open(store.db, lease, texts, { isRewound: rewound, ownerOf });
  for (const { id, options, hasFailed } of replay ? [] : await reusedRuns(store, run.options)) {
    if (evaluation && options.evaluation)
      await journal.allowReuse(id, () => false, pathTranslator(options.evaluation, evaluation));
    else await journal.allowReuse(id, hasFailed);
  }
  if (rewound && !replay) {
    // The steps before its checkpoint have used their replies.
    const { visits } = (await loadProgress(store, run.id, texts)).state.$counts;
    await journal.allowReuse(run.id, (step) => {
      const [node = "", visit] = step.split(/[#/]/);
      return Number(visit) <= (visits[node] ?? 0);
    });
  }
  return journal;
}

/** A run's concurrency raises the limit on requests in flight, except for a guest where the operator has set that limit. */
function maxInFlightFor({ policy, sources }: Settings, { run: { options }, spec }: Execution): number {
  if (options.isGuest && sources.some(({ values }) => values.maxInFlight !== undefined))
    return policy.maxInFlight;
  const widest = allWork(spec).reduce((most, { work }) => Math.max(most, work.concurrency ?? 0), 0);
  // A workflow's own concurrency counts only above the default, so that a lower setting still holds.
  return Math.max(policy.maxInFlight, options.concurrency ?? (widest > DEFAULTS.concurrency ? widest : 0));
}
