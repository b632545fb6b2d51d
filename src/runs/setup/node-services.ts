import { setMaxListeners } from "node:events";
import type { RunnableConfig } from "@langchain/core/runnables";
import { AsyncLocalStorageProviderSingleton } from "@langchain/core/singletons";
import type { StreamMode } from "@langchain/langgraph";
import type { Engine } from "../../api/open.js";
import { compile, initialState, type State } from "../../compiler/state-graph.js";
import { saverFor } from "../../files/out.js";
import { Ranker } from "../../memory/ranker.js";
import { Gateway } from "../../models/gateway/gateway.js";
import type { ChatMessage } from "../../models/model.js";
import { type Services, Stop } from "../../nodes/step.js";
import { allowedInFlight } from "../../settings/caller.js";
import { type AwfError, asAwfError } from "../../spec/errors.js";
import { allWork } from "../../spec/parts.js";
import type { Emit } from "../../spec/run/events.js";
import type { Probe } from "../../spec/run/probe.js";
import { DEFAULTS, type Spec } from "../../spec/schema.js";
import type { Tool } from "../../spec/tool.js";
import { maxSteps } from "../../spec/transition.js";
import { isRecord } from "../../spec/values.js";
import type { Lease } from "../../store/database.js";
import { Pace } from "../../store/pace.js";
import { Checkpointer } from "../../store/runs/checkpointer.js";
import { Journal } from "../../store/runs/journal.js";
import { Ledger } from "../../store/runs/ledger.js";
import type { Outset, Run } from "../../store/runs/run.js";
import { putWarning } from "../../store/runs/usage.js";
import { type AskPerson, Gate } from "../../tools/gate.js";
import { rememberer, searchModels } from "../memory/search.js";
import { loadProgress, type Progress, workSoFar } from "../result.js";
import { filesOf } from "./resources.js";

/** A chunk of LangGraph's stream: the namespace, the mode and the payload. */
export type Chunk = [string[], StreamMode, unknown];

/** Someone who watches a run from this process. */
export interface Observer {
  /** Cancels the run. */
  signal?: AbortSignal;
  /** Called as things happen. */
  onEvent?: Emit;
  /** Told the run's id as soon as there is one, even if another process works on it. */
  onRun?: (id: string) => void;
  /** Streams replies, so that `onEvent` gets their text as it comes. Those of a map's items are left out. */
  tokens?: boolean;
  /** Callbacks, tags and the like for LangGraph. */
  config?: RunnableConfig;
  stream?: { modes: StreamMode[]; onChunk: (chunk: Chunk) => void };
}

/** A run in this process's hands. */
export interface Assignment extends Outset {
  run: Run;
  lease: Lease;
  tools: ReadonlyMap<string, Tool>;
  signal: AbortSignal;
  emit: Emit;
  /** Walks from the start on the journal alone, and stores nothing. */
  replay: boolean;
  probe?: Probe;
  peek?: (path: string, asked: { messages: ChatMessage[] } | { args: unknown }) => void;
}

/** Takes a run through its graph, from its last checkpoint to a terminal or to the error that stops it. */
export async function walk(
  engine: Engine,
  assignment: Assignment,
  observer: Observer,
): Promise<Progress & { error?: AwfError }> {
  const { run, spec, input } = assignment;
  let state = initialState(spec, input);
  try {
    const checkpointer = assignment.replay ? undefined : new Checkpointer(engine.store.db, assignment.lease);
    const graph = compile(spec, {
      input,
      checkpointer,
      services: { ...(await servicesFor(engine, assignment)), isWatched: observer.tokens },
    });
    const hasBegun = await checkpointer?.hasBegun(run.id);
    const { modes = [], onChunk } = observer.stream ?? {};
    // The signal stays with the nodes, which settle their requests before they stop. LangGraph would not wait.
    const config = {
      ...observer.config,
      configurable: { thread_id: run.id },
      recursionLimit: maxSteps(spec) + 1,
      durability: "sync" as const,
      streamMode: [...new Set(["values" as const, ...modes])],
      subgraphs: true,
    };
    // Inside a user's graph, this one would otherwise take that graph's checkpointer and limits.
    const chunks = await AsyncLocalStorageProviderSingleton.runWithConfig(
      {},
      () => graph.stream(hasBegun ? null : {}, config),
      true,
    );
    for await (const chunk of chunks as AsyncIterable<Chunk>) {
      const [namespace, mode, payload] = chunk;
      if (mode === "values" && namespace.length === 0) state = payload as State;
      onChunk?.(chunk);
    }
    return { spec, state, unfinished: { fields: {}, failures: [], route: [] } };
  } catch (thrown) {
    // A stream that fails drops the chunks that it has not delivered, so the store knows better.
    const stored = assignment.replay ? { spec, state } : await loadProgress(engine.store, run.id);
    const { error, unfinished } = thrown instanceof Stop ? thrown : new Stop(asAwfError(thrown));
    return { ...stored, unfinished, error };
  }
}

