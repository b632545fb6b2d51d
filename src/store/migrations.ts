import { AwfError } from "../spec/errors.js";

interface Migration {
  /** SQL for both databases. It uses SQLite's types, which `postgres/schema.ts` translates. */
  shared: string;
  sqlite?: string;
  postgres?: string;
}

export function tooNew(store: string, version: number): AwfError {
  const versions = `schema ${version}; this one knows ${MIGRATIONS.length}`;
  return new AwfError(
    "store",
    `The store ${store} was written by a newer awf (${versions}). It has not been changed. Upgrade awf, or use another store.`,
  );
}

/** A store's version is the number of migrations applied. Never edit a released one, even its comments. */
export const MIGRATIONS: readonly Migration[] = [
  {
    shared: `
  CREATE TABLE runs (
    id          TEXT PRIMARY KEY,
    thread      TEXT NOT NULL,
    workflow    TEXT NOT NULL,
    goal        TEXT NOT NULL,
    input_hash  TEXT NOT NULL,
    provider    TEXT NOT NULL,
    model       TEXT NOT NULL,
    options     TEXT NOT NULL,
    status      TEXT NOT NULL,
    code        TEXT,
    reason      TEXT,
    resumable   INTEGER NOT NULL DEFAULT 0,
    active_ms   INTEGER NOT NULL DEFAULT 0,
    fence       INTEGER NOT NULL,
    host        TEXT NOT NULL,
    -- 0 while it waits for a worker.
    pid         INTEGER NOT NULL,
    lease_until INTEGER NOT NULL,
    detached    INTEGER NOT NULL DEFAULT 0,
    -- How many owners in a row have gone silent.
    losses      INTEGER NOT NULL DEFAULT 0,
    cancel      INTEGER NOT NULL DEFAULT 0,
    activity    TEXT,
    created_at  INTEGER NOT NULL,
    updated_at  INTEGER NOT NULL
  );
  CREATE INDEX runs_by_thread ON runs (thread, created_at);
  CREATE INDEX runs_by_input ON runs (input_hash, created_at);
  CREATE INDEX runs_by_age ON runs (created_at);
  CREATE INDEX runs_of_workers ON runs (lease_until) WHERE detached = 1 AND status = 'running';
  CREATE UNIQUE INDEX one_run_holds_a_thread ON runs (thread)
    WHERE status IN ('running', 'waiting', 'interrupted');

  -- A run's large values, apart from the row that every write checks and every heartbeat rewrites.
  CREATE TABLE run_values (
    run   TEXT NOT NULL,
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (run, name)
  );

  CREATE TABLE threads (
    thread       TEXT PRIMARY KEY,
    namespace    TEXT,
    model        TEXT,
    -- The number of the first turn that its runs see.
    window_from  INTEGER NOT NULL DEFAULT 1,
    -- Turns are numbered by the runs that the thread has had, so a deleted one's number is not used again.
    begun        INTEGER NOT NULL DEFAULT 0
  );

  CREATE TABLE turns (
    run          TEXT PRIMARY KEY,
    thread       TEXT NOT NULL,
    turn         INTEGER NOT NULL,
    indexed      INTEGER NOT NULL DEFAULT 0,
    consolidated INTEGER NOT NULL DEFAULT 0,
    at           INTEGER NOT NULL,
    asked        TEXT,
    answered     TEXT
  );
  CREATE INDEX turns_in_order ON turns (thread, turn);
  CREATE INDEX turns_to_index ON turns (thread, turn) WHERE indexed = 0;

  CREATE TABLE blocks (
    thread     TEXT NOT NULL,
    name       TEXT NOT NULL,
    text       TEXT NOT NULL,
    max_length INTEGER NOT NULL,
    PRIMARY KEY (thread, name)
  );

  CREATE TABLE checkpoints (
    run        TEXT NOT NULL,
    ns         TEXT NOT NULL,
    id         TEXT NOT NULL,
    parent     TEXT,
    checkpoint TEXT NOT NULL,
    metadata   TEXT NOT NULL,
    PRIMARY KEY (run, ns, id)
  );
  CREATE TABLE channel_values (
    run      TEXT NOT NULL,
    ns       TEXT NOT NULL,
    channel  TEXT NOT NULL,
    version  NUMERIC NOT NULL,
    appended INTEGER NOT NULL,
    value    TEXT NOT NULL,
    -- The version comes first, so that the rows of one step share a page of the index.
    PRIMARY KEY (run, ns, version, channel)
  );
  CREATE TABLE pending_writes (
    run        TEXT NOT NULL,
    ns         TEXT NOT NULL,
    checkpoint TEXT NOT NULL,
    task_path  TEXT NOT NULL,
    task       TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    channel    TEXT NOT NULL,
    value      TEXT NOT NULL,
    PRIMARY KEY (run, ns, checkpoint, task, seq)
  );

  CREATE TABLE journal (
    run     TEXT NOT NULL,
    path    TEXT NOT NULL,
    hash    TEXT NOT NULL,
    kind    TEXT NOT NULL,
    name    TEXT NOT NULL,
    state   TEXT NOT NULL,
    at      INTEGER NOT NULL,
    ms      INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    PRIMARY KEY (run, path, hash)
  );

  CREATE TABLE ledger (
    run                TEXT NOT NULL,
    seq                INTEGER NOT NULL,
    path               TEXT NOT NULL,
    agent              TEXT NOT NULL,
    provider           TEXT NOT NULL,
    model              TEXT NOT NULL,
    state              TEXT NOT NULL,
    input_tokens       INTEGER NOT NULL,
    output_tokens      INTEGER NOT NULL,
    cache_read_tokens  INTEGER NOT NULL DEFAULT 0,
    cache_write_tokens INTEGER NOT NULL DEFAULT 0,
    reasoning_tokens   INTEGER NOT NULL DEFAULT 0,
    usd                REAL,
    at                 INTEGER NOT NULL,
    ms                 INTEGER,
    day                TEXT NOT NULL,
    PRIMARY KEY (run, seq)
  );
  CREATE INDEX ledger_by_time ON ledger (at);

  CREATE TABLE warnings (
    run     TEXT NOT NULL,
    hash    TEXT NOT NULL,
    message TEXT NOT NULL,
    at      INTEGER NOT NULL,
    PRIMARY KEY (run, hash)
  );

  CREATE TABLE quirks (
    model TEXT NOT NULL,
    quirk TEXT NOT NULL,
    at    INTEGER NOT NULL,
    PRIMARY KEY (model, quirk)
  );

  CREATE TABLE inbox (
    id          TEXT PRIMARY KEY,
    run         TEXT NOT NULL,
    seq         INTEGER NOT NULL,
    path        TEXT NOT NULL,
    kind        TEXT NOT NULL,
    request     TEXT NOT NULL,
    answer      TEXT,
    spent       INTEGER NOT NULL DEFAULT 0,
    asked_at    INTEGER NOT NULL,
    expires_at  INTEGER,
    answered_at INTEGER,
    answered_by TEXT
  );
  CREATE INDEX inbox_by_run ON inbox (run, seq);

  CREATE TABLE facts (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace  TEXT NOT NULL,
    hash       TEXT NOT NULL,
    source     TEXT NOT NULL,
    importance INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    uses       INTEGER NOT NULL DEFAULT 0,
    last_user  TEXT,
    created_at INTEGER NOT NULL,
    text       TEXT NOT NULL,
    UNIQUE (namespace, hash)
  );
  CREATE INDEX facts_by_rank ON facts (namespace, importance, kind, id);

  CREATE TABLE document_sources (path TEXT PRIMARY KEY);

  CREATE TABLE documents (
    file  TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    fault TEXT
  );

  -- All that can be searched. An owner is a file, a fact's hash or a turn's run.
  CREATE TABLE passages (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    corpus  TEXT NOT NULL,
    owner   TEXT NOT NULL,
    line    INTEGER NOT NULL,
    heading TEXT NOT NULL,
    text    TEXT NOT NULL
  );
  CREATE INDEX passages_by_owner ON passages (corpus, owner);
  -- A search checks the corpus of every match, which would otherwise read its whole row.
  CREATE INDEX passages_by_corpus ON passages (corpus, id);

  CREATE TABLE vectors (
    passage INTEGER NOT NULL REFERENCES passages ON DELETE CASCADE,
    model   TEXT NOT NULL,
    size    INTEGER NOT NULL,
    vector  BLOB NOT NULL,
    PRIMARY KEY (passage, model)
  );

  CREATE TABLE jobs (
    name       TEXT PRIMARY KEY,
    paused     INTEGER NOT NULL DEFAULT 0,
    next_at    INTEGER,
    -- Until then, one worker is seeing to its tick.
    held_until INTEGER NOT NULL DEFAULT 0,
    last_run   TEXT,
    created_at INTEGER NOT NULL,
    terms      TEXT NOT NULL,
    work       TEXT NOT NULL
  );

  CREATE TABLE ticks (
    job     TEXT NOT NULL REFERENCES jobs ON DELETE CASCADE,
    at      INTEGER NOT NULL,
    outcome TEXT NOT NULL,
    run     TEXT,
    reason  TEXT,
    PRIMARY KEY (job, at)
  );
  `,
    sqlite: `
  CREATE VIRTUAL TABLE passage_words USING fts5 (title, words, tokenize = 'porter unicode61 remove_diacritics 2');
  CREATE TRIGGER passage_leaves_its_index AFTER DELETE ON passages BEGIN
    DELETE FROM passage_words WHERE rowid = old.id;
  END;
  `,
    postgres: `
  -- The number of each process's last commit.
  CREATE TABLE receipts (
    writer TEXT PRIMARY KEY,
    number BIGINT NOT NULL,
    at     BIGINT NOT NULL
  );

  -- The built-in English drops words such as "not".
  CREATE TEXT SEARCH DICTIONARY stems (TEMPLATE = snowball, LANGUAGE = english);
  CREATE TEXT SEARCH CONFIGURATION stemmed (COPY = simple);
  ALTER TEXT SEARCH CONFIGURATION stemmed ALTER MAPPING FOR asciiword WITH stems;

  CREATE TABLE passage_words (
    passage BIGINT PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    words   TSVECTOR NOT NULL
  );
  CREATE INDEX passages_by_word ON passage_words USING gin (words);
  `,
  },
  {
    shared: `
  CREATE TABLE accounts (
    name       TEXT PRIMARY KEY,
    per        TEXT NOT NULL,
    max_calls  INTEGER,
    max_tokens INTEGER,
    max_usd    REAL
  );

  -- What counts against an account, by days since 1970 in UTC. It outlives the runs that spent it.
  CREATE TABLE account_days (
    account TEXT NOT NULL,
    day     INTEGER NOT NULL,
    calls   INTEGER NOT NULL,
    tokens  INTEGER NOT NULL,
    usd     REAL NOT NULL,
    PRIMARY KEY (account, day)
  );

  ALTER TABLE ledger ADD COLUMN account TEXT;
  ALTER TABLE ledger ADD COLUMN account_day INTEGER;
  ALTER TABLE ledger ADD COLUMN released_at INTEGER;
  CREATE INDEX ledger_in_flight ON ledger (account) WHERE state = 'reserved' AND account IS NOT NULL;

  -- A run that is set aside lets later runs start on its thread, and can go on beside them.
  ALTER TABLE runs ADD COLUMN set_aside INTEGER NOT NULL DEFAULT 0;
  DROP INDEX one_run_holds_a_thread;
  CREATE UNIQUE INDEX one_run_holds_a_thread ON runs (thread)
    WHERE status IN ('running', 'waiting', 'interrupted') AND set_aside = 0;
  CREATE INDEX unfinished_runs ON runs (thread, created_at) WHERE status IN ('running', 'waiting', 'interrupted');

  -- Passages in scripts such as Thai, whose words must be indexed again.
  CREATE TABLE stale_passages (passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE);

  -- Where a passage is in a document that has no lines, such as "page 3".
  ALTER TABLE passages ADD COLUMN place TEXT;
  -- The warning for a document of which only a part could be read.
  ALTER TABLE documents ADD COLUMN omission TEXT;

  -- What was extracted from the documents that runs have read, as JSON.
  CREATE TABLE extractions (
    file    TEXT PRIMARY KEY,
    stamp   TEXT NOT NULL,
    at      INTEGER NOT NULL,
    content TEXT NOT NULL
  );
  CREATE INDEX extractions_by_age ON extractions (at);

  -- Set while a run waits for a batch and has no process. It is when the provider should next be asked.
  ALTER TABLE runs ADD COLUMN wake_at INTEGER;
  CREATE INDEX sleeping_runs ON runs (wake_at) WHERE wake_at IS NOT NULL;
  ALTER TABLE ledger ADD COLUMN batched INTEGER NOT NULL DEFAULT 0;

  -- The batches that have not been collected. Each is stored before it is submitted.
  CREATE TABLE batches (
    run    TEXT NOT NULL,
    id     TEXT NOT NULL,
    record TEXT NOT NULL,
    PRIMARY KEY (run, id)
  );

  -- The requests that have no result yet, by their row in the ledger. One that is in no batch is unsent.
  CREATE TABLE batch_requests (
    run     TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    batch   TEXT,
    target  TEXT NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (run, seq)
  );
  CREATE INDEX requests_by_batch ON batch_requests (run, batch, seq);

  -- The requests that have failed in a batch, and are to go in a later round.
  CREATE TABLE batch_failures (
    run     TEXT NOT NULL,
    seq     INTEGER NOT NULL,
    failure TEXT NOT NULL,
    PRIMARY KEY (run, seq)
  );
  `,
    sqlite: `INSERT INTO stale_passages SELECT id FROM passages WHERE owner || heading || text GLOB '*[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df]*';`,
    postgres: `INSERT INTO stale_passages SELECT id FROM passages WHERE owner || heading || text ~ '[\u0e00-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua980-\ua9df]';`,
  },
];

/** The first release ended each stored reason with a shell command. A result's `remedy` now carries that advice. */
export function withoutFormat1Advice(reason: string): string {
  return reason.replace(
    / (Go on|Then go on|Mend that, then go on|Raise \w+, then go on|Try again|Retry)[a-z ]*: awf resume [\da-f]{12}[\w -]*$/,
    "",
  );
}
