import type { StoredReply } from "../../models/gateway/stored-reply.js";
import { atBatchPrice, type Profile } from "../../models/profile.js";
import { type ForecastInputs, searchTally, typicalCase, worstCase } from "../../nodes/forecast.js";
import { AwfError } from "../../spec/errors.js";
import { addTo } from "../../spec/objects.js";
import { type Assumptions, plan } from "../../spec/plan/plan.js";
import type { SampleBasis } from "../../spec/plan/scale.js";
import type { Steps } from "../../spec/plan/steps.js";
import { Tally } from "../../spec/plan/tally.js";
import type { Scope } from "../../spec/values.js";
import { repliesOf } from "../../store/runs/calls.js";
import type { RunOptions, StartValues } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";
import { editsBlocks, searchModels } from "../memory/search.js";
import type { PreparedRun } from "../setup/prepare.js";
import { filesOf } from "../setup/resources.js";
import { reusedRuns } from "../setup/reuse.js";

/** What a plan calls the search that a run makes of its memory. No node can have this name. */
export const RECALL = "(recall)";
const GUEST_SECONDS = 60;
const SLICE_MS = 20;

type Start = Pick<StartValues, "input" | "memory"> &
  Pick<ForecastInputs, "reusable"> &
  Pick<Assumptions, "onFailure">;

/** Walks a prepared run's workflow for any input, in the worst case or by the rule of thumb. */
export interface Forecaster {
  worst(start: Start): Promise<{ tally: Tally; rough: boolean }>;
  typical(start: Start): Promise<Tally>;
}

export async function forecasterFor(
  deps: RunDeps,
  { tools, profiles, options }: PreparedRun,
  { spec }: StartValues,
): Promise<Forecaster> {
  const search = searchTally(await searchModels(deps, options.caps));
  const deadline = deps.caller.kind === "guest" ? performance.now() + GUEST_SECONDS * 1000 : Infinity;
  const walk = async (
    assume: typeof worstCase,
    { input, memory, reusable, onFailure }: Start,
  ): ReturnType<Forecaster["worst"]> => {
    // Any round may turn out small enough to be sent directly, so the worst case then has the standard price.
    const isBatched = options.batch && (assume === typicalCase || (options.minBatch ?? 1) === 1);
    const priced = new Map(
      Array.from(profiles, ([work, profile]) => [work, isBatched ? atBatchPrice(profile) : profile]),
    );
    const assumptions = assume({
      tools,
      memory,
      search,
      reusable,
      editsBlocks: editsBlocks(spec),
      files: filesOf({ spec, input }),
      profileOf: (work) => priced.get(work) as Profile,
    });
    const { tally, rough } = await finish(plan(spec, input, { ...assumptions, onFailure }), deadline);
    return { tally: tally.plus(memory.mayRecall ? search.attributedTo(RECALL) : Tally.NONE), rough };
  };
  return {
    worst: (start) => walk(worstCase, start),
    typical: async (start) => (await walk(typicalCase, start)).tally,
  };
}

/** A run keeps only its sample, so what it needs to know of the other items is worked out as it starts. */
export async function sampleBasisOf(
  forecaster: Forecaster,
  values: StartValues,
  { size, total, whole }: { size: number; total: number; whole: Scope },
): Promise<SampleBasis> {
  const expected = (await forecaster.typical(values)).byNode;
  return {
    size,
    total,
    expected,
    expectedOfAll: (await forecaster.typical({ ...values, input: whole })).byNode,
  };
}

export async function reusableReplies(
  store: Store,
  options: RunOptions,
): Promise<ForecastInputs["reusable"]> {
  const byHash = new Map<string, Pick<StoredReply, "text" | "model" | "settings">[]>();
  for (const { id, hasFailed } of await reusedRuns(store, options)) {
    for (const { step, hash, reply } of await repliesOf<StoredReply>(store.db, id)) {
      if (!hasFailed(step) && !reply.cutOff)
        addTo(byHash, hash, { text: reply.text, model: reply.model, settings: reply.settings });
    }
  }
  return byHash.size > 0 ? byHash : undefined;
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
