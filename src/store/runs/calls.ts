/** A run's model requests and tool calls as one timeline. */
import type { Database } from "../database.js";
import { type CallOutcome, stepOf } from "./journal.js";
import { RunTexts } from "./texts.js";

export const CALL_KINDS = ["model", "tool"] as const;

export interface ListedCall {
  kind: (typeof CALL_KINDS)[number];
  /** The call's position in the run. All attempts of one request share it. */
  path: string;
  /** The agent or the tool. */
  name: string;
  model: string | null;
  /** `open`: no result yet. `lost`: a request may have been billed but got no reply, as after a cancel. */
  state: "ok" | "failed" | "lost" | "open";
  inputTokens: number | null;
  outputTokens: number | null;
  usd: number | null;
  /** When the call began, in ms since 1970. */
  at: number;
  ms: number | null;
}

interface CallFilter {
  node?: string;
  step?: string;
  kind?: ListedCall["kind"];
  failed?: boolean;
  offset: number;
  limit: number;
}

const answered = (column: string): string => `CASE WHEN state IN ('settled', 'estimated') THEN ${column} END`;

const CALLS = `(
  SELECT 'model' AS kind, path, agent AS name, model,
    COALESCE(${answered("'ok'")}, CASE state WHEN 'reserved' THEN 'open' WHEN 'unbilled' THEN 'failed' ELSE 'lost' END) AS state,
    ${answered("input_tokens")} AS "inputTokens", ${answered("output_tokens")} AS "outputTokens", ${answered("usd")} AS usd, at, ms, seq
  FROM ledger WHERE run = ?
  UNION ALL
  SELECT 'tool', path, name, NULL, CASE state WHEN 'ok' THEN 'ok' WHEN 'started' THEN 'open' ELSE 'failed' END,
    NULL, NULL, NULL, at, ms, -1
  FROM journal WHERE run = ? AND kind IN ('none', 'idempotent', 'once')
) AS calls WHERE SUBSTR(path, 1, ?) = ? AND kind = COALESCE(?, kind) AND (? = 0 OR state IN ('failed', 'lost'))`;

/** Returns one page of a run's calls, oldest first, and the total count. */
export async function callsOf(
  db: Database,
  run: string,
  { node, step, kind, failed, offset, limit }: CallFilter,
): Promise<{ total: number; calls: ListedCall[] }> {
  const start = step === undefined ? (node === undefined ? "" : `${node}#`) : `${step}/`;
  const params = [run, run, start.length, start, kind ?? null, Number(failed ?? false)];
  const [count] = await db.read<{ total: number }>(`SELECT COUNT(*) AS total FROM ${CALLS}`, ...params);
  const page = `SELECT * FROM ${CALLS} ORDER BY at, seq, path LIMIT ? OFFSET ?`;
  const rows = await db.read<ListedCall & { seq: number }>(page, ...params, limit, offset);
  return { total: count?.total ?? 0, calls: rows.map(({ seq: _, ...call }) => call) };
}

type StoredOutcome = { kind: string; outcome: CallOutcome };

export async function outcomeAt(db: Database, run: string, path: string): Promise<StoredOutcome | undefined> {
  const query = "SELECT kind, outcome FROM journal WHERE run = ? AND path = ? ORDER BY at DESC LIMIT 1";
  const [row] = await db.read<{ kind: string; outcome: string }>(query, run, path);
  return row && { kind: row.kind, outcome: await new RunTexts(db, run).decode(row.outcome) };
}

/** The calls of `once` tools that took effect or may have, which includes calls that threw. */
export function onceCalls(db: Database, run: string): Promise<{ name: string; path: string }[]> {
  const query = `SELECT name, path FROM journal WHERE run = ? AND kind = 'once'
    AND outcome NOT LIKE '{"state":"error","code":"denied"%'`;
  return db.read(query, run);
}

/** The model replies that a run has, whether it paid for them or reused them. `step` is the path of the step that asked. */
export async function repliesOf<Reply>(
  db: Database,
  run: string,
): Promise<{ step: string; hash: string; reply: Reply }[]> {
  const query = "SELECT path, hash, outcome FROM journal WHERE run = ? AND kind = 'model' AND state = 'ok'";
  const rows = await db.read<{ path: string; hash: string; outcome: string }>(query, run);
  return rows.map(({ path, hash, outcome }) => ({
    step: stepOf({ path }),
    hash,
    reply: JSON.parse(outcome).value,
  }));
}

/** How long each of a run's tool calls took. */
export function toolTimesOf(db: Database, run: string): Promise<{ path: string; ms: number }[]> {
  return db.read(
    "SELECT path, ms FROM journal WHERE run = ? AND kind IN ('none', 'idempotent', 'once')",
    run,
  );
}

/** The texts of a run's latest model replies, newest first. */
export async function latestReplies(
  db: Database,
  run: string,
  limit: number,
): Promise<{ agent: string; path: string; text: string }[]> {
  const query = `SELECT name, path, outcome FROM journal WHERE run = ? AND kind = 'model' AND state = 'ok'
    ORDER BY at DESC LIMIT ?`;
  const rows = await db.read<{ name: string; path: string; outcome: string }>(query, run, limit);
  return rows.map(({ name, path, outcome }) => ({ agent: name, path, text: JSON.parse(outcome).value.text }));
}
