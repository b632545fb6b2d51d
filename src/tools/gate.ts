import { untilAborted } from "../spec/abort.js";
import { AwfError, describeIssues, messageOf } from "../spec/errors.js";
import type { Emit } from "../spec/events.js";
import type { Tool, ToolContext } from "../spec/tool.js";
import type { Json } from "../spec/values.js";
import { hashOf } from "../store/hash.js";
import type { Call, Journal, Outcome } from "../store/journal.js";

export interface GateParts {
  run: string;
  tools: ReadonlyMap<string, Tool>;
  journal: Journal;
  data: Json | undefined;
  signal: AbortSignal;
  emit: Emit;
  /** Answers from the journal alone. */
  replay: boolean;
}

/** Carries every tool call of a run. */
export class Gate {
  constructor(private readonly parts: GateParts) {}

  describe(name: string): Tool | undefined {
    return this.parts.tools.get(name);
  }

  /** The call's result as JSON, from the journal if it is there. A tool's own error is thrown as `tool`. */
  async call(name: string, args: unknown, path: string, { endsStep = false } = {}): Promise<unknown> {
    const { journal, emit } = this.parts;
    const json = JSON.stringify(args);
    const call: Call = { kind: "tool", name, path, hash: hashOf(`${name} ${json}`) };
    const outcome = (await journal.find(call)) ?? (await this.#make(call, JSON.parse(json), endsStep));
    if (outcome.state === "started") {
      const message = `The run stopped while the tool ${name} was at work, so nobody knows if it took effect.`;
      throw new AwfError("unknown_outcome", message);
    }
    emit({ type: "tool", path, tool: name, ok: outcome.state === "ok" });
    if (outcome.state === "error") throw new AwfError(outcome.code, outcome.message);
    return outcome.value;
  }

  async #make(call: Call, args: unknown, endsStep: boolean): Promise<Outcome> {
    const { run, journal, data, signal, replay } = this.parts;
    const tool = this.describe(call.name);
    if (replay || !tool)
      throw new AwfError("diverged", `The journal has no such call of ${call.name} at ${call.path}.`);
    signal.throwIfAborted();
    const context = { signal, data, idempotencyKey: `${run}/${call.path}/${call.hash}` };
    const isOnce = tool.effect === "once";
    if (isOnce) await journal.record(call, { state: "started" });
    let outcome: Outcome;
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
    const result = await tool.run(data, context);
    return typeof result === "string" ? result : JSON.parse(JSON.stringify(result) ?? "null");
  } catch (cause) {
    if (cause instanceof AwfError) throw cause;
    throw new AwfError("tool", `The tool ${tool.name} failed: ${messageOf(cause)}`, { cause });
  }
}
