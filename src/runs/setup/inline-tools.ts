import { randomUUID } from "node:crypto";
import { statOf } from "../../files/text.js";
import { readWorkflowFile } from "../../files/workflow-file.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError } from "../../spec/errors.js";
import { pick } from "../../spec/objects.js";
import type { Verdict } from "../../spec/run/result.js";
import { isUnfinished } from "../../spec/run/result.js";
import type { Spec } from "../../spec/schema.js";
import type { AnyTool } from "../../spec/tool.js";
import type { Fingerprint, RunOptions, WorkflowIdentity } from "../../store/runs/run.js";
import type { Runs } from "../../store/runs/runs.js";
import type { CompiledWorkflow } from "./identity.js";
import {
  canSupply,
  fingerprintOf,
  haveSameTools,
  isSameFingerprint,
  matchScore,
  onlyMatch,
} from "./identity.js";

/** The most compiled workflows of one name, and the most tool lists of recent runs, that are kept. */
const KEPT = 100;
/** How many of a name's latest runs are read for signs of other workflows with that name. */
const RUNS_SEARCHED = 200;

/**
 * Inline tools are the code in a workflow's definition. No store can keep them, so a resume must find them in
 * this process. It must never take those of another workflow that has the same name.
 */
export class InlineTools {
  readonly #compiled = new Map<string, CompiledWorkflow[]>();
  /** The tools of this process's recent runs, by the `instance` in their identity. The least recently used is first. */
  readonly #recent = new Map<string, readonly AnyTool[]>();
  /** The tools of this process's unfinished runs, by run id. */
  readonly #pinned = new Map<string, readonly AnyTool[]>();

  constructor(private readonly runs: Runs) {}

  /** Makes a workflow's tools available to the runs that other processes have started. */
  register(workflow: Workflow): void {
    if (workflow.tools.length === 0) return;
    const own = fingerprintOf(workflow);
    const known = this.#compiled.get(workflow.spec.name) ?? [];
    const same = known.find((one) => isSameFingerprint(one, own));
    const isAmbiguous =
      same !== undefined && (same.isAmbiguous || !haveSameTools(same.workflow.tools, workflow.tools));
    const others = known.filter((one) => one !== same).slice(1 - KEPT);
    this.#compiled.set(workflow.spec.name, [...others, { ...own, workflow, isAmbiguous }]);
  }

  /** Returns what a new run or job must store to find this workflow's tools again. */
  identify(workflow: Workflow): WorkflowIdentity {
    const { spec, tools, file } = workflow;
    const own = fingerprintOf(workflow);
    // A run loads a file's tools from that file again.
    if (file !== undefined || tools.length === 0) return { ...own, tools: [], others: [] };

    const [instance = randomUUID()] =
      [...this.#recent].find(([, known]) => haveSameTools(known, tools)) ?? [];
    this.#recent.delete(instance);
    this.#recent.set(instance, tools);
    for (const oldest of [...this.#recent.keys()].slice(0, -KEPT)) this.#recent.delete(oldest);

    // A program may compile a workflow and also build it anew for each run. That one is not another workflow.
    const isOther = (one: CompiledWorkflow): boolean =>
      isSameFingerprint(one, own) ? one.isAmbiguous : !haveSameTools(one.workflow.tools, tools);
    const others = this.#candidates(spec)
      .filter(isOther)
      .map((one) => pick(one, ["spec", "source"]));
    return { ...own, instance, tools: tools.map(({ name }) => name), others };
  }

  pin(run: string, tools: readonly AnyTool[]): void {
    if (tools.length > 0) this.#pinned.set(run, tools);
  }

  /** Frees a run's tools, unless the run has yet to end. */
  release(run: string, verdict: Verdict): void {
    if (!isUnfinished(verdict)) this.#pinned.delete(run);
  }

  /** The inline tools of a stored run or job. `passed` is the workflow that its caller has named, if any. */
  async find(
    { id = "", identity, modules = [] }: Pick<RunOptions, "identity" | "modules"> & { id?: string },
    spec: Spec,
    passed?: Workflow,
  ): Promise<readonly AnyTool[]> {
    const pinned = this.#pinned.get(id);
    if (pinned) return pinned;
    // A file that is gone gives no tools, and the run then names those that it lacks.
    const files = await Promise.all(modules.filter(statOf).map(readWorkflowFile));
    const fromFiles = files.flatMap(({ tools }) => tools);
    const own =
      this.#recent.get(identity?.instance ?? "") ?? (await this.#ofSameName(spec, identity, passed));
    const lost = identity?.shadowed?.find((name) => own.every((tool) => tool.name !== name));
    if (lost)
      throw new AwfError("missing", `It needs its workflow's own tool ${lost}. Compile that workflow first.`);
    return identity?.tools.length ? [...fromFiles, ...own] : [...own, ...fromFiles];
  }

  /** The tools of the workflow that a run belongs to. Throws `missing` if that cannot be told. */
  async #ofSameName(
    spec: Spec,
    identity: WorkflowIdentity | undefined,
    passed?: Workflow,
  ): Promise<readonly AnyTool[]> {
    if (identity?.tools.length === 0) return passed?.tools ?? [];
    const candidates = this.#candidates(spec);
    const others = await this.#otherWorkflows(spec, identity);
    const match = onlyMatch(candidates, identity, others);
    if (match && (!passed || matchScore(match, identity) >= matchScore(fingerprintOf(passed), identity)))
      return match.workflow.tools;

    // Where awf cannot tell, the caller's word decides, unless that workflow is known to be another one.
    const given = passed && fingerprintOf(passed);
    if (given && others.every((other) => matchScore(given, other) <= matchScore(given, identity)))
      return passed.tools;
    if (candidates.length === 0 && !passed) return [];
    throw new AwfError(
      "missing",
      `awf cannot tell which workflow named "${spec.name}" this run belongs to, so no tool was called. ` +
        "Run the right one on the run's thread, with null as its input. To prevent this, give each workflow its own name.",
    );
  }

  #candidates(spec: Spec): CompiledWorkflow[] {
    return (this.#compiled.get(spec.name) ?? []).filter(({ workflow }) => canSupply(workflow, spec));
  }

  /** The workflows that this run saw beside its own, and those whose later runs saw this one beside theirs. */
  async #otherWorkflows({ name }: Spec, own: WorkflowIdentity | undefined): Promise<Fingerprint[]> {
    if (!own) return [];
    const runs = await this.runs.list({ workflow: name, limit: RUNS_SEARCHED });
    const identities = runs.flatMap(({ options }) => options.identity ?? []);
    return [
      ...own.others,
      ...identities.filter(({ others }) => others.some((other) => isSameFingerprint(other, own))),
    ];
  }
}
