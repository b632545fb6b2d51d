/** Reads stored runs, and works out from each one's lease whether a process is still executing it. */
import { hostname } from "node:os";
import { describeBatchWait } from "../../spec/run/batch.js";
import type { Database, Fragment } from "../database.js";
import { withoutFormat1Advice } from "../migrations.js";
import { sql } from "../sql.js";
import type { Run, RunOptions } from "./run.js";

/** How long a lease lasts without renewal. On SQLite, an owner that is known to be dead loses it at once. */
export const LEASE_MS = 7000;

/** The `pid` of a run that is waiting for a worker or a batch. */
export const NO_OWNER = 0;

interface Row extends Omit<Run, "options" | "resumable" | "activity" | "detached" | "isSetAside"> {
  isSetAside: number;
  detached: number;
  activity: string | null;
  options: string;
  resumable: number;
  host: string;
  pid: number;
  leaseUntil: number;
}

const SELECT = sql`SELECT id, thread, workflow, goal, input_hash AS "inputHash", provider, model, options, status, code,
  reason, resumable, activity, active_ms AS "activeMs", fence, detached, losses, host, pid, lease_until AS "leaseUntil",
  set_aside AS "isSetAside", wake_at AS "wakeAt", created_at AS "createdAt", updated_at AS "updatedAt" FROM runs`;

/** `clauses` is the part of the query that follows `WHERE`. */
export async function selectRuns(db: Database, clauses: Fragment): Promise<Run[]> {
  return (await db.read<Row>(...sql`${SELECT} WHERE ${clauses}`)).map((row) => toRun(row, db));
}

function toRun({ host, pid, leaseUntil, ...row }: Row, { isShared }: Database): Run {
  const options: RunOptions = JSON.parse(row.options);
  const run = {
    ...row,
    // Only runs of the first release have no identity.
    reason: options.identity ? row.reason : row.reason && withoutFormat1Advice(row.reason),
    options,
    resumable: row.resumable === 1,
    detached: row.detached === 1,
    isSetAside: row.isSetAside === 1,
    activity: JSON.parse(row.activity ?? "null"),
  };
  if (run.status !== "running") return run;
  if (run.wakeAt !== null) return { ...run, code: "batch", reason: describeBatchWait(run.activity.batch) };
  const hasOwner = pid !== NO_OWNER;
  // In a shared store a process id proves nothing, because containers and machines can have the same name.
  const isOwnerDead = !isShared && hasOwner && host === hostname() && isDead(pid);
  // With only one clock, a lease that ends too far ahead was last renewed before that clock stepped back.
  const leftMs = leaseUntil - Date.now();
  const isAbandoned = isOwnerDead || leftMs < 0 || (!isShared && leftMs > 2 * LEASE_MS);
  if (isAbandoned ? isShared && run.detached : !hasOwner) {
    if (!isShared) return { ...run, code: "queued", reason: "It is starting in the background." };
    const why = hasOwner
      ? "Its worker has stopped responding, and another will take it over."
      : "The run is queued until a worker takes it.";
    return {
      ...run,
      code: "queued",
      reason: `${why} If no worker is running, start one with: awf worker`,
    };
  }
  const outage = run.activity?.outage;
  if (!isAbandoned) return outage ? { ...run, code: "outage", reason: outage.message } : run;
  const reason = hasOwner ? "The process that ran it has stopped." : "No process has picked it up.";
  return {
    ...run,
    status: "interrupted",
    code: "interrupted",
    reason,
    resumable: true,
    isOwnerSilent: !isOwnerDead,
  };
}

function isDead(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
