import { join } from "node:path";
import { Accounts } from "./accounts.js";
import type { Database } from "./database.js";
import { JobRecords } from "./jobs.js";
import { Blocks } from "./memory/blocks.js";
import { Facts } from "./memory/facts.js";
import { Passages } from "./memory/passages.js";
import { Threads } from "./memory/threads.js";
import { parsePostgresUrl } from "./postgres/address.js";
import { PostgresDatabase } from "./postgres/database.js";
import { Inbox } from "./runs/inbox.js";
import { Runs } from "./runs/runs.js";
import { SleepingRuns } from "./runs/sleeping.js";
import { SqliteDatabase } from "./sqlite/database.js";

/** All stored data. A run's checkpointer, journal and ledger are opened separately, on `db` with its lease. */
export interface Store {
  db: Database;
  runs: Runs;
  sleeping: SleepingRuns;
  threads: Threads;
  blocks: Blocks;
  facts: Facts;
  passages: Passages;
  inbox: Inbox;
  jobs: JobRecords;
  accounts: Accounts;
}

export function sqliteFile(home: string): string {
  return join(home, "awf.sqlite");
}

export function openStore(home: string, databaseUrl?: string): Store {
  const db = databaseUrl
    ? new PostgresDatabase(parsePostgresUrl(databaseUrl))
    : new SqliteDatabase(sqliteFile(home));
  return {
    db,
    runs: new Runs(db),
    sleeping: new SleepingRuns(db),
    threads: new Threads(db),
    blocks: new Blocks(db),
    facts: new Facts(db),
    passages: new Passages(db),
    inbox: new Inbox(db),
    jobs: new JobRecords(db),
    accounts: new Accounts(db),
  };
}
