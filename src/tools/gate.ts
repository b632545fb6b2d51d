import { hashOf, hashOfJson } from "../files/hash.js";
import type { Ranker } from "../memory/ranker.js";
import type { SearchContext } from "../memory/retrieve.js";
import type { RequestQueue } from "../models/gateway/endpoints.js";
import { SHORT_TYPES } from "../spec/data/fields.js";
import { AwfError, asAwfError } from "../spec/errors.js";
import { copyAsJson, isLarge } from "../spec/large-values.js";
import { type Permissions, permissionFor } from "../spec/permissions.js";
import type { Emit } from "../spec/run/events.js";
import type { Probe } from "../spec/run/probe.js";
import type { PersonRequest, Resolution } from "../spec/run/waiting.js";
import { isPureTool, type Tool } from "../spec/tool.js";
import type { Json } from "../spec/values.js";
import type { Approval } from "../store/runs/inbox.js";
import type { CallOutcome, Journal, JournalCall } from "../store/runs/journal.js";
import { approvedArguments } from "./approval.js";
import { ASK_PERSON, questionInput } from "./built-in/ask-person.js";
import { withoutImages } from "./image-results.js";
import { createIsolator } from "./isolate.js";
import { type CallOrigin, ORIGIN } from "./origin.js";
import { deniedError, parseToolArguments, runTool } from "./run-tool.js";

/** Returns a person's answer, or throws to leave the run waiting for it. */
export type AskPerson = (
  path: string,
  request: PersonRequest,
  options?: { round?: number; isByModel?: boolean },
) => Promise<unknown>;

export interface GateDeps {
  run: { id: string; thread: string };
  ranker: Ranker;
  queue: RequestQueue;
  tools: ReadonlyMap<string, Tool>;
  journal: Journal;
  askPerson: AskPerson;
  /** The latest approval request at each path. Such a call needs approval even if its tool no longer does. */
  approvals: ReadonlyMap<string, Approval>;
  timeout: number;
  data: Json | undefined;
  signal: AbortSignal;
  emit: Emit;
  /** Answer only from the journal, and never call a tool. */
  replay: boolean;
  probe?: Probe;
  /** Called with each tool call before the journal lookup. */
  peek?: (path: string, asked: { args: unknown }) => void;
}

export interface ToolRequest extends Pick<CallOrigin, "callerConfig"> {
  name: string;
  args: unknown;
  path: string;
  permissions: readonly Permissions[];
  /** Set for an agent's helper, such as the pager, which is not among the run's tools. */
  tool?: Tool;
  /** Set for a call of a workflow. The gate only authorizes it, and the caller then runs it. */
  workflow?: string;
  /** A checkpoint follows this call at once. */
  endsStep?: boolean;
  /** The search exceeds the number that the plan allows for, so it must not use a search model. */
  isByKeyword?: boolean;
  /** A model has made the call, and is told if it is refused. */
  isByModel?: boolean;
  /** The caller can show images to a model. Any other gets the text of a result that has them. */
  takesImages?: boolean;
}

type Outcome = Exclude<CallOutcome, { state: "started" }>;
type PreparedCall = ToolRequest & { call: JournalCall };

/** Handles every tool call of a run. Returns the journaled result, or checks permissions and calls the tool. */
export class Gate {
  /** Runs user code without the LangGraph config of the run. */
  readonly outsideGraph = createIsolator();

  constructor(private readonly deps: GateDeps) {}

  /** The `data` of the run's context. */
  get data(): Json | undefined {
    return this.deps.data;
  }

  describe(name: string): Tool | undefined {
    return this.deps.tools.get(name);
  }

  /** Returns the result as JSON. A tool's own error is thrown as `tool`, and a refusal as `denied`. */
  async call(request: ToolRequest): Promise<unknown> {
    return (await this.prepare(request))();
  }

  /** Journals a lookup that awf makes for a step, such as its memory, so that a resume gets the same value. */
  async read<T>(name: string, path: string, work: (context: SearchContext) => Promise<T>): Promise<T> {
    const { journal, ranker, replay } = this.deps;
    const call: JournalCall = { kind: "search", name, path: `${path}/${name}`, hash: hashOf(name) };
    const earlier = await journal.find<T>(call);
    if (earlier?.state === "ok") return earlier.value;
    if (replay) throw new AwfError("diverged", `The journal has no ${name} at ${path}.`);
    const value = await work({ ranker, path: call.path });
    await journal.record(call, { state: "ok", value });
    return value;
  }

  /**
   * Looks the call up in the journal, and returns a function that makes it. Prepare all concurrent calls before
   * making any, so that none mistakes another's journal entry for an earlier attempt of its own.
   */
  async prepare(request: ToolRequest): Promise<() => Promise<unknown>> {
    const { name, path, workflow, tool = workflow ? undefined : this.describe(name) } = request;
    // A pure tool changes nothing, so it can share a long list with the run's state.
    const args = tool && isPureTool(tool) && isLarge(request.args) ? request.args : copyAsJson(request.args);
    const kind = workflow ? "workflow" : (tool?.effect ?? "once");
    const call: JournalCall = { kind, name, path, hash: hashOfJson(args, `${name} `) };
    this.deps.peek?.(path, request);
    const stored = await this.deps.journal.find(call);
    return async () => {
      // The keys are listed, because a spread that adds keys is slow enough to show in a large map.
      const { permissions, endsStep, isByKeyword, isByModel, callerConfig } = request;
      const prepared = {
        name,
        args,
        path,
        workflow,
        permissions,
        endsStep,
        isByKeyword,
        isByModel,
        callerConfig,
        tool,
        call,
      };
      const outcome = await this.#outcome(prepared, stored);
      this.deps.emit({ type: "tool", path, tool: name, ok: outcome.state === "ok" });
      if (outcome.state === "error") throw new AwfError(outcome.code, outcome.message);
      return request.takesImages ? outcome.value : withoutImages(outcome.value);
    };
  }

