import type { Profile } from "../models/profile.js";
import { type Outlook, typicalCase, worstCase } from "../nodes/forecast.js";
import { plan } from "../spec/plan.js";
import type { Cost } from "../spec/tally.js";
import type { Engine } from "./engine.js";
import { filesOf } from "./equipment.js";
import { onThread, prepare, withThreadModel } from "./prepare.js";
import { resolve } from "./resolve.js";
import type { Start } from "./start.js";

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

/** Works out what a run would spend, with no request and no call of a tool. */
export async function planRun(engine: Engine, request: Start): Promise<Plan> {
  const context = await withThreadModel(engine.store, request);
  const prepared = await prepare(engine, await resolve(engine, request.workflow, context), {
    ...request,
    context,
  });
  const { tools, profiles, used, options } = prepared;
  const { spec, input, history } = await onThread(engine.store, prepared, request.thread ?? "");
  const outlook: Outlook = {
    tools,
    history,
    files: filesOf(prepared),
    profileOf: (work) => profiles.get(work) as Profile,
  };
  const worst = plan(spec, input, worstCase(outlook));
  const usual = plan(spec, input, typicalCase(outlook)).tally;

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
        .filter(({ window, model }) => window.isAssumed && model.provider !== "offline")
        .map(
          ({ model, window }) =>
            `The context window of ${model.name} is taken to be ${window.tokens.toLocaleString("en")} tokens. If it is larger, set AWF_CONTEXT_TOKENS.`,
        ),
    ),
    ...used.flatMap(({ model }) =>
      model.unbounded ? [`Only the calls are sure: ${model.name} ${model.unbounded}.`] : [],
    ),
    ...(worst.rough
      ? ["There are too many paths to follow, so guards are left out, and the most may be out of reach."]
      : []),
  ];
  const { cost, byNode } = worst.tally;
  const nodes = Object.keys(spec.nodes).flatMap((node) =>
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
