import type { Profile } from "../../models/profile.js";
import { type Caps, limitText, SPEND_CAPS, UNIT_OF } from "../../spec/caps.js";
import { type Measurement, scaled, sumOf } from "../../spec/plan/scale.js";
import { type Cost as FullCost, Tally } from "../../spec/plan/tally.js";
import { formatUsd, plural } from "../../spec/values.js";
import type { AccountState } from "../../store/accounts.js";
import type { NewRun } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { batchPriceWarnings } from "../batches/options.js";
import type { RunDeps } from "../dependencies.js";
import { fingerprintOf } from "../setup/identity.js";
import { newRunRecord, prepareRun, resolveRequest } from "../setup/prepare.js";
import { earlierRuns, preferring } from "../setup/reuse.js";
import { withThreadMemory } from "../setup/thread.js";
import type { StartRequest } from "../start.js";
import { type Forecaster, forecasterFor, RECALL, reusableReplies } from "./forecaster.js";
import { usedBy } from "./measure.js";
import { estimateRounds, roundsNote } from "./rounds.js";

type Cost = Pick<FullCost, "calls" | "tokens" | "usd">;
type SpendCap = (typeof SPEND_CAPS)[number];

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
  /** The plan in one sentence. */
  summary: string;
  typical: Figures;
  /** With `batch`, how many rounds a typical run takes if no request has to be sent again. */
  rounds?: number;
  /** The earlier runs that `typical` is taken from. With none, it is a rule of thumb. */
  basedOn: string[];
  /** The same for each node that calls a model. Each is that node's worst case, and one run may not hit them all. */
  nodes: (Figures & { node: string; typical: Figures })[];
  /** Unusual assumptions behind the figures. */
  notes: string[];
}

/** An estimate rests on the newest runs, up to this many, or until they have this many calls. */
const HISTORY = { runs: 5, calls: 200 };

/** Works out what a run would spend, with no call of a model or a tool. */
export async function planRun(given: RunDeps, request: StartRequest): Promise<Plan> {
  const { context, resolved } = await resolveRequest(given, request);
  const modelWithoutKey = await namedButOffline(given, context.model);
  const profiles = modelWithoutKey
    ? given.models.profiles.withVendorEndpoint(modelWithoutKey)
    : given.models.profiles;
  const deps = { ...given, models: { ...given.models, profiles } };
  const identity = { ...fingerprintOf(request.workflow), tools: [], others: [] };
  const prepared = await prepareRun(deps, resolved, { ...request, context, identity });
  const { used, options, skipped } = prepared;
  const { values } = await withThreadMemory(deps, prepared, request.thread ?? "");
  const { spec } = values;
  const forecaster = await forecasterFor(deps, prepared, values);
  const start = {
    ...values,
    reusable: options.evaluation ? undefined : await reusableReplies(deps.store, options),
  };
  const { tally: worst, rough } = await forecaster.worst(start);
  const history = await measureEarlierRuns(deps.store, newRunRecord(prepared, ""), forecaster);
  const names = [RECALL, ...Object.keys(spec.nodes)];
  const failures = new Set<string>();
  const expected = await forecaster.typical({ ...start, onFailure: (message) => void failures.add(message) });
  const usual = scaled(names, expected.byNode, [...history.values()]);

  const { maxCalls = Infinity, maxTokens = Infinity, maxUsd = Infinity } = options.caps;
  const caps = { calls: maxCalls, tokens: maxTokens, usd: maxUsd };
  const figures = (most: Cost, typical = Tally.NONE.cost): Figures & { typical: Figures } => ({
    ...least(most, caps),
    typical: least(most, caps, typical),
  });
  const nodes = names.flatMap((node) =>
    worst.byNode[node] ? [{ node, ...figures(worst.byNode[node], usual.byNode[node]) }] : [],
  );

  const needed = least(usual.cost, worst.cost);
  // An evaluation's figures include the replies that it will reuse, so they cannot show that a cap stops it.
  const tooSmall = options.reuse && options.evaluation ? [] : capsBelow(options.caps, needed);
  const notes = [
    ...failures,
    ...skipped,
    ...capNotes(options.caps, worst.cost, tooSmall),
    ...modelNotes(used),
  ];
  if (options.account !== undefined)
    notes.push(...accountNotes(await deps.store.accounts.get(options.account), worst.cost, usual.cost));
  const estimate = options.batch
    ? await estimateRounds(deps.store, prepared, { rounds: expected.rounds, cost: usual.cost })
    : undefined;
  if (estimate) notes.push(roundsNote(estimate), ...batchPriceWarnings(prepared));
  if (options.batch && (options.minBatch ?? 1) > 1)
    notes.push(
      "Small rounds are sent directly, so the worst case is at the standard price. The typical figures are at the batch price, and leave those rounds' extra cost out.",
    );
  if (options.reuse && options.evaluation)
    notes.push("Reused replies are free, but are still counted in these figures.");
  else if (options.reuse)
    notes.push(`Replies reused from the run ${options.reuse} are free, and are left out of these figures.`);
  if (modelWithoutKey)
    notes.push(
      `These are the figures for ${modelWithoutKey}. No key or endpoint is set, so a run would use the offline model.`,
    );
  if (rough)
    notes.push(
      "There are too many paths to follow, so guards are ignored, and the worst case may be higher than any run can reach.",
    );
  const whole = figures(worst.cost, usual.cost);
  const basedOn = [...history.keys()];
  const [failure] = failures;
  const capped = tooSmall[0] && cappedSummary(tooSmall[0], options.caps, needed, basedOn.length);
  const summary =
    failure && whole.calls === 0
      ? `This run would fail. ${failure}`
      : (capped ?? summaryOf(whole, basedOn.length, prepared.provider));
  return {
    workflow: spec.name,
    summary,
    ...whole,
    ...(estimate && { rounds: estimate.rounds }),
    basedOn,
    nodes,
    notes,
  };
}

