import { changeAccounts } from "../accounts.js";
import type { Database, Fragment, Statement } from "../database.js";
import { paramList, sql } from "../sql.js";

export const BATCH_TABLES = ["batches", "batch_requests", "batch_failures"];

/** The most requests that one statement names. */
export const PAGE_ROWS = 500;

/** A request that is reserved in the ledger's row `seq`. `target` names the model that it is for. */
export interface BatchedRequest<Request> {
  seq: number;
  target: string;
  request: Request;
}

/** Reads one run's batches and their requests, and builds the statements that change them. */
export class BatchTables<Batch extends { id: string }, Request, Failure> {
  constructor(
    private readonly db: Database,
    private readonly run: string,
  ) {}

  async batches(): Promise<Batch[]> {
    const query = sql`SELECT record FROM batches WHERE run = ${this.run} ORDER BY id`;
    return (await this.db.read<{ record: string }>(...query)).map(({ record }) => JSON.parse(record));
  }

  addBatch(batch: Batch): Statement {
    return sql`INSERT INTO batches (run, id, record) VALUES (${this.run}, ${batch.id}, ${JSON.stringify(batch)})`;
  }

  updateBatch(batch: Batch): Statement {
    return sql`UPDATE batches SET record = ${JSON.stringify(batch)} WHERE run = ${this.run} AND id = ${batch.id}`;
  }

  /** Makes the requests that a batch still has unsent again. */
  unassign({ id }: Batch): Statement {
    return sql`UPDATE batch_requests SET batch = NULL WHERE run = ${this.run} AND batch = ${id}`;
  }

  dropBatch({ id }: Batch): Statement {
    return sql`DELETE FROM batches WHERE run = ${this.run} AND id = ${id}`;
  }

  /** It follows the request's reservation in one commit, and stores nothing if that was refused. */
  putRequest({ seq, target, request }: BatchedRequest<Request>): Statement {
    const insert = `INSERT INTO batch_requests (run, seq, target, request)
      SELECT run, seq, ?, ? FROM ledger WHERE run = ? AND seq = ?`;
    return [insert, target, JSON.stringify(request), this.run, seq];
  }

  /** Counts the requests of a batch, or with `null` the unsent ones. */
  async count(batch: string | null): Promise<number> {
    const query = sql`SELECT COUNT(*) AS count FROM batch_requests WHERE ${this.#inBatch(batch)}`;
    return (await this.db.read<{ count: number }>(...query))[0]?.count ?? 0;
  }

  /** The requests of a batch, or with `null` the unsent ones, a page at a time. */
  async *pages(batch: string | null): AsyncGenerator<BatchedRequest<Request>[]> {
    for (let after = -1; ; ) {
      const page = await this.#select(
        sql`${this.#inBatch(batch)} AND seq > ${after} ORDER BY seq LIMIT ${PAGE_ROWS}`,
      );
      if (page.length === 0) return;
      yield page;
      after = page.at(-1)?.seq as number;
    }
  }

  /** Those of these requests that are in the batch. */
  requests(batch: string, seqs: number[]): Promise<BatchedRequest<Request>[]> {
    return this.#select(sql`${this.#inBatch(batch)} AND seq IN (${paramList(seqs)})`);
  }

  assign(batch: string, seqs: number[]): Statement[] {
    return Array.from({ length: Math.ceil(seqs.length / PAGE_ROWS) }, (_, page) => {
      const some = paramList(seqs.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS));
      return sql`UPDATE batch_requests SET batch = ${batch} WHERE run = ${this.run} AND seq IN (${some})`;
    });
  }

  dropRequests(seqs: number[]): Statement {
    return sql`DELETE FROM batch_requests WHERE run = ${this.run} AND seq IN (${paramList(seqs)})`;
  }

  /** Takes back the unsent requests and their reservations, as if they had never been made. The write must be exclusive. */
  withdrawUnsent(): Statement[] {
    const rows = sql`run = ${this.run} AND seq IN (SELECT seq FROM batch_requests WHERE ${this.#inBatch(null)})`;
    return [
      changeAccounts("withdraw", rows),
      sql`DELETE FROM ledger WHERE ${rows}`,
      sql`DELETE FROM batch_requests WHERE ${this.#inBatch(null)}`,
    ];
  }

  async failures(): Promise<Failure[]> {
    const query = sql`SELECT failure FROM batch_failures WHERE run = ${this.run} ORDER BY seq`;
    return (await this.db.read<{ failure: string }>(...query)).map(({ failure }) => JSON.parse(failure));
  }

  putFailure(seq: number, failure: Failure): Statement {
    return sql`INSERT INTO batch_failures (run, seq, failure) VALUES (${this.run}, ${seq}, ${JSON.stringify(failure)})
      ON CONFLICT DO NOTHING`;
  }

  #inBatch(batch: string | null): Fragment {
    return sql`run = ${this.run} AND ${batch === null ? sql`batch IS NULL` : sql`batch = ${batch}`}`;
  }

  async #select(clauses: Fragment): Promise<BatchedRequest<Request>[]> {
    const query = sql`SELECT seq, target, request FROM batch_requests WHERE ${clauses}`;
    const rows = await this.db.read<BatchedRequest<string>>(...query);
    return rows.map((row) => ({ ...row, request: JSON.parse(row.request) }));
  }
}

/** A run that has ended gives its failed requests a fresh start if it is resumed. */
export function forgetBatchFailures(run: string): Statement {
  return sql`DELETE FROM batch_failures WHERE run = ${run}`;
}

/** Whether a run has a batch that is not collected, or a request that is reserved for one. */
export async function hasBatchWork(db: Database, run: string): Promise<boolean> {
  const query = sql`SELECT 1 WHERE EXISTS (SELECT 1 FROM batches WHERE run = ${run})
    OR EXISTS (SELECT 1 FROM batch_requests WHERE run = ${run})`;
  return (await db.read(...query)).length > 0;
}
