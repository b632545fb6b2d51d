/** A function is called as its statement runs, so that one commit's long texts are not all in memory at once. */
export type Param = string | number | Float32Array | null | (() => string);

/** SQL with `?` placeholders, and their values. */
export type Statement = readonly [sql: string, ...params: Param[]];
/** SQL that `sql` may nest. It is marked, so that an array from a user can never be taken for SQL. */
export type Fragment = readonly [sql: string & { readonly isSql: true }, ...params: Param[]];

/** The right to write to one run. Each takeover increments `fence`, which invalidates earlier leases. */
export interface Lease {
  run: string;
  fence: number;
}

export interface WriteOptions {
  /** The write is refused with `lease_lost` unless this lease is still the run's latest. */
  lease?: Lease;
  /** Flushes to disk, so that the write survives a power cut and not only a crash of the process. */
  sync?: boolean;
  /** Takes the store-wide lock, for a write that depends on other runs. Implied if there is no lease. */
  exclusive?: boolean;
}

/** The SQL for search, which is the only SQL that differs between the databases. */
export interface SearchSql {
  /** Indexes the passage that was inserted last. The title weighs more. */
  index(title: string, words: string): Statement;
  /** Replaces the words of a passage that is in the index. */
  indexAgain(passage: number, title: string, words: string): Statement[];
  /** Wraps deletions so that the index keeps no trace of the deleted words. */
  secureDelete(deletions: Statement[]): Statement[];
  /** Selects `id` and `score` of passages with any of the phrases. `within` filters the `passages` table. */
  scores(phrases: string[], within: Fragment): Fragment;
  /** An SQL expression for the cosine distance between the `vector` column and one parameter. */
  distance(): Promise<string>;
}

export interface Database {
  /** The database's location, for messages. It never includes a password. */
  readonly name: string;
  /** Whether other machines can use the database too. */
  readonly isShared: boolean;
  readonly search: SearchSql;
  read<Row>(...statement: Statement): Promise<Row[]>;
  /**
   * Commits the statements atomically, and returns the number of rows that the first one changed. Concurrent
   * writes share a transaction. If `statements` is a function, it is called just before that transaction.
   */
  write(statements: Statement[] | (() => Statement[]), options?: WriteOptions): Promise<number>;
  /** Makes a statement part of the next write under this lease. */
  defer(statement: Statement, lease: Lease): void;
  /** Throws if the database is corrupt. */
  verify(): Promise<void>;
  /** Returns the space of deleted rows to the file system. */
  shrink(): Promise<void>;
  close(): Promise<void>;
}

/** How often to poll for another process's writes. */
export function pollMs({ isShared }: Database): number {
  return isShared ? 250 : 100;
}
