import { setTimeout as sleep } from "node:timers/promises";
import type { ToolRunnableConfig } from "@langchain/core/tools";
import { AwfError } from "../../spec/errors.js";
import type { Failure } from "../../spec/run/result.js";
import { pathOfCall } from "../../store/runs/journal.js";
import { MODEL_SEARCHES } from "../../tools/origin.js";
import { type ExecutorDeps, failureOf, type Step } from "../step.js";
import type { Attempt } from "./attempt.js";

/** How long the code must be idle before an earlier effect counts as one that it is not going to ask for again. */
const IDLE = { checks: 50, ms: 20 };

/** Takes a code node's tool calls through the gate during one step. */
export class ToolCalls {
  /** Approved calls that could not be made. The code may go on, but the run's result must name them. */
  readonly failures: Failure[] = [];
  readonly #counts = new Map<string, number>();
  readonly #stored: Set<string>;
  /** The tool of each `once` call that an earlier attempt made and this one has yet to ask for, by path. */
  readonly #earlierEffects: Map<string, string>;
  /** The searches that may use a search model, which is as many as the plan allows for. */
  readonly #searches: Set<string>;
  #held = 0;

  constructor(
    private readonly services: ExecutorDeps<"code">["services"],
    private readonly step: Step,
    private readonly attempt: Attempt,
  ) {
    const earlier = services.gateway.deps.journal.earlierCalls(step.path);
    const effects = earlier.filter(({ kind, state }) => kind === "once" && state !== "error");
    const searches = earlier.filter(({ name }) => MODEL_SEARCHES.tools.includes(name));
    this.#stored = new Set(earlier.map(({ path }) => path));
    this.#earlierEffects = new Map(effects.map(({ path, name }) => [path, name]));
    this.#searches = new Set(searches.map(({ path }) => path));
  }

  async call(name: string, args: unknown, callerConfig: ToolRunnableConfig): Promise<unknown> {
    const { gate, permissions } = this.services;
    const path = pathOfCall(this.step.path, name, args, this.#counts);
    const isSearch = MODEL_SEARCHES.tools.includes(name);
    const isByKeyword = isSearch && this.#searches.add(path).size > MODEL_SEARCHES.perStep;
    const isByModel = callerConfig.toolCall !== undefined;
    const make = await gate.prepare({ name, args, path, permissions, isByKeyword, isByModel, callerConfig });
    this.#earlierEffects.delete(path);
    if (!this.#stored.has(path)) await this.#letEarlierEffectsPass(name);
    try {
      return await make();
    } catch (error) {
      if (error instanceof AwfError && error.code === "stale_approval")
        this.failures.push(failureOf(this.step, error));
      throw error;
    }
  }

  /**
   * The gate asks a person if a new call may be a changed form of an earlier one. Parallel code may merely have
   * reached the new call first, so that call is held while the code can still ask for the earlier one.
   */
  async #letEarlierEffectsPass(name: string): Promise<void> {
    const { attempt } = this;
    const mayRepeat = (): boolean => [...this.#earlierEffects.values()].includes(name);
    this.#held++;
    for (let idle = 0; idle < IDLE.checks && mayRepeat() && !attempt.signal.aborted; ) {
      await sleep(IDLE.ms);
      idle = attempt.callsInFlight > this.#held ? 0 : idle + 1;
    }
    this.#held--;
  }
}
