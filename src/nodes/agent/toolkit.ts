import type { ToolCall } from "../../models/model.js";
import { AwfError, asAwfError, choices, errorScopeOf } from "../../spec/errors.js";
import { DEFAULTS, type Spec } from "../../spec/schema.js";
import type { Tool } from "../../spec/tool.js";
import { asText, isRecord, plural, type Scope, tryParseJson } from "../../spec/values.js";
import { pathOfCall } from "../../store/runs/journal.js";
import { MODEL_SEARCHES } from "../../tools/origin.js";
import { ResultPager } from "../../tools/paging.js";
import type { SearchableTool } from "../../tools/tool-search.js";
import { pool } from "../fan-out/pool.js";
import type { Setup } from "../step.js";
import { failureOf, newReport, type Report, type Step } from "../step.js";
import { type Briefing, TOOL_LOOP } from "./briefing.js";

type Ready = (report: Report) => Promise<unknown>;

/** An agent's tools during one step: what its calls give. */
export class Toolkit {
  readonly succeeded = new Set<string>();
  readonly #found: Set<string>;
  readonly #uses = new Map<string, number>();
  readonly #counts = new Map<string, number>();
  #pages: ResultPager | undefined;
  #searches = 0;

  constructor(
    private readonly setup: Setup<"agent">,
    private readonly briefing: Briefing,
    private readonly step: Step,
  ) {
    this.#found = new Set(setup.work.requires);
  }

  /**
   * The tools that the agent has had a use for so far: its own or those that it has found, and the pager once a result
   * was too long. The journal knows a request by these, and not by all that are offered.
   */
  get known(): string[] {
    const { tools, finder } = this.briefing;
    const own = finder ? tools.filter(({ name }) => name === finder.name || this.#found.has(name)) : tools;
    return [...own, ...(this.#pager ? [this.#pager] : [])].map(({ name }) => name);
  }

  /** It can be called once there is a result to read on in. */
  get #pager(): Tool | undefined {
    return this.#pages?.isUsed ? this.#pages.tool : undefined;
  }

  /**
   * The results of a turn's calls, in their order, each of at most `length` characters. A call that waits for a person
   * holds up none of the others.
   */
  async callAll(given: (ToolCall & { id: string })[], length: number): Promise<string[]> {
    const { step, setup } = this;
    const pages = (this.#pages ??= new ResultPager(this.briefing.helperNames.pager));
    pages.length = length;
    const calls = given.map((call) => this.#unwrapped(call));
    const ready = await Promise.all(calls.map((call) => this.#prepare(call)));
    const reports = calls.map(newReport);
    const results: string[] = [];
    const waits: AwfError[] = [];
    try {
      await pool(calls.length, TOOL_LOOP.atOnce, setup.services.signal, async (index) => {
        const { name } = calls[index] as ToolCall;
        try {
          const result = await (ready[index] as Ready)(reports[index] as Report);
          this.succeeded.add(name);
          if (name === this.briefing.finder?.name)
            for (const tool of result as SearchableTool[]) this.#found.add(tool.name);
          results[index] = asText(result) || "Done.";
        } catch (thrown) {
          const error = asAwfError(thrown);
          // The model may carry on, but the result must say that an approved call was never made.
          if (error.code === "stale_approval") reports[index]?.failures.push(failureOf(step, error));
          if (errorScopeOf(error) === "person") waits[index] = error;
          else if (errorScopeOf(error) === "step") results[index] = `Error: ${error.message}`;
          else throw error;
        }
      });
    } finally {
      step.report.failures = step.report.failures.concat(reports.flatMap(({ failures }) => failures));
      step.report.route = step.report.route.concat(reports.flatMap(({ route }) => route));
    }
    const wait = waits.find(Boolean);
    if (wait) throw wait;
    return given.map(({ id }, index) => pages.shorten(id, results[index] as string));
  }

  /** A call through `call_tool` is one of the tool that it names, with that tool's permissions and effects. */
  #unwrapped(call: ToolCall): ToolCall {
    const { finder, helperNames } = this.briefing;
    if (!finder || call.name !== helperNames.caller || !isRecord(call.args)) return call;
    const { name, arguments: args = {} } = call.args;
    return { name: asText(name), args: typeof args === "string" ? tryParseJson(args) : args };
  }

  async #prepare({ name, args }: ToolCall): Promise<Ready> {
    const { work, services, inner } = this.setup;
    const { gate, permissions } = services;
    const refuse =
      (message: string): Ready =>
      () =>
        Promise.reject(new AwfError("tool", message));
    const tool = [this.briefing.finder, this.#pager].find((own) => own?.name === name);
    if (!tool && !this.briefing.tools.some((given) => given.name === name)) {
      return refuse(`there is no tool "${name}". ${choices(this.known)}`);
    }
    if (!isRecord(args)) return refuse("the arguments are not a JSON object.");
    const path = pathOfCall(this.step.path, name, args, this.#counts);
    const child = work.workflows?.[name];
    const isByKeyword = MODEL_SEARCHES.tools.includes(name) && ++this.#searches > MODEL_SEARCHES.aStep;
    if (!child) return gate.prepare({ name, args, path, permissions, tool, isByKeyword });

    const { maxUses = DEFAULTS.maxUses } = child;
    const uses = (this.#uses.get(name) ?? 0) + 1;
    this.#uses.set(name, uses);
    if (uses > maxUses)
      return refuse(`${name} can be called ${plural(maxUses, "time")}, and that is used up.`);
    const enter = await gate.prepare({ name, args, path, permissions, workflow: (child.call as Spec).name });
    const within = [...this.step.within, this.step.node];
    return async (report) => {
      await enter();
      return inner(child)({ ...this.step, node: name, path, within, scope: args as Scope, report });
    };
  }
}
