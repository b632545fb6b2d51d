/** Reads the state of a workflow's runs, as LangGraph's `getState` and `getStateHistory` give it. */
import type { RunnableConfig } from "@langchain/core/runnables";
import type { StateSnapshot } from "@langchain/langgraph";
import type { CheckpointListOptions } from "@langchain/langgraph-checkpoint";
import { parentCheckpointer } from "../../compiler/internals.js";
import { interruptsOf } from "../../compiler/interrupts.js";
import { compile, type Graph } from "../../compiler/state-graph.js";
import type { GraphCall } from "../../compiler/workflow-graph.js";
import { AwfError } from "../../spec/errors.js";
import type { Waiting } from "../../spec/run/waiting.js";
import { Checkpointer } from "../../store/runs/checkpointer.js";
import type { Run } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { readLink, unlinkedThread } from "./thread-link.js";

/** The runs that a call is about, the newest first, and the checkpoint that it names among theirs. */
interface Target {
  runs: Run[];
  address: { checkpoint_ns: string; checkpoint_id?: string };
  /** What replaces a run's own LangGraph thread in the configs that the client gets. */
  seenAs: ClientAddress;
}

export interface ClientAddress {
  thread_id: string;
  checkpoint_ns?: string;
}

export class Snapshots {
  constructor(
    private readonly store: Store,
    private readonly workflow: string,
  ) {}

  async state(call: GraphCall, options?: { subgraphs?: boolean }): Promise<StateSnapshot> {
    const target = await this.#targetOf(call);
    const [run] = await this.#runsWithAddress(target);
    if (!run) return { values: {}, next: [], tasks: [], config: call.config };
    const config = { configurable: { thread_id: run.id, ...target.address } };
    const snapshot = await this.#forClient(
      await (await this.#graphOf(run)).getState(config, options),
      run,
      target,
    );
    if (target.address.checkpoint_id || target.address.checkpoint_ns) return snapshot;
    // The conversation may have gone on while earlier runs wait for approval.
    for (const earlier of target.runs.filter((other) => other !== run && other.status === "waiting")) {
      const own = await (await this.#graphOf(earlier)).getState(
        { configurable: { thread_id: earlier.id } },
        options,
      );
      snapshot.tasks.push(...(await this.#forClient(own, earlier, target)).tasks);
    }
    return snapshot;
  }

  /** With an assigned checkpointer it spans the whole thread, as its clients expect, and otherwise the latest run. */
  async *history(call: GraphCall, options: CheckpointListOptions = {}): AsyncGenerator<StateSnapshot> {
    const target = await this.#targetOf(call);
    const runs = await this.#runsWithAddress(target);
    let left = options.limit ?? Infinity;
    for (const [index, run] of runs.slice(0, call.checkpointer ? undefined : 1).entries()) {
      if (left <= 0) return;
      const config = { configurable: { thread_id: run.id, ...target.address } };
      const limit = Math.min(left, Number.MAX_SAFE_INTEGER);
      for await (const snapshot of (await this.#graphOf(run)).getStateHistory(config, {
        ...options,
        limit,
      })) {
        const earlier = call.checkpointer && !snapshot.parentConfig ? runs[index + 1] : undefined;
        const parentConfig = snapshot.parentConfig ?? (earlier && (await this.#lastCheckpointOf(earlier)));
        yield await this.#forClient({ ...snapshot, parentConfig }, run, target);
        left--;
      }
    }
  }

  async #targetOf({ config, checkpointer }: GraphCall): Promise<Target> {
    const { thread_id, checkpoint_id, checkpoint_ns } = config.configurable ?? {};
    if (thread_id === undefined)
      throw new AwfError("bad_input", "State is read by thread. Pass { configurable: { thread_id } }.");
    const threadId = String(thread_id);
    const runsOf = (thread: string): Promise<Run[]> =>
      this.store.runs.list({ thread, workflow: this.workflow });

    const lent = checkpoint_ns ? parentCheckpointer(config) : undefined;
    if (lent) {
      const link = await readLink({ checkpointer: lent, threadId, parentNamespace: checkpoint_ns });
      const seenAs = { thread_id: threadId, checkpoint_ns };
      return {
        runs: link ? await runsOf(link.thread) : [],
        address: { checkpoint_ns: "", checkpoint_id },
        seenAs,
      };
    }
    const link = checkpointer && (await readLink({ checkpointer, threadId }));
    const runs = await runsOf(
      link?.thread ??
        (checkpointer ? await unlinkedThread(this.store, { checkpointer, threadId }) : threadId),
    );
    // A copy does not show what its original did afterwards.
    const until = link && link.threadId !== threadId ? link.usedAt : Infinity;
    return {
      runs: runs.filter(({ createdAt }) => createdAt <= until),
      address: { checkpoint_ns: checkpoint_ns ?? "", checkpoint_id: checkpoint_id ?? undefined },
      seenAs: { thread_id: threadId },
    };
  }

  async #runsWithAddress({ runs, address }: Target): Promise<Run[]> {
    if (!address.checkpoint_id && !address.checkpoint_ns) return runs;
    const checkpointer = new Checkpointer(this.store.db);
    for (const run of runs) if (await checkpointer.has(run.id, { configurable: address })) return [run];
    return [];
  }

  async #graphOf({ id }: Run): Promise<Graph> {
    const { spec, input, texts } = await this.store.runs.startValues(id);
    return compile(spec, { input, checkpointer: new Checkpointer(this.store.db, { texts }) });
  }