/** The name of the chosen model, if only the lack of an endpoint would have the offline model answer in its place. */
async function namedButOffline(
  { settings, models }: RunDeps,
  chosen: string | undefined,
): Promise<string | undefined> {
  const { defaultModel, profiles, isOfflineOnly } = settings.models;
  const name = chosen ?? defaultModel.model;
  if (name === undefined || name === "offline" || isOfflineOnly || Object.hasOwn(profiles, name))
    return undefined;
  return (await models.profiles.for({ model: name }, "settings")).model.provider === "offline"
    ? name
    : undefined;
}

/** Takes finished runs of the very same workflow, with the same goal if there are any. */
async function measureEarlierRuns(
  store: Store,
  wanted: NewRun,
  forecaster: Forecaster,
): Promise<Map<string, Measurement>> {
  const finished = (await earlierRuns(store, wanted)).filter(
    ({ status, options }) =>
      (status === "done" || status === "partial") &&
      !options.forked &&
      options.identity?.spec === wanted.options.identity?.spec,
  );
  const measured = new Map<string, Measurement>();
  let calls = 0;
  for (const { id, options } of preferring(finished, ({ goal }) => goal === wanted.goal).slice(
    0,
    HISTORY.runs,
  )) {
    const { used } = (calls < HISTORY.calls && (await usedBy(store, id))) || {};
    if (!used) continue;
    const expected =
      options.sample?.expected ?? (await forecaster.typical(await store.runs.startValues(id))).byNode;
    measured.set(id, { expected, used });
    calls += sumOf(Object.values(used)).calls;
  }
  return measured;
}

function basisOf(earlierRuns: number): string {
  return earlierRuns > 0 ? `Based on ${plural(earlierRuns, "earlier run")}` : "As a rough estimate";
}

/** The caps that are too small for this cost. */
function capsBelow(caps: Caps, cost: Figures): SpendCap[] {
  return SPEND_CAPS.filter((cap) => (caps[cap] ?? Infinity) < (cost[UNIT_OF[cap]] ?? 0));
}

/** The summary of a run whose typical cost is above one of its caps. Its other figures would only repeat that cap. */
function cappedSummary(cap: SpendCap, caps: Caps, usual: Figures, earlierRuns: number): string {
  const amount = usual[UNIT_OF[cap]] ?? 0;
  const needed = cap === "maxUsd" ? formatUsd(amount) : limitText(cap, amount);
  return `${basisOf(earlierRuns)}, this run needs about ${needed}, so it will probably stop early at its cap of ${limitText(cap, caps[cap] ?? 0)}.`;
}

function summaryOf(
  { typical, ...most }: Figures & { typical: Figures },
  runs: number,
  provider: string,
): string {
  if (most.calls === 0) return "This run makes no model calls.";
  const basis = basisOf(runs);
  const calls = plural(typical.calls, "call");
  const run = provider === "offline" ? "this run on the offline model" : "this run";
  if (!most.usd)
    return `${basis}, ${run} will take about ${calls} and ${plural(typical.tokens, "token")}, and it cannot take more than ${plural(most.tokens, "token")}.`;
  return `${basis}, this run will cost about ${formatUsd(typical.usd)} for ${calls}, and it cannot cost more than ${formatUsd(most.usd)}.`;
}

function capNotes(caps: Caps, worst: Cost, tooSmall: SpendCap[]): string[] {
  return capsBelow(caps, worst).map((cap) => {
    const stop = tooSmall.includes(cap)
      ? "Even a typical run would reach that cap and stop early"
      : "A run that reaches that cap stops early";
    return `The worst case is set by the cap on ${cap === "maxUsd" ? "dollars" : UNIT_OF[cap]}. ${stop}.`;
  });
}

function accountNotes({ name, left }: AccountState, worst: Cost, usual: Cost): string[] {
  return SPEND_CAPS.flatMap((cap) => {
    const room = left[cap] ?? Infinity;
    if (room >= worst[UNIT_OF[cap]]) return [];
    const than = room < usual[UNIT_OF[cap]] ? "a typical run takes" : "a run can take";
    return [
      `The account "${name}" has ${limitText(cap, Number(room.toPrecision(6)))} left, which is less than ${than}.`,
    ];
  });
}

function modelNotes(used: Profile[]): string[] {
  const assumed = used.filter(
    ({ window, model }) => window.source === "assumed" && model.provider !== "offline",
  );
  const windows = assumed.map(
    ({ model, window }) =>
      `The context window of ${model.name} is assumed to be ${window.tokens.toLocaleString("en")} tokens. If it is not, set AWF_CONTEXT_TOKENS.`,
  );
  const unbounded = used.flatMap(({ model }) =>
    model.unbounded ? [`Only the number of calls is guaranteed: ${model.name} ${model.unbounded}.`] : [],
  );
  const free = used.flatMap(({ model, priceSource }) =>
    priceSource === "local"
      ? [`${model.name} is priced at $0, because ${model.url} is a local model server.`]
      : [],
  );
  return [...new Set([...windows, ...free]), ...unbounded];
}

function least(...costs: Cost[]): Figures {
  const of = (key: keyof Cost): number => Math.min(...costs.map((cost) => cost[key]));
  // A ceiling must be rounded up.
  const usd = Number.isNaN(of("usd")) ? null : Math.ceil(of("usd") * 1e6 - 1e-6) / 1e6 + 0;
  return { calls: Math.round(of("calls")), tokens: Math.ceil(of("tokens")), usd };
}
