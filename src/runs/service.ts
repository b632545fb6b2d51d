import { hashOf, hashOfJson } from "../files/hash.js";
import { inputsOf } from "../spec/data/input.js";
import type { Workflow } from "../spec/definition.js";
import { asAwfError } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import { canonicalJson } from "../spec/values.js";
import type { Inbox } from "../store/runs/inbox.js";
import type { Run } from "../store/runs/run.js";
import type { Runs } from "../store/runs/runs.js";
import type { ActiveRuns } from "./active-run.js";
import { ActiveRun } from "./active-run.js";
import { answerRun, promptWhileWaiting } from "./answer.js";
import { followBatches } from "./batches/follow.js";
import { withBatchesStopped } from "./batches/stop.js";
import type { RunDeps } from "./dependencies.js";
import type { ForkRequest } from "./fork.js";
import { forkRun } from "./fork.js";
import type { Answer, Observer } from "./observer.js";
import { resultOf } from "./result.js";
import type { ResumeOptions } from "./resume.js";
import { resumeRun } from "./resume.js";
import { readInput } from "./setup/input.js";
import type { StartRequest } from "./start.js";
import { startRun } from "./start.js";
import { UserText } from "./user-text.js";
import { isStalled } from "./verdict.js";
import type { WaitOptions } from "./wait.js";
import { cancelRun, untilChanged, waitForRun } from "./wait.js";

/** A start as a surface gives it, with the workflow by itself or by its name. */
export type Start = Omit<StartRequest, "workflow"> & { workflow: Workflow | string };

/**
 * The one way to start, resume, answer, wait for and cancel runs, for every surface. Each instance serves one
 * caller. A method that does a run's work returns an `ActiveRun` at once, whose `result` can be awaited or left.
 */
export class RunService {
  constructor(
    private readonly deps: RunDeps,
    private readonly active: ActiveRuns,
  ) {}