  async #lastCheckpointOf({ id }: Run, checkpoint_ns = ""): Promise<RunnableConfig | undefined> {
    return new Checkpointer(this.store.db).lastConfig(id, checkpoint_ns);
  }

  async #forClient(snapshot: StateSnapshot, run: Run, { seenAs }: Target): Promise<StateSnapshot> {
    const { checkpoint_ns, checkpoint_id } = snapshot.config.configurable ?? {};
    const last = await this.#lastCheckpointOf(run, checkpoint_ns);
    if (last?.configurable?.checkpoint_id !== checkpoint_id) return readdressed(snapshot, seenAs);
    const open = run.status === "waiting" ? await this.store.inbox.open(run.id) : [];
    return readdressed(withRequests(snapshot, run, open), seenAs);
  }
}

/** A stored interrupt may have been answered since, and a run that the first release left waiting has an error there. */
function withRequests(snapshot: StateSnapshot, run: Run, open: Waiting[]): StateSnapshot {
  const tasks = snapshot.tasks.map(({ error, state, ...task }) => ({
    ...task,
    interrupts: interruptsOf(open),
    ...(error !== undefined && !["waiting", "running"].includes(run.status) && { error }),
    ...(state && { state: "values" in state ? withRequests(state, run, open) : state }),
  }));
  return { ...snapshot, tasks };
}

/** Gives every config in a snapshot the client's own thread, so that it can be passed back. */
export function readdressed<
  Snapshot extends Pick<StateSnapshot, "config" | "parentConfig" | "tasks" | "metadata">,
>(snapshot: Snapshot, { thread_id, checkpoint_ns: outer }: ClientAddress): Snapshot {
  const move = (config: RunnableConfig): RunnableConfig => {
    const checkpoint_ns = [outer, config.configurable?.checkpoint_ns].filter(Boolean).join("|");
    return { ...config, configurable: { ...config.configurable, thread_id, checkpoint_ns } };
  };
  const tasks = snapshot.tasks.map(({ state, ...task }) =>
    state
      ? {
          ...task,
          state: "values" in state ? readdressed(state, { thread_id, checkpoint_ns: outer }) : move(state),
        }
      : task,
  );
  const { config, parentConfig, metadata } = snapshot;
  return {
    ...snapshot,
    config: move(config),
    parentConfig: parentConfig && move(parentConfig),
    metadata: metadata && { ...metadata, thread_id },
    tasks,
  };
}
