import type { Database } from "../database.js";
import type { Run } from "../runs/run.js";
import { sql } from "../sql.js";

const ROWS_A_COMMIT = 50;
/** The tables in which a run can have any number of rows. */
const TABLES = ["pending_writes", "channel_values", "checkpoints", "journal", "ledger", "batch_requests"];

/**
 * Deletes most of a run in small commits, for a disk that has no room to log it all at once. The run is first
 * made impossible to resume, since without its journal it would repeat its calls. Returns false if
 * a process has claimed the run since it was read.
 */
export async function emptyRun(db: Database, { id, fence }: Run): Promise<boolean> {
  const reason = "It is partly deleted. Delete it again to finish.";
  const end = sql`UPDATE runs SET status = 'failed', code = 'store', reason = ${reason}, resumable = 0,
    fence = fence + 1 WHERE id = ${id} AND fence = ${fence}`;
  if (!(await db.write([end], { sync: true }))) return false;
  for (const table of TABLES) {
    const rows = `SELECT rowid FROM ${table} WHERE run = ? LIMIT ${ROWS_A_COMMIT}`;
    while (await db.write([[`DELETE FROM ${table} WHERE rowid IN (${rows})`, id]]))
      await db.read("PRAGMA wal_checkpoint(PASSIVE)");
  }
  return true;
}
