/**
 * Corrects a rule-of-thumb estimate by a real run. The rule says how a new input compares with that run's, and the
 * run says by what factor the rule was wrong, for each node's calls, prompts and replies.
 */
import { type Cost, Tally } from "./tally.js";

export type CostByNode = Readonly<Record<string, Cost>>;

/** What a node really used. */
export interface Used {
  calls: number;
  inputTokens: number;
  outputTokens: number;
}

/** What the rule gives for a run's input, and what that run used. */
export interface Measurement {
  expected: CostByNode;
  used: Readonly<Record<string, Used>>;
}

/** What a run on a sample keeps, to project the whole: the rule's figures for the sample and for all of the items. */
export interface SampleBasis {
  size: number;
  total: number;
  expected: CostByNode;
  expectedOfAll: CostByNode;
}

/** `nodes` are in the workflow's order, and `expected` is what the rule gives for the new input. */
export function scaled(nodes: string[], expected: CostByNode, measurements: Measurement[]): Tally {
  const totals = (group: string[]): { base: Used; used: Used } => ({
    base: sumOf(measurements.flatMap((one) => group.map((node) => asUsed(one.expected[node])))),
    used: sumOf(measurements.flatMap((one) => group.map((node) => one.used[node]))),
  });
  // A node that only the rule or only the run has visited, such as a tree's upper level, shares the next one's factor.
  const groups: string[][] = [[]];
  for (const node of nodes) {
    groups.at(-1)?.push(node);
    const { base, used } = totals([node]);
    if (base.calls > 0 && used.calls > 0) groups.push([]);
  }
  // The nodes after the last one that both have visited share the factor of that one.
  if (groups.length > 1) groups.push(groups.splice(-2).flat());

  const tallies = groups.flatMap((group) => {
    const { base, used } = totals(group);
    const factor = (key: keyof Used): number => (base[key] > 0 && used.calls > 0 ? used[key] / base[key] : 1);
    const [calls, input, output] = [factor("calls"), factor("inputTokens"), factor("outputTokens")];
    return group.flatMap((node) => {
      const cost = expected[node];
      if (!cost) return [];
      const [outputTokens, outputUsd] = [cost.outputTokens * output, cost.outputUsd * output];
      const tokens = (cost.tokens - cost.outputTokens) * input + outputTokens;
      const usd = (cost.usd - cost.outputUsd) * input + outputUsd;
      return [
        new Tally({ calls: cost.calls * calls, tokens, usd, outputTokens, outputUsd }).attributedTo(node),
      ];
    });
  });
  return tallies.reduce((sum, tally) => sum.plus(tally), Tally.NONE);
}

function asUsed(cost: Cost | undefined): Used | undefined {
  return (
    cost && {
      calls: cost.calls,
      inputTokens: cost.tokens - cost.outputTokens,
      outputTokens: cost.outputTokens,
    }
  );
}

export function sumOf(parts: readonly (Used | undefined)[]): Used {
  const total = (key: keyof Used): number => parts.reduce((sum, part) => sum + (part?.[key] ?? 0), 0);
  return { calls: total("calls"), inputTokens: total("inputTokens"), outputTokens: total("outputTokens") };
}
