import { hashOf } from "../../files/hash.js";
import { BUILT_IN } from "../../graphs/all.js";
import type { Workflow } from "../../spec/definition.js";
import type { Spec } from "../../spec/schema.js";
import type { AnyTool } from "../../spec/tool.js";
import { codeOf } from "../../spec/tool.js";
import { allWork, codeUses, toolsOf } from "../../spec/traverse.js";
import type { Fingerprint } from "../../store/runs/run.js";

/** Decides which compiled workflow a stored run belongs to, although a deploy may have edited prompts or code since. */

export interface CompiledWorkflow extends Fingerprint {
  workflow: Workflow;
  /** Set if workflows with different tools have this fingerprint, such as closures over different data. */
  isAmbiguous: boolean;
}

export function fingerprintOf({ spec, tools }: Workflow): Fingerprint {
  const sources = tools.map((tool) => [tool.name, tool.description, String(codeOf(tool))]);
  return { spec: hashOf(JSON.stringify(spec)), source: hashOf(JSON.stringify(sources)) };
}

export function isSameFingerprint(a: Fingerprint, b: Fingerprint): boolean {
  return a.spec === b.spec && a.source === b.source;
}

/** A matching spec scores higher than matching source, because all workflows from one factory share their source. */
export function matchScore(a: Fingerprint, b: Fingerprint | undefined): number {
  return (a.spec === b?.spec ? 2 : 0) + (a.source === b?.source ? 1 : 0);
}

export function haveSameTools(a: readonly AnyTool[], b: readonly AnyTool[]): boolean {
  return a.length === b.length && a.every((tool, index) => codeOf(tool) === codeOf(b[index] as AnyTool));
}

/** Whether a workflow has a tool or code that this spec uses, and also has every node that uses any of that. */
export function canSupply({ tools, spec: { nodes } }: Workflow, spec: Spec): boolean {
  const toolUses = allWork(spec).flatMap(({ work, at }) => toolsOf(work).map((name) => ({ name, at })));
  const uses = [...toolUses, ...codeUses(spec)].filter((use) => tools.some(({ name }) => name === use.name));
  return (
    uses.length > 0 &&
    uses.every(({ at: [key, node] }) => key !== "nodes" || Object.hasOwn(nodes, String(node)))
  );
}

/**
 * The one candidate that a run belongs to, or `undefined` if that cannot be told. `own` is the run's fingerprint,
 * which runs of the first release lack. `others` are those of workflows that are known not to be the run's.
 */
export function onlyMatch(
  candidates: CompiledWorkflow[],
  own: Fingerprint | undefined,
  others: Fingerprint[],
): CompiledWorkflow | undefined {
  if (own && others.some((other) => isSameFingerprint(other, own))) return undefined;

  // A candidate is ruled out if it matches another workflow at least as well, unless that one is here unchanged.
  const mayBe = (candidate: CompiledWorkflow, other: Fingerprint): boolean =>
    matchScore(candidate, other) >= matchScore(candidate, own) &&
    !candidates.some((one) => one !== candidate && isSameFingerprint(one, other));
  const remaining = candidates.filter((candidate) => !others.some((other) => mayBe(candidate, other)));
  const top = Math.max(...remaining.map((candidate) => matchScore(candidate, own)));
  const [best, ...tied] = remaining.filter((candidate) => matchScore(candidate, own) === top);
  if (!best || best.isAmbiguous) return undefined;

  // A built-in's default name says too little about a workflow whose spec and source both differ.
  if (own && top === 0 && Object.hasOwn(BUILT_IN, best.workflow.spec.name)) return undefined;
  return tied.every(({ workflow }) => haveSameTools(workflow.tools, best.workflow.tools)) ? best : undefined;
}
