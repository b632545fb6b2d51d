import { hashOf } from "../files/hash.js";
import type { Ranker } from "../memory/ranker.js";
import type { SearchContext } from "../memory/retrieve.js";
import type { RequestQueue } from "../models/gateway/endpoints.js";
import { SHORT_TYPES } from "../spec/data/fields.js";
import { AwfError, asAwfError } from "../spec/errors.js";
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
import type { CallOrigin } from "./origin.js";
import { ORIGIN } from "./origin.js";
import { deniedError, parseToolArguments, runTool } from "./run-tool.js";

/** Gives a person's answer, or throws to leave the run waiting for it. */
export type AskPerson = (path: string, request: PersonRequest, round?: number) => Promise<unknown>;

export interface GateDeps {
  run: { id: string; thread: string };
  ranker: Ranker;
  calls: RequestQueue;
  tools: ReadonlyMap<string, Tool>;
  journal: Journal;
  askPerson: AskPerson;
  /** The latest approval request at each path. Such a call needs approval even if its tool no longer does. */
  asked: ReadonlyMap<string, Approval>;
  timeout: number;
  data: Json | undefined;
  signal: AbortSignal;
  emit: Emit;
  /** Answers from the journal alone. */
  replay: boolean;
  probe?: Probe;
  /** Shown each call as it is built. */
  peek?: (path: string, asked: { args: unknown }) => void;
}

export interface ToolRequest {
  name: string;
  args: unknown;
  path: string;
  permissions: readonly Permissions[];
  /** The tool, where it is the caller's own and not the run's. */
  tool?: Tool;
  /** The name of the workflow that the caller runs itself, once the gate has let it. */
  workflow?: string;
  endsStep?: boolean;
  /** A search that is past those that the plan has counted asks no model. */
  isByKeyword?: boolean;
}

type Ended = Exclude<CallOutcome, { state: "started" }>;
type Passage = ToolRequest & { call: JournalCall };

/** Carries every tool call of a run: from the journal if it is there, and otherwise past the permissions to the tool. */
export class Gate {
  constructor(private readonly parts: GateDeps) {}

  describe(name: string): Tool | undefined {
    return this.parts.tools.get(name);
  }

  /** The call's result as JSON. A tool's own error is thrown as `tool`, and a refusal as `denied`. */
  async call(request: ToolRequest): Promise<unknown> {
    return (await this.prepare(request))();
  }

  /** What awf itself reads for a step, such as its memory. It is journaled like a call, so that a resume reads the same. */
  async read<Value>(
    name: string,
    path: string,
    work: (searchContext: SearchContext) => Promise<Value>,
  ): Promise<Value> {
    const { journal, ranker, replay } = this.parts;
    const call: JournalCall = { kind: "search", name, path: `${path}/${name}`, hash: hashOf(name) };
    const earlier = await journal.find<Value>(call);
    if (earlier?.state === "ok") return earlier.value;
    if (replay) throw new AwfError("diverged", `The journal has no ${name} at ${path}.`);
    const value = await work({ ranker, path: call.path });
    await journal.record(call, { state: "ok", value });
    return value;
  }

  /** Calls that run side by side are all prepared first, so that none takes another's entry for an earlier try of its own. */
  async prepare(request: ToolRequest): Promise<() => Promise<unknown>> {
    const { name, path, workflow, tool = workflow ? undefined : this.describe(name) } = request;
    const json = JSON.stringify(request.args);
    const kind = workflow ? "workflow" : (tool?.effect ?? "once");
    const call: JournalCall = { kind, name, path, hash: hashOf(`${name} ${json}`) };
    this.parts.peek?.(path, request);
    const own = await this.parts.journal.find(call);
    return async () => {
      // Spelt out, since a spread that adds keys is slow enough to show in a large map.
      const { permissions, endsStep, isByKeyword } = request;
      const passage = {
        name,
        path,
        workflow,
        permissions,
        endsStep,
        isByKeyword,
        tool,
        call,
        args: JSON.parse(json),
      };
      const outcome = await this.#outcome(passage, own);
      this.parts.emit({ type: "tool", path, tool: name, ok: outcome.state === "ok" });
      if (outcome.state === "error") throw new AwfError(outcome.code, outcome.message);
      return outcome.value;
    };
  }

