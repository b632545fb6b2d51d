/** Reads what each trial took from the journal, which has reused replies too. */
import type { StoredReply } from "../../models/gateway/stored-reply.js";
import type { CaseCost } from "../../spec/evaluation/report.js";
import { type TrialPlace, trialPlaceOf } from "../../spec/evaluation/setup.js";
import { addTo } from "../../spec/objects.js";
import type { Database } from "../../store/database.js";
import { repliesOf, toolTimesOf } from "../../store/runs/calls.js";

/** `parts` is the call's path within its trial. A tool call has no `reply`. */
type Call = { parts: string[]; ms: number | undefined; reply?: StoredReply };

export function trialIdOf({ position, stage, key }: Omit<TrialPlace, "inner">): string {
  return `${position} ${stage} ${key}`;
}

/** Returns a function that gives the cost of one stage of a trial. */
export async function trialCosts(
  db: Database,
  run: string,
): Promise<(place: Omit<TrialPlace, "inner">) => CaseCost> {
  const byTrial = new Map<string, Call[]>();
  const add = (path: string, call: Omit<Call, "parts">): void => {
    const place = trialPlaceOf(path);
    if (place) addTo(byTrial, trialIdOf(place), { ...call, parts: place.inner.split("/") });
  };
  for (const { step, reply } of await repliesOf<StoredReply>(db, run))
    add(`${step}/turn`, { ms: reply.ms, reply });
  for (const { path, ms } of await toolTimesOf(db, run)) add(path, { ms });
  return (place) => costOf(byTrial.get(trialIdOf(place)) ?? []);
}

function costOf(calls: Call[]): CaseCost {
  const replies = calls.flatMap(({ reply }) => reply ?? []);
  const sum = (term: (reply: StoredReply) => number): number =>
    replies.reduce((total, reply) => total + term(reply), 0);
  return {
    calls: replies.length,
    tokens: sum(({ tokens }) => (tokens?.inputTokens ?? 0) + (tokens?.outputTokens ?? 0)),
    usd: replies.some(({ usd }) => usd == null) ? null : sum(({ usd }) => usd as number),
    seconds: calls.some(({ ms }) => ms === undefined) ? null : longestPathMs(calls, 0) / 1000,
  };
}

/** A path's last part is a call, and a part with `#` is a step. Those follow one another, while items and branches run side by side. */
function longestPathMs(calls: Call[], depth: number): number {
  const groups = new Map<string, Call[]>();
  let [inSequence, sideBySide] = [0, 0];
  for (const call of calls) {
    if (depth === call.parts.length - 1) inSequence += call.ms ?? 0;
    else addTo(groups, call.parts[depth] as string, call);
  }
  for (const [part, group] of groups) {
    const ms = longestPathMs(group, depth + 1);
    if (part.includes("#")) inSequence += ms;
    else sideBySide = Math.max(sideBySide, ms);
  }
  return inSequence + sideBySide;
}
