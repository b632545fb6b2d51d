export type Param = string | number | Float32Array | null;

/** SQL with `?` placeholders, and their values. */
export type Statement = readonly [sql: string, ...params: Param[]];

/** The right to write one run. Each takeover raises the fence, which voids the leases before it. */
export interface Lease {
  run: string;
  fence: number;
}

export interface WriteOptions {
  /** The write is refused with `lease_lost` unless this lease is still the run's latest. */
  lease?: Lease;
  /** Waits for the disk, so that the write outlives a power cut and not only the process. */
  sync?: boolean;
  /** It depends on rows of other runs, and so takes turns with all writes that do. Those with no lease always do. */
  inTurn?: boolean;
}

/** Search is the one thing that each database spells in its own way. `within` is a condition on `passages`. */
export interface SearchSql {
  /** Indexes the passage that was inserted last. The title weighs more. */
  index(title: string, words: string): Statement;
  /** The same deletions, so that the index keeps no trace of the words. */
  erasing(deletions: Statement[]): Statement[];
  /** Selects the `id` and `score` of each passage that has one of these phrases. */
  scores(phrases: string[], within: Statement): Statement;
  /** The cosine distance from the column `vector` to one parameter. */
  distance(): Promise<string>;
}

/** All that the store needs of a database. */
export interface Database {
  /** Where it is, for a person. It holds no password. */
  readonly name: string;
  /** Other machines use it too. */
  readonly isShared: boolean;
  readonly search: SearchSql;
  read<Row>(...statement: Statement): Promise<Row[]>;
  /**
   * Commits the statements together, and gives the number of rows that the first one changed.
   * Writes that come at about the same time share a commit. A function is asked for its statements only then.
   */
  write(statements: Statement[] | (() => Statement[]), options?: WriteOptions): Promise<number>;
  /** Makes a statement part of the next write under this lease. */
  defer(statement: Statement, lease: Lease): void;
  /** Throws if what is stored is damaged. */
  verify(): Promise<void>;
  /** Gives the space of deleted rows back to the file system. */
  shrink(): Promise<void>;
  close(): Promise<void>;
}

/** How often to look for what another process may have written. */
export function pollMs({ isShared }: Database): number {
  return isShared ? 250 : 100;
}