  async #outcome(passage: Passage, own: CallOutcome | undefined): Promise<Ended> {
    if (own) return own.state === "started" ? this.#settleUnknown(passage, own.round) : own;
    const earlier = await this.parts.journal.findEarlierEffect(passage.call);
    if (!earlier) return this.#make(passage, 0);
    const { retry, result } = await this.#resolution("repeat", passage, 0);
    return retry
      ? this.#make(passage, 0)
      : { state: "ok", value: result ?? (earlier.state === "ok" ? earlier.value : "Done.") };
  }

  async #settleUnknown(passage: Passage, round: number): Promise<Ended> {
    const { retry, result } = await this.#resolution("unknown_outcome", passage, round);
    if (retry) return this.#make(passage, round + 1);
    const settled: Ended = { state: "ok", value: result ?? "Done." };
    await this.parts.journal.record(passage.call, settled);
    return settled;
  }

  /** Going on might repeat an effect, which only a person can allow. */
  async #resolution(
    kind: "unknown_outcome" | "repeat",
    { name: tool, args, path }: Passage,
    round: number,
  ): Promise<Resolution> {
    return (await this.parts.askPerson(path, { kind, tool, args }, round)) as Resolution;
  }

  async #make(passage: Passage, round: number): Promise<Ended> {
    const { journal, signal, replay, emit } = this.parts;
    const { name, path, tool, call, workflow, endsStep } = passage;
    if (replay || !(tool || workflow))
      throw new AwfError("diverged", `The journal has no such call of ${name} at ${path}.`);
    signal.throwIfAborted();
    const allowed = await this.#authorize(passage);
    const outcome: Ended =
      allowed instanceof AwfError
        ? { state: "error", code: allowed.code, message: allowed.message }
        : tool
          ? await this.#run(tool, allowed, round)
          : { state: "ok", value: null };
    if (outcome.state === "error" && outcome.code === "unknown_outcome") {
      emit({ type: "warning", message: outcome.message });
      return this.#settleUnknown(passage, round);
    }
    // A result that goes straight into a checkpoint shares its commit, which halves a loop's commits.
    if (endsStep && call.kind !== "once") journal.recordDeferred(call, outcome);
    else await journal.record(call, outcome);
    return outcome;
  }

  /** Returns the call as it may be made, or why it may not be. Throws while the call waits for a person. */
  async #authorize(passage: Passage): Promise<Passage | AwfError> {
    const { name, args, path, permissions, tool, workflow } = passage;
    if (tool && isPureTool(tool)) return passage;
    const verdicts = [tool ?? { name }, ...(workflow ? [{ name: workflow }] : [])].map((one) =>
      permissionFor(one, permissions),
    );
    if (verdicts.includes("deny")) return deniedError(name);
    const earlier = this.parts.asked.get(path);
    if ((!verdicts.includes("ask") && !earlier) || tool === ASK_PERSON) return passage;
    const approved = await approvedArguments({ name, tool, args, earlier }, async (shown) =>
      this.parts.askPerson(path, { kind: "approval", tool: name, args: shown }),
    );
    return approved instanceof AwfError ? approved : { ...passage, args: approved };
  }

  async #run(tool: Tool, { args, path, call, isByKeyword }: Passage, round: number): Promise<Ended> {
    const { run, ranker, journal, calls, data, signal, timeout, askPerson } = this.parts;
    const question = tool === ASK_PERSON && questionInput.safeParse(args).data?.question;
    if (question)
      return {
        state: "ok",
        value: await askPerson(path, { kind: "question", question, type: SHORT_TYPES.string }),
      };
    const isOnce = tool.effect === "once";
    const turn = calls.acquire(Infinity, signal);
    if (turn) await turn;
    let probed: ReturnType<Probe> | undefined;
    try {
      call.startedAt = Date.now();
      if (isOnce) await journal.record(call, { state: "started", round });
      probed = this.parts.probe?.({ kind: "tool", path, tool: tool.name, args });
      const origin: CallOrigin = {
        run,
        searchContext: isByKeyword ? undefined : { ranker, path: `${path}/${call.hash}` },
      };
      const context = { signal, data, idempotencyKey: `${run.id}/${path}/${call.hash}`, [ORIGIN]: origin };
      const work = (): Promise<unknown> => runTool(tool, parseToolArguments(tool, args), context, timeout);
      const value = await (probed?.within?.(work) ?? work());
      probed?.end({ result: value });
      return { state: "ok", value };
    } catch (thrown) {
      const { code, message } = asAwfError(thrown);
      probed?.end({ error: { code, message } });
      signal.throwIfAborted();
      if (code === "store" || code === "lease_lost") throw thrown;
      return { state: "error", code: isOnce && code === "unknown_outcome" ? code : "tool", message };
    } finally {
      calls.release();
    }
  }
}
