/** Ties calls, which must be answered soon, to runs, which take as long as they take. */

import { setTimeout as sleep } from "node:timers/promises";
import type { CallToolResult } from "@modelcontextprotocol/sdk/types.js";
import { perform } from "../api/api.js";
import type { Engine } from "../api/open.js";
import { statusLine } from "../api/result-text.js";
import type { Caps } from "../spec/caps.js";
import type { Result } from "../spec/run/result.js";
import { isUnsettled } from "../spec/run/result.js";
import { isPending } from "../spec/run/waiting.js";
import { usesHostModel } from "../store/runs/run.js";
import { runReply } from "./run-reply.js";
import { Shift, type Work } from "./shifts.js";
import { type Call, textReply } from "./tool.js";

const REPORT_MS = 250;
/** Some hosts give up on a call that is silent for long, so the same progress is repeated. */
const REPEAT_MS = 5000;
/** Even a call that does not want to wait needs its run's id. */
const BEGIN_MS = 10_000;

export interface Wish {
  waitSeconds?: number;
  caps?: Caps;
}

/** Starts a run, unless the same start has led to one whose end its caller has not seen. */
export async function startOrJoin(call: Call, key: string, work: Work, wish: Wish): Promise<CallToolResult> {
  const earlier = call.shifts.startedBy(key);
  if (!earlier) return follow(call, call.shifts.begin(attended(call, work), key), wish, lowered(call, wish));
  const notes = [
    `The same call had started this run, so no new one was started.${wish.caps ? " Its caps stay as they were." : ""}`,
  ];
  if (earlier instanceof Shift) return follow(call, earlier, wish, notes);
  if (await call.engine.store.runs.find(earlier.run)) return awaitRun(call, earlier.run, wish, notes);
  call.shifts.forget(earlier.run);
  return startOrJoin(call, key, work, wish);
}

/** Waits for a run, and picks it up if the process that had it is gone. */
export async function awaitRun(
  call: Call,
  run: string,
  wish: Wish,
  notes: string[] = [],
): Promise<CallToolResult> {
  const engine = await engineFor(call, run);
  const work: Work = async (observer) => {
    // Another process's run is watched only while someone waits, and taken over only then.
    if ((await engine.store.runs.get(run)).status === "running") {
      const seconds = Math.max(0, call.dueAt(wish.waitSeconds) - performance.now()) / 1000;
      const result = await perform(engine, "wait", { run, seconds }, observer);
      if (result.code !== "interrupted") return result;
    }
    const { status } = await engine.store.runs.get(run);
    const isAnswered = status === "waiting" && !(await engine.store.inbox.open(run)).some(isPending);
    return perform(engine, status === "interrupted" || isAnswered ? "resume" : "show", { run }, observer);
  };
  return follow(call, call.shifts.on(run) ?? beginOn({ ...call, engine }, run, work), wish, notes);
}

export async function resumeRun(
  call: Call,
  run: string,
  changes: object,
  wish: Wish,
): Promise<CallToolResult> {
  const engine = await engineFor(call, run);
  const active = call.shifts.on(run);
  if (active) return follow(call, active, wish, ["The run had not stopped, so nothing of it was changed."]);
  const work: Work = (observer) => perform(engine, "resume", { run, ...changes }, observer);
  return follow(call, beginOn({ ...call, engine }, run, work), wish, lowered(call, wish));
}

/** A `once` tool is left to end, which can take longer than a call may. */
export async function cancelRun(call: Call, run: string): Promise<CallToolResult> {
  await call.engine.store.runs.get(run);
  const shift = call.shifts.on(run);
  shift?.cancel();
  const cancelling = call.shifts.begin(async (observer) => {
    observer.onRun?.(run);
    await shift?.done.catch(() => {});
    return perform(call.engine, "cancel", { run });
  });
  await watch(call, cancelling, cancelling.done, Math.max(call.dueAt(), call.dueAt(0) + BEGIN_MS));
  if (cancelling.isOver) return answer(call, await cancelling.done, []);
  return textReply(`The run stops once its tool call has ended. Call run_wait ${JSON.stringify({ run })}.`);
}

