import type { Profile } from "../../models/profile.js";
import { type ForecastInputs, searchTally, typicalCase, worstCase } from "../../nodes/forecast.js";
import { limitText, SPEND_CAPS } from "../../spec/caps.js";
import { AwfError } from "../../spec/errors.js";
import { plan } from "../../spec/plan/plan.js";
import type { Steps } from "../../spec/plan/steps.js";
import type { Cost } from "../../spec/plan/tally.js";
import { Tally } from "../../spec/plan/tally.js";
import type { AccountState } from "../../store/accounts.js";
import type { RunDeps } from "../dependencies.js";
import { editsBlocks, searchModels } from "../memory/search.js";
import type { StartRequest } from "../start.js";
import { prepareRun, resolveRequest } from "./prepare.js";
import { filesOf } from "./resources.js";
import { withThreadMemory } from "./thread.js";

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
  /** The same for each node that calls a model. Each is that node's worst case, and one run may not hit them all. */
  nodes: (Figures & { node: string; typical: Figures })[];
  /** Unusual assumptions behind the figures. */
  notes: string[];
}

/** What a plan calls the search that a run makes of its memory. No node can have this name. */
const RECALL = "(recall)";
const GUEST_SECONDS = 60;
const SLICE_MS = 20;

/** Works out what a run would spend, with no call of a model or a tool. */
export async function planRun(deps: RunDeps, request: StartRequest): Promise<Plan> {
  const { context, resolved } = await resolveRequest(deps, request);
  const prepared = await prepareRun(deps, resolved, { input: request.input, context });
  const { tools, profiles, used, options } = prepared;
  const { spec, input, memory } = (await withThreadMemory(deps, prepared, request.thread ?? "")).values;
  const models = await searchModels(deps, options.caps);
  const outlook: ForecastInputs = {
    tools,
    memory,
    search: searchTally(models),
    editsBlocks: editsBlocks(spec),
    files: filesOf(prepared),
    profileOf: (work) => profiles.get(work) as Profile,
  };
  const recall = memory.mayRecall ? outlook.search.attributedTo(RECALL) : Tally.NONE;
  const deadline = deps.caller.kind === "guest" ? performance.now() + GUEST_SECONDS * 1000 : Infinity;
  const { tally, rough } = await finish(plan(spec, input, worstCase(outlook)), deadline);
  const worst = tally.plus(recall);
  const usual = (await finish(plan(spec, input, typicalCase(outlook)), deadline)).tally.plus(recall);

  const { maxCalls = Infinity, maxTokens = Infinity, maxUsd = Infinity } = options.caps;
  const caps = { calls: maxCalls, tokens: maxTokens, usd: maxUsd };
  const figures = (most: Cost, typical = Tally.NONE.cost): Figures & { typical: Figures } => ({
    ...least(most, caps),
    typical: least(most, caps, typical),
  });
  const nodes = [RECALL, ...Object.keys(spec.nodes)].flatMap((node) =>
    worst.byNode[node] ? [{ node, ...figures(worst.byNode[node], usual.byNode[node]) }] : [],
  );

  const notes = [...capNotes(caps, worst.cost, usual.cost), ...modelNotes(used)];
  if (options.account !== undefined)
    notes.push(...accountNotes(await deps.store.accounts.get(options.account), worst.cost, usual.cost));
  if (options.reuse)
    notes.push(
      `The replies that it takes from the run ${options.reuse} are free, and are not taken off these figures.`,
    );
  if (rough)
    notes.push(
      "There are too many paths to follow, so guards are left out, and the most may be out of reach.",
    );
  return { workflow: spec.name, ...figures(worst.cost, usual.cost), nodes, notes };
}

/** A plan can take seconds, so it is worked out in slices, and the process does its other work between them. */
async function finish<T>(steps: Steps<T>, deadline: number): Promise<T> {
  while (performance.now() < deadline) {
    await new Promise(setImmediate);
    const end = performance.now() + SLICE_MS;
    do {
      const step = steps.next();
      if (step.done) return step.value;
    } while (performance.now() < end);
  }
  throw new AwfError(
    "refused",
    `The plan took longer than this server's limit of ${GUEST_SECONDS} seconds. Plan something smaller.`,
  );
}

function capNotes(caps: Cost, worst: Cost, usual: Cost): string[] {
  const reached = (["calls", "tokens", "usd"] as const).filter((key) => caps[key] < worst[key]);
  return reached.map((key) => {
    const stop =
      caps[key] < usual[key] ? "Even a typical run would stop there" : "A run that reaches it stops short";
    return `The cap on ${key === "usd" ? "dollars" : key} sets the most. ${stop}.`;
  });
}

function accountNotes({ name, left }: AccountState, worst: Cost, usual: Cost): string[] {
  const keys = { maxCalls: "calls", maxTokens: "tokens", maxUsd: "usd" } as const;
  return SPEND_CAPS.flatMap((cap) => {
    const room = left[cap] ?? Infinity;
    if (room >= worst[keys[cap]]) return [];
    const than = room < usual[keys[cap]] ? "a typical run takes" : "a run can take";
    return [`The account "${name}" has ${limitText(cap, room)} left, which is less than ${than}.`];
  });
}

function modelNotes(used: Profile[]): string[] {
  const assumed = used.filter(
    ({ window, model }) => window.source === "assumed" && model.provider !== "offline",
  );
  const windows = assumed.map(
    ({ model, window }) =>
      `The context window of ${model.name} is taken to be ${window.tokens.toLocaleString("en")} tokens. If it is not, set AWF_CONTEXT_TOKENS.`,
  );
  const unbounded = used.flatMap(({ model }) =>
    model.unbounded ? [`Only the calls are sure: ${model.name} ${model.unbounded}.`] : [],
  );
  return [...new Set(windows), ...unbounded];
}

function least(...costs: Cost[]): Figures {
  const of = (key: keyof Cost): number => Math.min(...costs.map((cost) => cost[key]));
  // A ceiling must be rounded up.
  const usd = Number.isNaN(of("usd")) ? null : Math.ceil(of("usd") * 1e6 - 1e-6) / 1e6 + 0;
  return { calls: of("calls"), tokens: Math.ceil(of("tokens")), usd };
}
