import { resolveWorkflow } from "../../catalog/resolve.js";
import type { Profile } from "../../models/profile.js";
import { type Outlook, searchTally, typicalCase, worstCase } from "../../nodes/forecast.js";
import { plan } from "../../spec/plan/plan.js";
import type { Cost } from "../../spec/plan/tally.js";
import { Tally } from "../../spec/plan/tally.js";
import { editsBlocks, searchModels } from "../memory/search.js";
import type { RunParts } from "../parts.js";
import type { StartRequest } from "../start.js";
import { prepareRun } from "./prepare.js";
import { filesOf } from "./resources.js";
import { withThreadMemory, withThreadModel } from "./thread.js";

export interface Figures {
  /** Model replies. */
  calls: number;
  tokens: number;
  /** `null` where a model has no price. */
  usd: number | null;
}

/** The most that a run can spend, and beside it an estimate. */
export interface Plan extends Figures {
  workflow: string;
  typical: Figures;
  /** The same for each node that calls a model. No one run need reach the most of all of them. */
  nodes: (Figures & { node: string; typical: Figures })[];
  /** What the figures rest on, where that is not the usual. */
  notes: string[];
}

/** What a plan calls the search that a run makes of its memory. No node can have this name. */
const RECALL = "(recall)";

/** Works out what a run would spend, with no call of a model or a tool. */
export async function planRun(parts: RunParts, request: StartRequest): Promise<Plan> {
  const context = await withThreadModel(parts.store, request);
  const resolved = await resolveWorkflow(parts.catalog, request.workflow, context);
  const prepared = await prepareRun(parts, resolved, { input: request.input, context });
  const { tools, profiles, used, options } = prepared;
  const { spec, input, memory } = (await withThreadMemory(parts, prepared, request.thread ?? "")).values;
  const models = await searchModels(parts, options.caps);
  const outlook: Outlook = {
    tools,
    memory,
    search: searchTally(models),
    editsBlocks: editsBlocks(spec),
    files: filesOf(prepared),
    profileOf: (work) => profiles.get(work) as Profile,
  };
  const recall = memory.mayRecall ? outlook.search.attributedTo(RECALL) : Tally.NONE;
  const { tally, rough } = plan(spec, input, worstCase(outlook));
  const worst = { tally: tally.plus(recall), rough };
  const usual = plan(spec, input, typicalCase(outlook)).tally.plus(recall);

  const { maxCalls = Infinity, maxTokens = Infinity, maxUsd = Infinity } = options.caps;
  const caps = { calls: maxCalls, tokens: maxTokens, usd: maxUsd };
  const figures = (
    most: Cost,
    typical: Cost = { calls: 0, tokens: 0, usd: 0 },
  ): Omit<Plan["nodes"][number], "node"> => ({
    ...least(most, caps),
    typical: least(most, caps, typical),
  });
  const keys = ["calls", "tokens", "usd"] as const;
  const notes = [
    ...keys
      .filter((key) => caps[key] < worst.tally.cost[key])
      .map((key) => {
        const stop =
          caps[key] < usual.cost[key]
            ? "Even a typical run would stop there"
            : "A run that reaches it stops short";
        return `The cap on ${key === "usd" ? "dollars" : key} sets the most. ${stop}.`;
      }),
    ...new Set(
      used
        .filter(({ window, model }) => window.source === "assumed" && model.provider !== "offline")
        .map(
          ({ model, window }) =>
            `The context window of ${model.name} is taken to be ${window.tokens.toLocaleString("en")} tokens. If it is not, set AWF_CONTEXT_TOKENS.`,
        ),
    ),
    ...used.flatMap(({ model }) =>
      model.unbounded ? [`Only the calls are sure: ${model.name} ${model.unbounded}.`] : [],
    ),
    ...(options.reuse
      ? [
          `The replies that it takes from the run ${options.reuse} are free, and are not taken off these figures.`,
        ]
      : []),
    ...(worst.rough
      ? ["There are too many paths to follow, so guards are left out, and the most may be out of reach."]
      : []),
  ];
  const { cost, byNode } = worst.tally;
  const nodes = [RECALL, ...Object.keys(spec.nodes)].flatMap((node) =>
    byNode[node] ? [{ node, ...figures(byNode[node], usual.byNode[node]) }] : [],
  );
  return { workflow: spec.name, ...figures(cost, usual.cost), nodes, notes };
}

function least(...costs: Cost[]): Figures {
  const of = (key: keyof Cost): number => Math.min(...costs.map((cost) => cost[key]));
  // Rounding up keeps a ceiling one.
  return {
    calls: of("calls"),
    tokens: Math.ceil(of("tokens")),
    usd: Number.isNaN(of("usd")) ? null : Math.ceil(of("usd") * 1e6 - 1e-6) / 1e6 + 0,
  };
}
