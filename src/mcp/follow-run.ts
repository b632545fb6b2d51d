/** A tool call must be answered soon, while its run can take hours. The run continues after the call returns. */

import { setTimeout as sleep } from "node:timers/promises";
import { statusLine } from "../api/result-text.js";
import type { ActiveRun } from "../runs/active-run.js";
import type { Answer, Observer } from "../runs/observer.js";
import type { StartRequest } from "../runs/start.js";
import type { Caps } from "../spec/caps.js";
import type { Result } from "../spec/run/result.js";
import { isUnfinished, usageText } from "../spec/run/result.js";
import { askInHost } from "./forms.js";
import type { ToolResult } from "./protocol.js";
import { messageWithTool, toolCall } from "./remedy-tools.js";
import { runReply } from "./run-reply.js";
import { type Call, textReply } from "./tool.js";

const REPORT_MS = 250;
/** Some hosts time out a call that stays silent, so unchanged progress is sent again. */
const REPEAT_MS = 5000;
/** How long even a call with `waitSeconds: 0` waits for its run to be stored, since it needs the run's id. */
const BEGIN_MS = 10_000;

/** Starts a run, or joins the run that an identical earlier call started. */
export async function replyToStart(
  call: Call,
  request: StartRequest,
  waitSeconds?: number,
): Promise<ToolResult> {
  const { caps } = request.context;
  const repeat = { client: call.host.id, seconds: secondsLeft(call, waitSeconds) };
  const { active, isRepeat } = await call.api.runs.startOrJoin(request, repeat, observerFor(call));
  const joined = `The same call had started this run, so no new one was started.${caps ? " Its caps stay as they were." : ""}`;
  return replyWhenDue(call, active, waitSeconds, isRepeat ? [joined] : loweredCaps(call, caps));
}

export function replyToWait(call: Call, run: string, waitSeconds?: number): Promise<ToolResult> {
  const active = call.api.runs.joinOrResume(run, secondsLeft(call, waitSeconds), observerFor(call));
  return replyWhenDue(call, active, waitSeconds, []);
}

export function replyToAnswers(call: Call, answers: Answer[], waitSeconds?: number): Promise<ToolResult> {
  return replyWhenDue(call, call.api.runs.answer(answers, {}, observerFor(call)), waitSeconds, []);
}

export function replyToResume(
  call: Call,
  input: { run: string; caps?: Caps },
  waitSeconds?: number,
): Promise<ToolResult> {
  const running = call.api.runs.activeRun(input.run);
  const unchanged = "The run was still running, so nothing was changed.";
  if (running) return replyWhenDue(call, running, waitSeconds, [unchanged]);

  const resumed = call.api.begin("resume", input, observerFor(call));
  return replyWhenDue(call, resumed, waitSeconds, loweredCaps(call, input.caps));
}

/** Cancelling lets a `once` tool finish, which can take longer than this call may wait. */
export async function replyToCancel(call: Call, run: string): Promise<ToolResult> {
  const active = call.api.runs.cancel(run, { onResult: call.onRunStopped });
  await reportUntil(call, active, active.result, Math.max(call.dueAt(), call.dueAt(0) + BEGIN_MS));
  if (active.isOver) return reply(call, await active.result, []);
  return textReply(`The run stops once its tool call has ended. Call ${toolCall("run_wait", { run })}.`);
}

/** Records that the caller has seen a run's end, so that the same call now starts a new run. */
export function markSeen({ api, host, signal }: Call, result: Result): void {
  if (isUnfinished(result) || signal.aborted) return;
  api.runs.acknowledge(result);
  host.notifyListChanged("resources");
}

function observerFor({ host, onRunStopped }: Call): Observer {
  return {
    askUser: host.asksDuringRuns ? askInHost(host) : undefined,
    onRun: (run) => host.onRun?.(run),
    onResult(result) {
      host.log(`${result.workflow} · ${statusLine(result)}`);
      onRunStopped(result);
    },
  };
}

function secondsLeft(call: Call, waitSeconds: number | undefined): number {
  return Math.max(0, call.dueAt(waitSeconds) - performance.now()) / 1000;
}

function loweredCaps({ api }: Call, caps: Caps = {}): string[] {
  return Object.entries(api.settings.caps).flatMap(([name, ceiling]) =>
    (caps[name as keyof Caps] ?? 0) > ceiling ? [`${name} is lowered to this server's ${ceiling}.`] : [],
  );
}

/** Replies with the run's result, or with its state when the call's time is up. */
async function replyWhenDue(
  call: Call,
  active: ActiveRun,
  waitSeconds: number | undefined,
  notes: string[],
): Promise<ToolResult> {
  const latest = Math.max(call.dueAt(waitSeconds), call.dueAt(0) + BEGIN_MS);
  await reportUntil(call, active, active.result, call.dueAt(waitSeconds));
  await reportUntil(call, active, active.stored, latest);
  for (;;) {
    call.signal.throwIfAborted();
    const { id: run, isOver } = active;
    const allNotes = [...notes, ...active.warnings.map(messageWithTool)];
    if (isOver) return reply(call, await active.result, allNotes);
    if (run === undefined)
      return textReply("The run is still being prepared. Repeat this call, which joins it.");

    const now = await call.api.runs.wait(run, { seconds: 0, hasGrace: true });
    if (now.status === "running" || now.status === "waiting")
      return reply(call, now, allNotes, progressOf(active));
    // A resume has not claimed the run yet, so the store still shows how it stopped.
    if (performance.now() > latest)
      return textReply(`The run is being resumed. Call ${toolCall("run_wait", { run })}.`);
    await reportUntil(call, active, active.result, performance.now() + REPORT_MS);
  }
}

function reply(call: Call, result: Result, notes: string[], progress?: string): ToolResult {
  markSeen(call, result);
  call.onReply?.(result);
  return runReply(result, { ceilings: call.api.settings.caps, progress, notes });
}

function progressOf({ latest: { node, item, model, delay, outage, progress, batch } }: ActiveRun): string {
  if (batch) return batch.message;
  const items = item ? `: ${item.done + item.failed} of ${item.total} ended` : "";
  const place = `${node ? `At ${node.node}` : "Starting"}${items}`;
  const wait = outage?.state === "waiting" ? outage : delay;
  return [place, model && usageText(model.usage), (wait ?? progress)?.message].filter(Boolean).join(" · ");
}

/** Reports a run's progress until `awaited` settles, the time is up, or the client gives up or is needed. */
async function reportUntil(
  { host, report, signal }: Call,
  active: ActiveRun,
  awaited: Promise<unknown>,
  dueAt: number,
): Promise<void> {
  const settled = new AbortController();
  const stop = (): void => settled.abort();
  awaited.then(stop, stop);

  let last = { text: "", at: 0 };
  await Promise.resolve();
  while (
    !settled.signal.aborted &&
    !signal.aborted &&
    performance.now() < dueAt &&
    !host.isNeededBy?.(active.id)
  ) {
    const text = `${active.id ? `run ${active.id} · ` : ""}${progressOf(active)}`;
    if (text !== last.text || performance.now() - last.at > REPEAT_MS) {
      last = { text, at: performance.now() };
      report(text);
    }
    await sleep(Math.min(REPORT_MS, dueAt - performance.now()), undefined, settled).catch(() => {});
  }
}
