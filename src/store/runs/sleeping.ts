import type { Database, Fragment, Lease, Statement } from "../database.js";
import { sql } from "../sql.js";
import type { Activity, Run } from "./run.js";
import { LEASE_MS, NO_OWNER, selectRuns } from "./select.js";

/** What a sleeping run waits for, and when its provider should next be asked. */
export interface BatchWait {
  wakeAt: number;
  activity: Activity & Required<Pick<Activity, "batch">>;
}

/** The runs that wait for a provider's batch. Such a run has no process, and is woken when there is work to do. */
export class SleepingRuns {
  constructor(private readonly db: Database) {}

  /** Gives up the lease while the run waits for a batch. It stays `running`, and holds its thread. */
  async sleep(lease: Lease, wait: BatchWait, activeMs: number, more: Statement[]): Promise<void> {
    const update = sql`UPDATE runs SET ${sleepingUntil(wait)}, pid = ${NO_OWNER}, losses = 0, active_ms = ${activeMs},
      fence = fence + 1, updated_at = ${Date.now()} WHERE id = ${lease.run}`;
    await this.db.write([update, ...more], { lease });
  }

  /** Stores what the provider has said of a sleeping run's batches, unless the run has been woken since it was read. */
  async keepAsleep({ id, fence }: Run, wait: BatchWait): Promise<void> {
    await this.db.write([sql`UPDATE runs SET ${sleepingUntil(wait)} WHERE id = ${id} AND fence = ${fence}`]);
  }

  /** Queues a run that has no owner for the next free worker, unless it has been claimed since it was read. */
  async wakeInWorker({ id, fence }: Run): Promise<void> {
    await this.db.write([
      sql`UPDATE runs SET wake_at = NULL, detached = 1, pid = ${NO_OWNER}, lease_until = ${Date.now() + LEASE_MS}, activity = NULL,
        fence = fence + 1, updated_at = ${Date.now()} WHERE id = ${id} AND fence = ${fence}`,
    ]);
  }

  /** The sleeping runs whose provider should have been asked by now, the most overdue first. */
  dueToWake(limit: number): Promise<Run[]> {
    return selectRuns(this.db, sql`wake_at <= ${Date.now()} ORDER BY wake_at LIMIT ${limit}`);
  }

  /** The runs that were not detached, and whose process has died while they had a batch. */
  async abandonedWithBatches(): Promise<Run[]> {
    const runs = await selectRuns(
      this.db,
      sql`id IN (SELECT run FROM batches) AND status = 'running' AND detached = 0
      AND wake_at IS NULL AND lease_until < ${Date.now()}`,
    );
    return runs.filter(({ code }) => code === "interrupted");
  }
}

function sleepingUntil({ wakeAt, activity }: BatchWait): Fragment {
  return sql`wake_at = ${wakeAt}, activity = ${JSON.stringify(activity)}`;
}
