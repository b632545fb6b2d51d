import { AwfError } from "../spec/errors.js";
import type { Database, Statement } from "./database.js";
import { MIGRATIONS } from "./migrations.js";
import type { PostgresAddress } from "./postgres/address.js";
import { PostgresDatabase } from "./postgres/database.js";
import { insertPassageWords } from "./postgres/search.js";
import { Runs } from "./runs/runs.js";
import { sql } from "./sql.js";
import { isStore, SqliteDatabase } from "./sqlite/database.js";

const PAGE_BYTES = 4_000_000;
const PAGE_ROWS = 1000;

export interface CopySummary {
  from: string;
  to: string;
  /** The number of rows copied from each table. */
  rows: Record<string, number>;
}

/** In order of creation, so that each table comes after the tables that it references. */
const TABLES = MIGRATIONS.flatMap(({ shared }) =>
  Array.from(shared.matchAll(/CREATE TABLE (\w+)/g), ([, name = ""]) => name),
);

/** Copies a snapshot of a SQLite store into Postgres in one transaction. The file is not changed. */
export async function copyStore(file: string, address: PostgresAddress): Promise<CopySummary> {
  if (!isStore(file))
    throw new AwfError("not_found", `There is no store at ${file}. Name its file with --from.`);
  const source = new SqliteDatabase(file);
  const target = new PostgresDatabase(address);
  const rows: CopySummary["rows"] = {};
  try {
    source.beginSnapshot();
    // A run may wait for a batch for a day, with no lease. The user must stop any process that polls it.
    const running = (await new Runs(source).list({ status: "running" })).find(({ code }) => code !== "batch");
    if (running) {
      const { id } = running;
      throw new AwfError("busy", `The run ${id} is running. Let it end, or cancel it.`, {
        remedy: { action: "cancel", run: id },
      });
    }
    await target.load(async function* () {
      await assertEmpty(target);
      for (const table of TABLES) {
        rows[table] = 0;
        for (const page of pages(source.iterate<Row>(`SELECT * FROM ${table}`))) {
          rows[table] += page.length;
          yield page.map((row) => insertStatement(table, row));
        }
      }
      for (const page of pages(source.iterate<WordsRow>("SELECT rowid, title, words FROM passage_words")))
        yield page.map(({ rowid, title, words }) => insertPassageWords(rowid, title, words));
      const counters = await source.read<Counter>("SELECT name, seq FROM sqlite_sequence WHERE seq > 0");
      yield counters.map(
        ({ name, seq }) => sql`SELECT setval(pg_get_serial_sequence(${name}, 'id'), ${seq})`,
      );
    });
    return { from: file, to: target.name, rows };
  } finally {
    await source.close();
    await target.close();
  }
}

/** Two stores cannot be merged, because their thread names and fact ids would collide. */
async function assertEmpty(target: Database): Promise<void> {
  for (const table of TABLES) {
    if ((await target.read(`SELECT 1 FROM ${table} LIMIT 1`)).length === 0) continue;
    throw new AwfError(
      "refused",
      `The store ${target.name} is not empty: it has ${table}. Copy into a new database, or add ?schema=NAME to the URL.`,
    );
  }
}

type Row = Record<string, string | number | Buffer | null>;
type WordsRow = { rowid: number; title: string; words: string };
type Counter = { name: string; seq: number };

function* pages<T extends Row>(rows: Iterable<T>): Generator<T[]> {
  let [page, bytes]: [T[], number] = [[], 0];
  for (const row of rows) {
    page.push(row);
    for (const value of Object.values(row)) bytes += typeof value === "number" ? 0 : (value?.length ?? 0);
    if (page.length < PAGE_ROWS && bytes < PAGE_BYTES) continue;
    yield page;
    [page, bytes] = [[], 0];
  }
  yield page;
}

function insertStatement(table: string, row: Row): Statement {
  const values = Object.values(row).map((value) =>
    Buffer.isBuffer(value) ? new Float32Array(Uint8Array.from(value).buffer) : value,
  );
  const placeholders = values.map(() => "?").join(", ");
  return [`INSERT INTO ${table} (${Object.keys(row).join(", ")}) VALUES (${placeholders})`, ...values];
}
