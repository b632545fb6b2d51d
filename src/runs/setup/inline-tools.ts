import { statOf } from "../../files/text.js";
import { readWorkflowFile } from "../../files/workflow-file.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError } from "../../spec/errors.js";
import { pick } from "../../spec/objects.js";
import type { Verdict } from "../../spec/run/result.js";
import { holdsThread } from "../../spec/run/result.js";
import type { Spec } from "../../spec/schema.js";
import type { AnyTool } from "../../spec/tool.js";
import type { RunOptions, WorkflowIdentity } from "../../store/runs/run.js";
import type { KnownWorkflow, WorkflowCode } from "./identity.js";
import {
  acceptsPassed,
  bestMatches,
  canSupply,
  fingerprintOf,
  haveSameTools,
  isSameFingerprint,
} from "./identity.js";

/** The most workflows of one name, and the most ended runs, whose tools are remembered. */
const KEPT = { workflows: 100, endedRuns: 1000 };

/**
 * Inline tools are the functions in a workflow's definition. No store can keep them, so a resume must find them among
 * the workflows that this process knows. It must never take those of another workflow that has the same name.
 */
export class InlineTools {
  /** `compiled` counts the workflows with one fingerprint and different tools that have been compiled. */
  readonly #byName = new Map<string, (KnownWorkflow & { compiled: number })[]>();
  readonly #byRun = new Map<string, (AnyTool | WeakRef<AnyTool>)[]>();
  readonly #ended = new Set<string>();

  /** Remembers a workflow's tools, and returns what a run must store to find them again. */
  register(workflow: Workflow, { isCompiled = false } = {}): WorkflowIdentity {
    const { spec, tools: code, file } = workflow;
    const own = fingerprintOf(workflow);
    // A run loads a file's tools from that file again.
    if (file !== undefined || code.length === 0) return { ...own, tools: [], namesakes: [] };

    const known = this.#byName.get(spec.name) ?? [];
    const same = known.find((one) => isSameFingerprint(one, own));
    const { hasTwin = false, compiled: before = 0 } = same ?? {};
    const isTwin = !haveSameTools(same?.code ?? code, code);
    const compiled = before + Number(isCompiled && (isTwin || before === 0));
    const others = known.filter((one) => !isSameFingerprint(one, own)).slice(1 - KEPT.workflows);
    const entry = { ...own, code, nodes: Object.keys(spec.nodes), compiled, hasTwin: hasTwin || isTwin };
    this.#byName.set(spec.name, [...others, entry]);

    // A program that builds its workflow anew for each run has twins too, but only compiled ones return after a restart.
    const rivals = others.filter((one) => canSupply(one, spec) && !haveSameTools(one.code, code));
    const namesakes = [...rivals, ...(compiled > 1 ? [own] : [])].map((one) => pick(one, ["spec", "source"]));
    return { ...own, tools: code.map(({ name }) => name), namesakes };
  }

  /** Keeps the very tools that a run was started with. */
  attach(run: string, tools: readonly AnyTool[]): void {
    this.#ended.delete(run);
    if (tools.length > 0) this.#byRun.set(run, [...tools]);
  }

  /** Lets go of an ended run's tools. After a failure or a cancel, they are kept only while the program holds them too. */
  release(run: string, { status, resumable }: Verdict): void {
    const tools = this.#byRun.get(run);
    if (!tools || holdsThread({ status })) return;
    if (!resumable) return void this.#byRun.delete(run);
    if (status === "failed" || status === "cancelled")
      this.#byRun.set(
        run,
        tools.map((tool) => (tool instanceof WeakRef ? tool : new WeakRef(tool))),
      );
    const [oldest = ""] = this.#ended.add(run);
    if (this.#ended.size > KEPT.endedRuns && this.#ended.delete(oldest)) this.#byRun.delete(oldest);
  }

  /** The inline tools of a stored run. Throws `missing` if several workflows could be the run's. */
  async find(
    { id, identity, modules = [] }: Pick<RunOptions, "identity" | "modules"> & { id?: string },
    spec: Spec,
    passed?: WorkflowCode,
  ): Promise<readonly AnyTool[]> {
    const attached = this.#byRun
      .get(id ?? "")
      ?.map((tool) => (tool instanceof WeakRef ? tool.deref() : tool));
    const isAttached = attached?.every((tool) => tool !== undefined) ?? false;
    // A file that is gone gives no tools, and the run then names those that it lacks.
    const files = modules.filter(statOf);
    const matches =
      identity?.tools.length === 0 ? [] : bestMatches(this.#byName.get(spec.name) ?? [], spec, identity);
    if (passed && acceptsPassed(passed, identity, { matches, hasFile: files.length > 0, isAttached }))
      return [...(await toolsIn(files.filter((file) => !passed.modules?.includes(file)))), ...passed.code];
    if (isAttached) return attached as AnyTool[];

    const code = matches[0]?.code ?? [];
    if (matches.some((match) => match.hasTwin || !haveSameTools(match.code, code))) {
      throw new AwfError(
        "missing",
        `Several workflows named "${spec.name}" could be this run's, and their tools differ, so none was used. ` +
          "Run the right one on the run's thread, with null as its input. To prevent this, give each workflow its own name.",
      );
    }
    return [...code, ...(await toolsIn(files))];
  }
}

async function toolsIn(files: string[]): Promise<AnyTool[]> {
  return (await Promise.all(files.map(readWorkflowFile))).flatMap(({ tools }) => tools);
}