  async #outcome(prepared: PreparedCall, stored: CallOutcome | undefined): Promise<Outcome> {
    if (stored) return stored.state === "started" ? this.#settleUnknown(prepared, stored.round) : stored;
    const earlier = await this.deps.journal.findEarlierEffect(prepared.call);
    if (!earlier) return this.#make(prepared, 0);
    const { retry, result } = await this.#askPerson("repeat", prepared, 0);
    if (retry) return this.#make(prepared, 0);
    return { state: "ok", value: result ?? (earlier.state === "ok" ? earlier.value : "Done.") };
  }

  async #settleUnknown(prepared: PreparedCall, round: number): Promise<Outcome> {
    const { retry, result } = await this.#askPerson("unknown_outcome", prepared, round);
    if (retry) return this.#make(prepared, round + 1);
    const settled: Outcome = { state: "ok", value: result ?? "Done." };
    await this.deps.journal.record(prepared.call, settled);
    return settled;
  }

  /** Continuing might repeat a side effect, which only a person can allow. */
  #askPerson(kind: "unknown_outcome" | "repeat", prepared: PreparedCall, round: number): Promise<Resolution> {
    const { name: tool, args, path } = prepared;
    return this.deps.askPerson(path, { kind, tool, args }, { round }) as Promise<Resolution>;
  }

  async #make(prepared: PreparedCall, round: number): Promise<Outcome> {
    const { journal, signal, replay, emit } = this.deps;
    const { name, path, tool, call, workflow, endsStep } = prepared;
    if (replay || !(tool || workflow))
      throw new AwfError("diverged", `The journal has no such call of ${name} at ${path}.`);
    signal.throwIfAborted();
    const allowed = await this.#authorize(prepared);
    let outcome: Outcome = { state: "ok", value: null };
    if (allowed instanceof AwfError)
      outcome = { state: "error", code: allowed.code, message: allowed.message };
    else if (tool) outcome = await this.#run(tool, allowed, round);
    if (outcome.state === "error" && outcome.code === "unknown_outcome") {
      emit({ type: "warning", message: outcome.message });
      return this.#settleUnknown(prepared, round);
    }
    // A result that goes straight into a checkpoint shares its commit, which halves a loop's commits.
    if (endsStep && call.kind !== "once") journal.recordDeferred(call, outcome);
    else await journal.record(call, outcome);
    return outcome;
  }

  /** Returns the call with its approved arguments, or the reason to refuse it. Throws while approval is pending. */
  async #authorize(prepared: PreparedCall): Promise<PreparedCall | AwfError> {
    const { name, args, path, permissions, tool, workflow } = prepared;
    if (tool && isPureTool(tool)) return prepared;
    const subjects = [tool ?? { name }, ...(workflow ? [{ name: workflow }] : [])];
    const verdicts = subjects.map((subject) => permissionFor(subject, permissions));
    if (verdicts.includes("deny")) return deniedError(name);
    const earlier = this.deps.approvals.get(path);
    if ((!verdicts.includes("ask") && !earlier) || tool === ASK_PERSON) return prepared;
    const approved = await approvedArguments({ name, tool, args, earlier }, async (shown) =>
      this.deps.askPerson(
        path,
        { kind: "approval", tool: name, args: shown },
        { isByModel: prepared.isByModel },
      ),
    );
    return approved instanceof AwfError ? approved : { ...prepared, args: approved };
  }

  async #run(tool: Tool, prepared: PreparedCall, round: number): Promise<Outcome> {
    const { args, path, call, isByKeyword, callerConfig } = prepared;
    const { run, ranker, journal, queue, data, signal, timeout, askPerson } = this.deps;
    const question = tool === ASK_PERSON && questionInput.safeParse(args).data?.question;
    if (question) {
      const answer = await askPerson(path, { kind: "question", question, type: SHORT_TYPES.string });
      return { state: "ok", value: answer };
    }
    const isOnce = tool.effect === "once";
    const slot = queue.acquire(Infinity, signal);
    if (slot) await slot;
    let probed: ReturnType<Probe> | undefined;
    try {
      call.startedAt = Date.now();
      if (isOnce) await journal.record(call, { state: "started", round });
      probed = this.deps.probe?.({ kind: "tool", path, tool: tool.name, args });
      const callPath = `${path}/${call.hash}`;
      const origin = {
        run,
        callerConfig,
        searchContext: isByKeyword ? undefined : { ranker, path: callPath },
      };
      const context = { signal, data, idempotencyKey: `${run.id}/${callPath}`, [ORIGIN]: origin };
      const invoke = (): Promise<unknown> => runTool(tool, parseToolArguments(tool, args), context, timeout);
      const work = isPureTool(tool) ? invoke : (): Promise<unknown> => this.outsideGraph(invoke);
      const value = await (probed?.within?.(work) ?? work());
      probed?.end({ result: value });
      return { state: "ok", value };
    } catch (thrown) {
      const { code, message } = asAwfError(thrown);
      probed?.end({ error: { code, message } });
      signal.throwIfAborted();
      if (code === "store" || code === "lease_lost" || code === "batch") throw thrown;
      return { state: "error", code: isOnce && code === "unknown_outcome" ? code : "tool", message };
    } finally {
      queue.release();
    }
  }
}