export async function servicesFor(engine: Engine, assignment: Assignment): Promise<Services> {
  const {
    store,
    profiles,
    traffic,
    settings: { policy, rates, toolTimeout: timeout, approvalTimeout },
  } = engine;
  const { run, lease, tools, signal, emit, replay, probe, peek } = assignment;
  const { caps, data, concurrency, out, reuse, rewound, permissions } = run.options;
  setMaxListeners(0, signal);
  const journal = await Journal.open(store.db, lease, rewound);
  if (reuse && !replay && (await store.runs.find(reuse))) {
    const failed = new Set(workSoFar(await loadProgress(store, reuse)).failures.map(({ path }) => path));
    await journal.offer(reuse, (step) => failed.has(step));
  }
  if (rewound && !replay) {
    // The steps before its checkpoint have used their replies.
    const { visits } = (await loadProgress(store, run.id)).state.$counts;
    await journal.offer(run.id, (step) => {
      const [node = "", visit] = step.split(/[#/]/);
      return Number(visit) <= (visits[node] ?? 0);
    });
  }
  const ledger = await Ledger.open(store.db, { run: run.id, lease }, caps);
  const asked = new Map(
    (await store.inbox.approvals({ run: run.id })).map(({ path, askedAt }) => [path, askedAt]),
  );
  const askPerson: AskPerson = async (path, request, round) => {
    const isApproval = request.kind === "approval";
    const probed = isApproval ? probe?.({ ...request, path, askedAt: asked.get(path) }) : undefined;
    let answer: unknown;
    try {
      answer = await store.inbox.ask(lease, path, request, {
        round,
        seconds: isApproval ? approvalTimeout : undefined,
      });
      return answer;
    } finally {
      probed?.end({ outcome: isRecord(answer) ? (answer.approved ? "approved" : "denied") : "pending" });
    }
  };
  const gateway = new Gateway({
    policy: {
      ...policy,
      maxInFlight: allowedInFlight(engine, run.options, concurrency ?? widestOf(assignment.spec)),
    },
    traffic,
    pace: new Pace(store.db, rates, run.thread),
    putWarning: (message) => [putWarning(run.id, message)],
    profiles,
    profile: await profiles.for(run.options, replay ? "settings" : "server", signal),
    journal,
    ledger,
    signal,
    emit,
    replay,
    probe,
    peek,
  });
  const ranker = new Ranker(await searchModels(engine, caps), gateway.dispatcher, store.db, journal);
  const gate = new Gate({
    run,
    calls: traffic.toolCalls,
    ranker,
    tools,
    journal,
    askPerson,
    asked: new Set(asked.keys()),
    timeout,
    data,
    signal,
    emit,
    replay,
    probe,
    peek,
  });
  return {
    gateway,
    gate,
    permissions,
    signal,
    emit,
    askPerson,
    probe,
    files: filesOf(assignment),
    remember: rememberer(store, gate, run, assignment),
    concurrency,
    save: out && !replay ? saverFor(out) : undefined,
  };
}

/** A workflow raises the queue only where it asks for more than the default, so that a lower setting holds. */
function widestOf(spec: Spec): number {
  const widest = allWork(spec).reduce((most, { work }) => Math.max(most, work.concurrency ?? 0), 0);
  return widest > DEFAULTS.concurrency ? widest : 0;
}
