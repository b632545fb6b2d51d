import { inspect } from "node:util";
import { untilAborted } from "../spec/abort.js";
import { AwfError, describeIssues, messageOf } from "../spec/errors.js";
import type { Emit } from "../spec/events.js";
import type { Tool, ToolContext } from "../spec/tool.js";
import type { Json } from "../spec/values.js";
import type { Request, Resolution } from "../spec/waiting.js";
import { hashOf } from "../store/hash.js";
import type { Call, Journal, Outcome } from "../store/journal.js";

/** Gives a person's answer, or throws to leave the run waiting for it. */
export type AskPerson = (path: string, request: Request, round?: number) => Promise<unknown>;

export interface GateParts {
  run: string;
  tools: ReadonlyMap<string, Tool>;
  journal: Journal;
  askPerson: AskPerson;
  data: Json | undefined;
  signal: AbortSignal;
  emit: Emit;
  /** Answers from the journal alone. */
  replay: boolean;
}

type Ended = Exclude<Outcome, { state: "started" }>;

/** Carries every tool call of a run. */
export class Gate {
  constructor(private readonly parts: GateParts) {}

  describe(name: string): Tool | undefined {
    return this.parts.tools.get(name);
  }

  /** The call's result as JSON, from the journal if it is there. A tool's own error is thrown as `tool`. */
  async call(name: string, args: unknown, path: string, { endsStep = false } = {}): Promise<unknown> {
    const json = JSON.stringify(args);
    const kind = this.describe(name)?.effect ?? "once";
    const outcome = await this.#outcome(
      { kind, name, path, hash: hashOf(`${name} ${json}`) },
      json,
      endsStep,
    );
    this.parts.emit({ type: "tool", path, tool: name, ok: outcome.state === "ok" });
    if (outcome.state === "error") throw new AwfError(outcome.code, outcome.message);
    return outcome.value;
  }

  async #outcome(call: Call, json: string, endsStep: boolean): Promise<Ended> {
    const { journal, askPerson } = this.parts;
    const own = await journal.find(call);
    const earlier = own ? { outcome: own, isSame: true } : await journal.findEffect(call);
    if (earlier?.isSame && earlier.outcome.state !== "started") return earlier.outcome;
    const args: unknown = JSON.parse(json);
    if (!earlier) return this.#make(call, args, endsStep, 0);

    // Going on might repeat an effect, which only a person can allow.
    const { outcome, isSame } = earlier;
    const round = outcome.state === "started" ? outcome.round : 0;
    const request = { kind: isSame ? "unknown_outcome" : "repeat", tool: call.name, args } as const;
    const resolution = (await askPerson(call.path, request, round)) as Resolution;
    if (resolution.retry) return this.#make(call, args, endsStep, round + 1);
    const settled: Ended = {
      state: "ok",
      value: resolution.result ?? (outcome.state === "ok" ? outcome.value : "Done."),
    };
    if (own) await journal.record(call, settled);
    return settled;
  }

  async #make(call: Call, args: unknown, endsStep: boolean, round: number): Promise<Ended> {
    const { run, journal, data, signal, replay } = this.parts;
    const tool = this.describe(call.name);
    if (replay || !tool)
      throw new AwfError("diverged", `The journal has no such call of ${call.name} at ${call.path}.`);
    signal.throwIfAborted();
    const context = { signal, data, idempotencyKey: `${run}/${call.path}/${call.hash}` };
    const isOnce = tool.effect === "once";
    if (isOnce) await journal.record(call, { state: "started", round });
    let outcome: Ended;
    try {
      // A cancel waits for a tool that cannot be repeated, so that its outcome is known.
      const working = runTool(tool, args, context);
      outcome = { state: "ok", value: await (isOnce ? working : untilAborted(working, signal)) };
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof AwfError && error.code === "store") throw error;
      outcome = { state: "error", code: "tool", message: messageOf(error) };
    }
    // A result that goes straight into a checkpoint shares its commit, which halves a loop's commits.
    if (endsStep && !isOnce) journal.recordSoon(call, outcome);
    else await journal.record(call, outcome);
    return outcome;
  }
}

/** Checks the arguments, runs the tool, and gives its result as it will read once stored. */
export async function runTool(tool: Tool, args: unknown, context: ToolContext): Promise<unknown> {
  const { data, error } = tool.input.safeParse(args);
  if (error) throw new AwfError("bad_input", `Bad arguments for ${tool.name}: ${describeIssues(error)}.`);
  try {
    return storable(await tool.run(data, context));
  } catch (cause) {
    if (cause instanceof AwfError) throw cause;
    throw new AwfError("tool", `The tool ${tool.name} failed: ${messageOf(cause)}`, { cause });
  }
}

/** What JSON cannot hold is kept as text. The tool has done its work, so this must not count as a failure. */
function storable(result: unknown): unknown {
  try {
    return typeof result === "string"
      ? result
      : JSON.parse(JSON.stringify(result, withCollections) ?? "null");
  } catch {
    return inspect(result, { depth: 6 });
  }
}

function withCollections(_key: string, value: unknown): unknown {
  return value instanceof Map ? Object.fromEntries(value) : value instanceof Set ? [...value] : value;
}
