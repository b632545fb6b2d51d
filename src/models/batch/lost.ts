/** Asks a person about a batch that awf cannot collect by itself. */
import type { PersonRequest, Resolution } from "../../spec/run/waiting.js";
import { plural } from "../../spec/values.js";
import { dropBatch } from "./close.js";
import { type CollectDeps, Collector } from "./collect.js";
import { type LocateDeps, type LocatedBatch, locateBatch } from "./locate.js";

export interface LostDeps extends LocateDeps, CollectDeps {
  /** Returns a person's answer, or throws to leave the run waiting for it. A new `round` asks again. */
  askPerson: (request: PersonRequest, options: { round: number }) => Promise<unknown>;
}

/** Returns the batch if the person has named it. Otherwise its requests keep their reservations, as they may have been billed. */
export async function askAboutBatch(
  deps: LostDeps,
  { batch, endpoint }: LocatedBatch,
  why: string,
): Promise<LocatedBatch | undefined> {
  const { url, name } = endpoint.profile.model;
  const id = batch.remoteId ?? batch.id;
  const submittedAt = new Date(batch.at).toISOString();
  const { namedAs = [] } = batch;
  const wrong = namedAs.filter((named) => named !== id).at(-1);
  const request: PersonRequest = {
    kind: "unknown_outcome",
    tool: "batch",
    args: { id, endpoint: url, model: name, requests: batch.size, submittedAt },
    reason: `The batch ${id} of ${plural(batch.size, "request")} to ${name}, from ${submittedAt}, cannot be collected. ${why}${wrong ? ` ${wrong} was not found to be that batch.` : ""} It may have been billed, so look for it at the provider.`,
  };
  const { retry, result } = (await deps.askPerson(request, { round: namedAs.length })) as Resolution;
  if (!retry && typeof result === "string") {
    const answered = { ...batch, namedAs: [...namedAs, result] };
    const named = await locateBatch(deps, { ...answered, remoteId: result });
    // awf would go on to cancel or delete that batch, so it must not be someone else's.
    const { inputFile, size } = "status" in named ? named.status : {};
    if (inputFile === undefined ? size === batch.size : inputFile === batch.file?.id) return named;
    return { batch: answered, endpoint, state: "unknown", why };
  }
  await new Collector(deps, batch, endpoint).endRest(
    "lost",
    `Its batch ${id} could not be collected.`,
    !retry,
  );
  // Whatever results it has stay at the provider, where the person can still get them.
  return dropBatch(deps, { batch: { ...batch, remoteId: undefined }, endpoint });
}
