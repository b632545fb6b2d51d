import { join } from "node:path";
import { Blocks } from "./blocks.js";
import type { Database } from "./database.js";
import { Facts } from "./facts.js";
import { Inbox } from "./inbox.js";
import { JobRecords } from "./jobs.js";
import { Passages } from "./passages.js";
import { addressOf } from "./postgres/address.js";
import { PostgresDatabase } from "./postgres/database.js";
import { Runs } from "./runs.js";
import { SqliteDatabase } from "./sqlite/database.js";
import { Threads } from "./threads.js";

/** Everything that awf keeps. A run's checkpointer, journal and ledger are opened on `db` under its lease. */
export interface Store {
  db: Database;
  runs: Runs;
  threads: Threads;
  blocks: Blocks;
  facts: Facts;
  passages: Passages;
  inbox: Inbox;
  jobs: JobRecords;
}

export function sqliteFile(home: string): string {
  return join(home, "awf.sqlite");
}

export function openStore(home: string, databaseUrl?: string): Store {
  const db = databaseUrl
    ? new PostgresDatabase(addressOf(databaseUrl))
    : new SqliteDatabase(sqliteFile(home));
  return {
    db,
    runs: new Runs(db),
    threads: new Threads(db),
    blocks: new Blocks(db),
    facts: new Facts(db),
    passages: new Passages(db),
    inbox: new Inbox(db),
    jobs: new JobRecords(db),
  };
}