  start({ workflow, ...request }: Start, observer: Observer = {}): ActiveRun {
    const { deps } = this;
    return this.#begin(
      observer,
      async (own) =>
        startRun(deps, { ...request, workflow: await deps.catalog.workflows.build(workflow) }, own),
      request,
    );
  }

  /**
   * For a client that repeats a call when it times out. Until `acknowledge` says that the client has seen the
   * run's end, the same start joins that run. A start on a named thread is joined from any client.
   */
  async startOrJoin(
    request: StartRequest,
    { client, seconds }: { client: string; seconds: number },
    observer: Observer,
  ): Promise<{ active: ActiveRun; isRepeat: boolean }> {
    const { workflow, input, thread, context } = request;
    const spec = { ...workflow.spec, input: inputsOf(workflow.spec) };
    // The key has the files' contents, so that a repeat after an edit is a new run.
    const reading = { ...this.deps.caller, reader: this.deps.reader, warn() {} };
    const contents = input && hashOfJson(await readInput(spec, input, reading, workflow.tools));
    const key = hashOf(
      canonicalJson([thread ? { thread } : client, spec, contents, { ...context, caps: null }]),
    );
    for (let earlier = this.active.startedBy(key); earlier; earlier = this.active.startedBy(key)) {
      if (earlier instanceof ActiveRun) return { active: earlier, isRepeat: true };
      if (await this.find(earlier.id))
        return { active: this.joinOrResume(earlier.id, seconds, observer), isRepeat: true };
      this.active.forget(earlier.id);
    }
    const active = this.start(request, observer);
    this.active.remember(key, active);
    return { active, isRepeat: false };
  }

  acknowledge({ run }: Result): void {
    this.active.forget(run);
  }

  resume(id: string, options: ResumeOptions, observer: Observer = {}): ActiveRun {
    return this.#begin(observer, (own) => resumeRun(this.deps, id, options, own), options);
  }

  answer(answers: Answer[], options: ResumeOptions, observer: Observer = {}): ActiveRun {
    return this.#begin(observer, (own) => answerRun(this.deps, answers, options, own), options);
  }

  fork(request: ForkRequest, observer: Observer = {}): ActiveRun {
    return this.#begin(observer, (own) => forkRun(this.deps, request, own));
  }

  /** This process's latest work on a run, if it has any. */
  activeRun(id: string): ActiveRun | undefined {
    return this.active.of(id).at(-1);
  }

  /** Waits up to `seconds` for a run that another process has, and resumes it if it has stalled. */
  resumeIfStalled(id: string, seconds: number | undefined, observer: Observer = {}): ActiveRun {
    return this.#begin(observer, async (own) => {
      own.onRun?.(id);
      const result = await waitForRun(this.deps, id, { ...own, seconds, hasGrace: true });
      return shouldResume(result) ? resumeRun(this.deps, id, {}, own) : result;
    });
  }

  joinOrResume(id: string, seconds: number | undefined, observer: Observer = {}): ActiveRun {
    return this.activeRun(id) ?? this.resumeIfStalled(id, seconds, observer);
  }

  /** Returns the run as it is now. If it has stalled or sleeps, it is taken up first, and continues in the background. */
  async poll(run: Run): Promise<Result> {
    const stored = await this.resultOf(run);
    if (!shouldResume(stored) && stored.code !== "batch") return stored;
    return (await this.joinOrResume(run.id, 0).untilExecuting()).result ?? this.wait(run.id, { seconds: 0 });
  }

  /** Returns the result once the run has stopped, or as it is when the time is up. It resumes no run, but collects its batches. */
  async wait(id: string, options: WaitOptions & Pick<Observer, "streamText"> = {}): Promise<Result> {
    const { signal, onEvent, seconds = Infinity } = options;
    const startedAt = performance.now();
    let first = await waitForRun(this.deps, id, options);
    // Its process has died while it submitted or collected a batch, which is paid for either way.
    if (seconds > 0 && first.code === "interrupted" && first.openBatches)
      first = await resumeRun(this.deps, id, {}, { onEvent });
    const secondsLeft = Math.max(0, seconds - (performance.now() - startedAt) / 1000);
    const result = await followBatches(this.deps, first, { onEvent }, { signal, seconds: secondsLeft });
    if (options.streamText) await new UserText(this.deps.store, options.onEvent).finish(result);
    return result;
  }

  /** Stops a run wherever it executes. That waits for a `once` tool to end, and so can take a while. */
  cancel(id: string, observer: Observer = {}): ActiveRun {
    const others = this.active.of(id);
    for (const other of others) other.cancel();
    return this.#begin(observer, async (own) => {
      own.onRun?.(id);
      await Promise.allSettled(others.map(({ result }) => result));
      return withBatchesStopped(this.deps, await cancelRun(this.deps, id), own.onEvent);
    });
  }

  find(id: string): Promise<Run | undefined> {
    return this.deps.store.runs.find(id);
  }

  list(filter: Parameters<Runs["list"]>[0]): Promise<Run[]> {
    return this.deps.store.runs.list(filter);
  }

  /** A run's result as it was last stored, without the work of a step that is in progress. */
  resultOf(run: Run): Promise<Result> {
    return resultOf(this.deps.store, run);
  }

  /** Resolves once a run's status, owner or node is no longer as in `run`, or with false if the signal fires. */
  untilChanged(run: Run, signal: AbortSignal): Promise<boolean> {
    return untilChanged(this.deps.store, run, signal);
  }

  /** What a run has asked of people, and who has answered. */
  requests(id: string): ReturnType<Inbox["all"]> {
    return this.deps.store.inbox.all(id);
  }

  #begin(
    observer: Observer,
    work: (own: Observer) => Promise<Result>,
    { detach }: { detach?: boolean } = {},
  ): ActiveRun {
    const { deps } = this;
    const complete = async (given: Observer, active: ActiveRun): Promise<Result> => {
      const text = given.streamText ? new UserText(deps.store, given.onEvent) : undefined;
      const own = text ? { ...given, onEvent: text.onEvent } : given;
      const result = await this.#seeThrough(await work(own), own, { active, detach });
      await text?.finish(result);
      own.onResult?.(result);
      return result;
    };
    const tracked = (own: Observer, active: ActiveRun): Promise<Result> =>
      deps.lifetime.track(() => complete(own, active)).catch((error) => Promise.reject(asAwfError(error)));
    return this.active.add(new ActiveRun(tracked, observer));
  }

  /** Stays with a run while its caller can take it further, by answering or by waiting for its batches. */
  async #seeThrough(
    first: Result,
    observer: Observer,
    { active, detach }: { active: ActiveRun; detach?: boolean },
  ): Promise<Result> {
    const { deps } = this;
    const { signal, leavesBatch, onEvent } = observer;
    let result = await promptWhileWaiting(deps, first, observer);
    const hasSlept = result.code === "batch";
    while (result.code === "batch" && !detach && !signal?.aborted && !deps.lifetime.isClosed)
      result = await promptWhileWaiting(
        deps,
        await followBatches(deps, result, observer, { signal }),
        observer,
      );
    if (!signal?.aborted) return result;

    // A caller that was only watching another process, or a batch, gets the end of the cancelled run too.
    if (result.status === "running" && (active.isCancelled || (hasSlept && !leavesBatch)))
      result = await cancelRun(deps, result.run);
    return result.status === "cancelled" ? withBatchesStopped(deps, result, onEvent) : result;
  }
}

/** Whether a caller who asks about a run resumes it. `missing` is tried too, since this process may have the tool. */
function shouldResume(result: Result): boolean {
  return isStalled(result) || result.code === "missing";
}