function beginOn(call: Call, run: string, work: Work): Shift {
  return call.shifts.begin((observer) => {
    observer.onRun?.(run);
    return attended(call, work)(observer);
  });
}

/** A run that began without the host's model goes on without it. */
async function engineFor({ engine, host }: Call, run: string): Promise<Engine> {
  return usesHostModel(await engine.store.runs.get(run)) ? engine : host.engine({ lendsModel: false });
}

/** Puts what the run waits for to the host's user, where the host has forms for that. */
function attended({ engine, host }: Call, work: Work): Work {
  return async (observer) => {
    const first = await work(observer);
    const isAsked = first.status === "waiting" && host.hasForms;
    const result = isAsked
      ? await (await import("./elicit.js")).attendInHost(engine, host, first, observer)
      : first;
    host.log(`${result.workflow} · ${statusLine(result)}`);
    return result;
  };
}

function lowered({ engine }: Call, { caps = {} }: Wish): string[] {
  return Object.entries(engine.settings.caps).flatMap(([name, ceiling]) =>
    (caps[name as keyof Caps] ?? 0) > ceiling ? [`${name} is lowered to this server's ${ceiling}.`] : [],
  );
}

async function follow(
  call: Call,
  shift: Shift,
  { waitSeconds }: Wish,
  notes: string[],
): Promise<CallToolResult> {
  const dueAt = call.dueAt(waitSeconds);
  await watch(call, shift, shift.done, dueAt);
  await watch(call, shift, shift.begun, Math.max(dueAt, call.dueAt(0) + BEGIN_MS));
  call.signal.throwIfAborted();
  const { isOver, run, progress, warnings } = shift;
  if (!isOver && run === undefined)
    return textReply("The run is still being prepared. Repeat this call, which joins it.");
  const result = await (isOver ? shift.done : perform(call.engine, "show", { run }));
  // A resume that has not claimed its run yet leaves it as it had stopped.
  if (!isOver && result.status !== "running" && result.status !== "waiting") {
    if (performance.now() > Math.max(dueAt, call.dueAt(0) + BEGIN_MS))
      return textReply(`The run is being resumed. Call run_wait ${JSON.stringify({ run })}.`);
    await watch(call, shift, shift.done, performance.now() + REPORT_MS);
    return follow(call, shift, { waitSeconds }, notes);
  }
  return answer(call, result, [...notes, ...warnings], isOver ? undefined : progress);
}

function answer(call: Call, result: Result, notes: string[], progress?: string): CallToolResult {
  markSeen(call, result);
  return runReply(result, { ceilings: call.engine.settings.caps, progress, notes });
}

/** Once a caller has had the end of a run, the same start begins a new one. */
export function markSeen({ shifts, host, signal }: Call, { run, status }: Result): void {
  if (isUnsettled({ status }) || signal.aborted) return;
  shifts.forget(run);
  host.tell("resources");
}

/** Reports a shift's progress until something has happened, the time is up or the client gives up. */
async function watch(
  { report, signal }: Call,
  shift: Shift,
  awaited: Promise<unknown>,
  dueAt: number,
): Promise<void> {
  const happened = new AbortController();
  const stop = (): void => happened.abort();
  awaited.then(stop, stop);
  let last = { text: "", at: 0 };
  await Promise.resolve();
  while (!happened.signal.aborted && !signal.aborted && performance.now() < dueAt) {
    const text = `${shift.run ? `run ${shift.run} · ` : ""}${shift.progress}`;
    if (text !== last.text || performance.now() - last.at > REPEAT_MS) {
      last = { text, at: performance.now() };
      report(text);
    }
    await sleep(Math.min(REPORT_MS, dueAt - performance.now()), undefined, happened).catch(() => {});
  }
}
