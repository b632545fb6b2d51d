import { join } from "node:path";
import { Blocks } from "./blocks.js";
import type { Database } from "./database.js";
import { Facts } from "./facts.js";
import { Inbox } from "./inbox.js";
import { Passages } from "./passages.js";
import { Runs } from "./runs.js";
import { SqliteDatabase } from "./sqlite.js";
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
}

export function openStore(home: string): Store {
  const db = new SqliteDatabase(join(home, "awf.sqlite"));
  return {
    db,
    runs: new Runs(db),
    threads: new Threads(db),
    blocks: new Blocks(db),
    facts: new Facts(db),
    passages: new Passages(db),
    inbox: new Inbox(db),
  };
}
