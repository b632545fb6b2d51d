/** Lets a conversation go on while one of its runs waits for approval, without a second copy of the waiting call. */

import { userRequestOf } from "../../spec/data/input.js";
import type { PendingCall } from "../../spec/run/memory.js";
import { describeCall, type PersonRequest } from "../../spec/run/waiting.js";
import { asText, canonicalJson, clip } from "../../spec/values.js";
import { endTurn } from "../../store/memory/threads.js";
import type { Run } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";

/** The turn's answer in the thread's history, until the run has its own. It stays true if the run is cancelled. */
const NO_ANSWER = "(I could not answer this at once, because a call had to wait for a person's approval.)";
const MAX_REQUEST_LENGTH = 100_000;
const MAX_CALL_LENGTH = 1000;
/** The path of a model's call ends in a count of its step's calls with those arguments. See `pathOfCall`. */
const FIRST_CALL = /~\w+\.1$/;

/** Whether a run waits only for approvals. A question is for the user, whose next message should answer it. */
export async function canBeSetAside({ inbox }: Store, { id, status }: Run): Promise<boolean> {
  return status === "waiting" && (await inbox.open(id)).every(({ kind }) => kind === "approval");
}

/** Frees a waiting run's thread, and puts the run's request into the history. Does nothing if the run has moved on. */
export async function setAside({ runs }: Store, run: Run): Promise<void> {
  const request = clip(asText(userRequestOf(await runs.value(run.id, "input"))), MAX_REQUEST_LENGTH);
  await runs.setAside(run, [endTurn(run.id, request, NO_ANSWER)]);
}

/** The calls that needed approval in a thread's unfinished runs, oldest first. */
export async function pendingCalls(
  { runs, inbox }: Store,
  thread: string,
  except?: string,
): Promise<PendingCall[]> {
  const others = (await runs.unfinished(thread)).filter(({ id }) => id !== except);
  const approvals = await Promise.all(others.map(({ id }) => inbox.approvals({ run: id })));
  return approvals
    .flat()
    .map(({ id, run, tool, args, status }) => ({ id, run, tool, args, status }))
    .toReversed();
}

/** The calls as they stand now. One that a cancelled or deleted run had not made is left out. */
export async function withCurrentStatus(
  { inbox }: Store,
  calls: readonly PendingCall[],
): Promise<PendingCall[]> {
  const current: PendingCall[] = [];
  for (const call of calls) {
    const approval = (await inbox.approvals({ run: call.run })).find(({ id }) => id === call.id);
    if (approval && !(approval.runCancelled && approval.status === "pending"))
      current.push({ ...call, status: approval.status });
  }
  return current;
}

/** The calls that have been made or may still be, which a second call would therefore repeat. */
export function mayTakeEffect(calls: readonly PendingCall[]): PendingCall[] {
  return calls.filter(({ status }) => status === "pending" || status === "approved");
}

/**
 * Returns why a call must not be put to a person, if it may repeat one of these. The same arguments are always
 * refused. A model may word the same call differently, so with other arguments an agent must ask a second time.
 */
export function whyDuplicate(
  { tool, args }: Extract<PersonRequest, { kind: "approval" }>,
  pending: readonly PendingCall[],
  { path, isByModel }: { path: string; isByModel: boolean },
): string | undefined {
  const ofTool = mayTakeEffect(pending).filter((call) => call.tool === tool);
  const same = ofTool.find((call) => canonicalJson(call.args) === canonicalJson(args));
  const earlier = same ?? ofTool.at(-1);
  if (!earlier || !(same || (isByModel && FIRST_CALL.test(path)))) return undefined;
  const state = earlier.status === "approved" ? "has been approved" : "is waiting for a person's approval";
  const fact = `Another turn of this conversation has asked for ${clip(describeCall(earlier), MAX_CALL_LENGTH)}. That call ${state}, and is not affected.`;
  return same
    ? `${fact} This one is a duplicate of it.`
    : `${fact} This one may be a duplicate of it. Only if the user wants both, make this call again with the same arguments.`;
}
