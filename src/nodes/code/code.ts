import { AwfError, asAwfError, errorScopeOf, messageOf } from "../../spec/errors.js";
import { copyAsJson } from "../../spec/large-values.js";
import { isOwnCode } from "../../spec/own-code.js";
import type { Failure } from "../../spec/run/result.js";
import type { Tool } from "../../spec/tool.js";
import type { Scope } from "../../spec/values.js";
import type { CallOutcome, JournalCall } from "../../store/runs/journal.js";
import { toStorable } from "../../tools/run-tool.js";
import { resultParser } from "../result.js";
import type { Executor, ExecutorDeps, Step } from "../step.js";
import { Attempt } from "./attempt.js";
import { GatewayChatModel } from "./chat-model.js";
import { copyOfFields, fieldHasher } from "./fields.js";
import { gatedTool } from "./langchain-tool.js";
import { ModelCalls } from "./model-calls.js";
import { ToolCalls } from "./tool-calls.js";

/** What the journal keeps of a code node that has returned. */
type Finished = { result: unknown; failures: Failure[] };

/**
 * Runs a user's function. One that was stopped runs again from its start, and the journal answers the calls that it
 * had made. Its outcome is journaled too, so that a finished item does not run again and a replay needs no code.
 */
export function codeExecutor(deps: ExecutorDeps<"code">): Executor {
  const { journal, replay } = deps.services.gateway.deps;
  const hashFields = fieldHasher();
  const parseResult = resultParser(deps.work, deps);

  const finish = async (step: Step): Promise<Finished> => {
    const hash = hashFields(step.scope);
    const call: JournalCall = {
      kind: "code",
      name: deps.work.code,
      path: `${step.path}/code`,
      hash,
      startedAt: Date.now(),
    };
    const stored = await journal.find<Finished>(call);
    if (stored?.state === "ok") return stored.value;
    // Later work may depend on a nested failure, so that stands. Any other gets a new try, with code that may be mended.
    const isNested = step.isItem || step.within.length > 0;
    if (stored?.state === "error" && (replay || (isNested && errorScopeOf(stored) === "step")))
      throw new AwfError(stored.code, stored.message);
    if (replay) throw new AwfError("diverged", `The journal has no result of ${call.name} at ${step.path}.`);

    const record = (outcome: CallOutcome): Promise<unknown> => journal.record(call, outcome);
    try {
      const { result, failures } = await runCode(deps, step, hash);
      const value = { result: parseResult(result, step), failures };
      await record({ state: "ok", value });
      return value;
    } catch (thrown) {
      const { code, message } = asAwfError(thrown);
      if (errorScopeOf({ code }) === "step" || code === "unavailable" || code === "cut_off")
        await record({ state: "error", code, message });
      throw thrown;
    }
  };

  return async (step) => {
    const { result, failures } = await finish(step);
    step.progress.failures.push(...failures);
    return result;
  };
}

async function runCode(deps: ExecutorDeps<"code">, step: Step, fieldsHash: string): Promise<Finished> {
  const { work, services } = deps;
  const { gate } = services;
  const entry = gate.describe(work.code);
  if (!isOwnCode(entry)) throw new AwfError("missing", `This process does not have the code ${work.code}.`);
  const code = entry.ownCode as (fields: Scope, context: object) => unknown;

  const attempt = new Attempt(services.signal);
  const modelCalls = new ModelCalls(deps, step, fieldsHash);
  const toolCalls = new ToolCalls(services, step, attempt);
  const context = {
    model: new GatewayChatModel({
      ask: (request) => attempt.call(() => modelCalls.ask(request)),
      reasonings: new Map(),
      stepSignal: attempt.signal,
    }),
    tools: (work.tools ?? []).map((name) =>
      gatedTool(gate.describe(name) as Tool, (args, config) =>
        attempt.call(() => toolCalls.call(name, args, config)),
      ),
    ),
    signal: attempt.signal,
    data: gate.data === undefined ? undefined : copyAsJson(gate.data),
  };
  const result = await attempt.run(async () => {
    try {
      return toStorable(await gate.outsideGraph(() => code(copyOfFields(step.scope), context)));
    } catch (cause) {
      if (cause instanceof AwfError && errorScopeOf(cause) === "step") throw cause;
      throw new AwfError("exception", `The code of ${step.node} failed: ${messageOf(cause).trim()}`, {
        cause,
      });
    }
  });
  return { result, failures: toolCalls.failures };
}
