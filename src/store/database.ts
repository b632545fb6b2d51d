export type Param = string | number | Uint8Array | null;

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
}

/** All that the store needs of a database. */
export interface Database {
  read<Row>(...statement: Statement): Promise<Row[]>;
  /**
   * Commits the statements together, and gives the number of rows that the first one changed.
   * Writes of one turn of the event loop share a commit. A function is asked for its statements only then.
   */
  write(statements: Statement[] | (() => Statement[]), options?: WriteOptions): Promise<number>;
  /** Makes a statement part of the next write under this lease. */
  defer(statement: Statement, lease: Lease): void;
  /** Makes the functions on vectors available. */
  loadVectors(): Promise<void>;
  /** Throws if what is stored is damaged. */
  verify(): Promise<void>;
  /** Gives the space of deleted rows back to the file system. */
  shrink(): Promise<void>;
  close(): Promise<void>;
}
