import type { ChatMessage, ToolCall, ToolSpec } from "../../models/model.js";
import { AwfError, asAwfError, choices, errorScopeOf, isWait } from "../../spec/errors.js";
import { DEFAULTS, type Spec } from "../../spec/schema.js";
import type { Tool } from "../../spec/tool.js";
import { asText, isRecord, plural, type Scope, tryParseJson } from "../../spec/values.js";
import { pathOfCall } from "../../store/runs/journal.js";
import { hasImages, type ResultWithImages, withoutImages } from "../../tools/image-results.js";
import { MODEL_SEARCHES } from "../../tools/origin.js";
import { ResultPager } from "../../tools/paging.js";
import { passagesInResult } from "../citations/passages.js";
import { pool } from "../fan-out/pool.js";
import {
  addCitations,
  type ExecutorDeps,
  failureOf,
  newProgress,
  type Step,
  type StepProgress,
} from "../step.js";
import { type PreparedAgent, TOOL_LOOP } from "./prepare.js";
import { resultMessages } from "./result-messages.js";

type CallRunner = (progress: StepProgress) => Promise<unknown>;

/** Runs an agent's tool calls during one step, and tracks which tools it has found and used. */
export class Toolkit {
  readonly succeeded = new Set<string>();
  readonly #found: Set<string>;
  readonly #workflowUses = new Map<string, number>();
  readonly #callCounts = new Map<string, number>();
  readonly #images: string[] = [];
  #pager: ResultPager | undefined;
  #searches = 0;

  constructor(
    private readonly deps: ExecutorDeps<"agent">,
    private readonly prepared: PreparedAgent,
    private readonly step: Step,
  ) {
    this.#found = new Set(deps.work.requires);
  }

  /**
   * The tools that go into a request's hash in the journal: the agent's own tools or those that it has found so
   * far, and the pager once a result was too long. A request can list more tools than these.
   */
  get known(): string[] {
    const { tools, searchTool } = this.prepared;
    const own = tools.filter(({ name }) => !searchTool || name === searchTool.name || this.#found.has(name));
    return [...own, ...(this.#pagerTool ? [this.#pagerTool] : [])].map(({ name }) => name);
  }

  /** The pager can be called only after a result has been shortened. */
  get #pagerTool(): Tool | undefined {
    return this.#pager?.isUsed ? this.#pager.tool : undefined;
  }

  /**
   * Runs one turn's calls, and returns their results in order, each with at most `maxLength` characters. A call
   * that waits for a person or a batch does not block the others.
   */
  async callAll(given: (ToolCall & { id: string })[], maxLength: number): Promise<ChatMessage[]> {
    const { step, deps } = this;
    const pager = (this.#pager ??= new ResultPager(this.prepared.helperNames.pager));
    pager.length = maxLength;
    const calls = given.map((call) => this.#unwrapped(call));
    const runners = await Promise.all(calls.map((call) => this.#prepare(call)));
    const progresses = calls.map(newProgress);
    const results: (string | ResultWithImages)[] = [];
    const waits: AwfError[] = [];
    const concurrency = Math.min(TOOL_LOOP.concurrency, deps.services.maxConcurrency ?? Infinity);
    try {
      await pool(calls.length, concurrency, deps.services.signal, async (index) => {
        const { name } = calls[index] as ToolCall;
        try {
          const result = await (runners[index] as CallRunner)(progresses[index] as StepProgress);
          this.succeeded.add(name);
          // What a workflow returns may be a model's words, and not something that was retrieved.
          if (step.passages && !deps.work.workflows?.[name])
            (progresses[index] as StepProgress).passages = passagesInResult(name, withoutImages(result));
          if (name === this.prepared.searchTool?.name)
            for (const tool of result as ToolSpec[]) this.#found.add(tool.name);
          results[index] = hasImages(result) ? result : asText(result) || "Done.";
        } catch (thrown) {
          const error = asAwfError(thrown);
          // The model may continue, but the result must say that an approved call was never made.
          if (error.code === "stale_approval") progresses[index]?.failures.push(failureOf(step, error));
          if (isWait(error)) waits[index] = error;
          else if (errorScopeOf(error) === "step") results[index] = `Error: ${error.message}`;
          else throw error;
        }
      });
    } finally {
      step.progress.failures = step.progress.failures.concat(progresses.flatMap(({ failures }) => failures));
      step.progress.route = step.progress.route.concat(progresses.flatMap(({ route }) => route));
      addCitations(step.progress, progresses);
    }
    const wait = waits.find(Boolean);
    if (wait) throw wait;
    return resultMessages(given, results, pager, this.#images, deps.work.maxResultBytes);
  }

  /** Turns a `call_tool` call into a call of the named tool, so that its permissions and effect apply. */
  #unwrapped(call: ToolCall): ToolCall {
    const { searchTool, helperNames } = this.prepared;
    if (!searchTool || call.name !== helperNames.caller || !isRecord(call.args)) return call;
    const { name, arguments: args = {} } = call.args;
    return { name: asText(name), args: typeof args === "string" ? tryParseJson(args) : args };
  }

  async #prepare({ name, args }: ToolCall): Promise<CallRunner> {
    const { work, services, inner } = this.deps;
    const { gate, permissions } = services;
    const tool = [this.prepared.searchTool, this.#pagerTool].find((own) => own?.name === name);
    if (!tool && !this.prepared.tools.some((given) => given.name === name)) {
      return refuse(`there is no tool "${name}". ${choices(this.known)}`);
    }
    if (!isRecord(args)) return refuse("the arguments are not a JSON object.");
    const path = pathOfCall(this.step.path, name, args, this.#callCounts);
    const child = work.workflows?.[name];
    const isByKeyword = MODEL_SEARCHES.tools.includes(name) && ++this.#searches > MODEL_SEARCHES.perStep;
    if (!child)
      return gate.prepare({
        name,
        args,
        path,
        permissions,
        tool,
        isByKeyword,
        isByModel: true,
        takesImages: true,
      });

    const { call, maxUses = DEFAULTS.maxUses } = child;
    const uses = (this.#workflowUses.get(name) ?? 0) + 1;
    this.#workflowUses.set(name, uses);
    if (uses > maxUses)
      return refuse(`${name} can be called ${plural(maxUses, "time")}, and that is used up.`);
    const authorize = await gate.prepare({
      name,
      args,
      path,
      permissions,
      workflow: (call as Spec).name,
      isByModel: true,
    });
    const within = [...this.step.within, this.step.node];
    return async (progress) => {
      await authorize();
      return inner(child)({ ...this.step, node: name, path, within, scope: args as Scope, progress });
    };
  }
}

function refuse(message: string): CallRunner {
  return () => Promise.reject(new AwfError("tool", message));
}
