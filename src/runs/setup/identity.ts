import { hashOf } from "../../files/hash.js";
import type { Workflow } from "../../spec/definition.js";
import { allWork, toolsOf } from "../../spec/parts.js";
import type { Spec } from "../../spec/schema.js";
import type { AnyTool } from "../../spec/tool.js";
import { codeOf } from "../../spec/tool.js";
import type { Fingerprint, WorkflowIdentity } from "../../store/runs/run.js";

/**
 * Decides which of several workflows with one name a stored run belongs to. A deploy may have edited prompts or code
 * since the run started, so an exact match is preferred but not required.
 */

/** A workflow's fingerprint, with its inline tools. */
export interface WorkflowCode extends Fingerprint {
  code: readonly AnyTool[];
  /** The files whose tools are in `code` already. */
  modules?: string[];
}

/** A workflow that this process has compiled or run. */
export interface KnownWorkflow extends WorkflowCode {
  nodes: string[];
  /** Set once this fingerprint has been seen with different tools, such as closures over different data. */
  hasTwin: boolean;
}

export function fingerprintOf({ spec, tools }: Workflow): Fingerprint {
  const sources = tools.map((tool) => [tool.name, tool.description, String(codeOf(tool))]);
  return { spec: hashOf(JSON.stringify(spec)), source: hashOf(JSON.stringify(sources)) };
}

/** An equal spec says more than equal source text, which all workflows from one factory share. */
function likeness(a: Fingerprint, b: Fingerprint | undefined): number {
  return (a.spec === b?.spec ? 2 : 0) + (a.source === b?.source ? 1 : 0);
}

export function isSameFingerprint(a: Fingerprint, b: Fingerprint): boolean {
  return a.spec === b.spec && a.source === b.source;
}

export function haveSameTools(a: readonly AnyTool[], b: readonly AnyTool[]): boolean {
  return a.length === b.length && a.every((tool, index) => codeOf(tool) === codeOf(b[index] as AnyTool));
}

/** Whether a workflow has a tool that this spec uses, and also has every node that uses one of its tools. */
export function canSupply({ code, nodes }: KnownWorkflow, spec: Spec): boolean {
  const users = allWork(spec).filter(({ work }) => code.some(({ name }) => toolsOf(work).includes(name)));
  return users.length > 0 && users.every(({ at: [, node] }) => nodes.includes(String(node)));
}

/** The workflows that a run may belong to, and that are most like the one that it was started with. */
export function bestMatches(
  known: KnownWorkflow[],
  spec: Spec,
  identity: WorkflowIdentity | undefined,
): KnownWorkflow[] {
  // A workflow may be a namesake if it is as much like that namesake, and no other workflow is that namesake exactly.
  const mayBe = (one: KnownWorkflow, namesake: Fingerprint): boolean =>
    likeness(one, namesake) >= likeness(one, identity) &&
    !known.some((other) => other !== one && isSameFingerprint(other, namesake));
  const candidates = known.filter(
    (one) => canSupply(one, spec) && (one.hasTwin || !identity?.namesakes.some((other) => mayBe(one, other))),
  );
  const best = Math.max(...candidates.map((one) => likeness(one, identity)));
  return candidates.filter((one) => likeness(one, identity) === best);
}

/**
 * Whether to use the workflow that a caller has passed. The caller is trusted unless the run is known to belong
 * elsewhere: to one of `matches`, to the file that it was loaded from, or to the tools that are still attached to it.
 */
export function acceptsPassed(
  passed: Fingerprint,
  identity: WorkflowIdentity | undefined,
  { matches, hasFile, isAttached }: { matches: KnownWorkflow[]; hasFile: boolean; isAttached: boolean },
): boolean {
  const toRun = likeness(passed, identity);
  const toNamesake = Math.max(-1, ...(identity?.namesakes ?? []).map((other) => likeness(passed, other)));
  if (toNamesake > toRun || (toNamesake === toRun && isAttached)) return false;
  if (passed.spec === identity?.spec) return true;
  return !hasFile && (matches.length === 0 || matches.some((match) => isSameFingerprint(match, passed)));
}
