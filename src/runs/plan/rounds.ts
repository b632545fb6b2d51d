/** Estimates how many rounds of batches a run takes. */
import { BYTES_PER_TOKEN } from "../../models/model.js";
import type { Spend } from "../../spec/caps.js";
import type { Cost, Tally } from "../../spec/plan/tally.js";
import { plural } from "../../spec/values.js";
import type { Store } from "../../store/store.js";
import { batchedModels } from "../batches/options.js";
import type { PreparedRun } from "../setup/prepare.js";

/**
 * `rounds` is what a typical run takes if no request has to be sent again. `forLimit` of them are added because
 * a cap or the account cannot hold the reservations of all requests at once.
 */
export async function estimateRounds(
  { accounts }: Store,
  prepared: PreparedRun,
  { rounds, cost }: Pick<Tally, "rounds" | "cost">,
): Promise<{ rounds: number; forLimit: number }> {
  const { caps, account, minBatch = 1 } = prepared.options;
  const left: Partial<Spend> = account === undefined ? {} : (await accounts.get(account)).left;
  const roomIn = (cap: keyof Spend): number => Math.min(caps[cap] ?? Infinity, left[cap] ?? Infinity);
  const reserved = reservedFor(prepared, cost);
  // The share of the calls that each round has room for. Only one round's requests are reserved at a time.
  let [done, needed] = [0, 0];
  while (done < 1 && cost.calls > 0) {
    const share = Math.min(
      (roomIn("maxTokens") - done * cost.tokens) / reserved.tokens,
      reserved.usd > 0 ? (roomIn("maxUsd") - done * cost.usd) / reserved.usd : Infinity,
    );
    if (share * cost.calls < minBatch && minBatch > 1) break;
    // A request that does not fit at all goes alone, with a lower output limit.
    [done, needed] = [done + Math.max(share, 1 / cost.calls) + 1e-9, needed + 1];
  }
  if (needed === 0) return { rounds: 0, forLimit: 0 };
  const forLimit = cost.calls > rounds ? needed - 1 : 0;
  return { rounds: Math.min(rounds + forLimit, Math.floor(Math.round(cost.calls) / minBatch)), forLimit };
}

/** A request reserves a token for each byte of its prompt, and its whole output limit. */
function reservedFor(prepared: PreparedRun, cost: Cost): Pick<Cost, "tokens" | "usd"> {
  const models = batchedModels(prepared);
  const most = (figure: (profile: (typeof models)[number]) => number): number =>
    Math.max(0, ...models.map(figure));
  return {
    tokens:
      (cost.tokens - cost.outputTokens) * BYTES_PER_TOKEN +
      cost.calls * most(({ outputLimit }) => outputLimit),
    usd:
      (cost.usd - cost.outputUsd) * BYTES_PER_TOKEN +
      cost.calls * most(({ outputLimit, inBatch }) => outputLimit * inBatch.rates.lowest.output),
  };
}

export function roundsNote({ rounds, forLimit }: { rounds: number; forLimit: number }): string {
  if (rounds === 0)
    return "No round of batches is expected. Any request goes directly, at the standard price.";
  const note = `In batches it takes about ${plural(rounds, "round")}, and a round can take up to a day. Failed requests and repairs add rounds.`;
  if (forLimit === 0) return note;
  return `${note} A cap or the account adds ${forLimit} of them, since a round must reserve the worst-case cost of its requests. A higher limit or a lower maxOutputTokens makes the rounds larger.`;
}
