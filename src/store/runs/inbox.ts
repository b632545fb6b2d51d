import { hash } from "node:crypto";
import { AwfError } from "../../spec/errors.js";
import { plainResume } from "../../spec/run/remedy.js";
import { type Decision, describeWait, type PersonRequest, type Waiting } from "../../spec/run/waiting.js";
import type { Database, Lease, Statement } from "../database.js";

interface Row {
  id: string;
  run: string;
  path: string;
  request: string;
  answer: string | null;
  spent: number;
  asked_at: number;
  expires_at: number | null;
  answered_at: number | null;
  answered_by: string | null;
}

export const APPROVAL_STATUSES = ["pending", "approved", "denied", "expired"] as const;

/** A call that needed approval, and what became of it. Times are in ms since 1970. */
export interface Approval {
  id: string;
  run: string;
  path: string;
  tool: string;
  args: unknown;
  status: (typeof APPROVAL_STATUSES)[number];
  reason: string | null;
  askedAt: number;
  expiresAt: number | null;
  decidedAt: number | null;
  decidedBy: string | null;
}

const EXPIRED: Decision = { approved: false, reason: "Nobody approved it in time." };
const ANSWER =
  "UPDATE inbox SET answer = ?, answered_at = ?, answered_by = ? WHERE id = ? AND answer IS NULL";

/** What runs have asked of people, and the answers. Any process can answer, and the first one counts. */
export class Inbox {
  constructor(private readonly db: Database) {}

  /**
   * The answer to a request. Until there is one, stores the request and throws, which stops the step.
   * The id comes from the request, so a step that is run again finds the answer. A new `round` asks afresh.
   */
  async ask(
    lease: Lease,
    path: string,
    request: PersonRequest,
    { round = 0, seconds, spent = 0 }: { round?: number; seconds?: number; spent?: number },
  ): Promise<unknown> {
    const json = JSON.stringify(request);
    const id = hash("sha256", JSON.stringify([lease.run, path, json, round, spent])).slice(0, 12);
    const row = await this.#row(id);
    if (row?.spent) return this.ask(lease, path, request, { round, seconds, spent: spent + 1 });
    if (row?.answer != null) return JSON.parse(row.answer);
    if (row && isOverdue(row)) {
      await this.db.write([[ANSWER, JSON.stringify(EXPIRED), row.expires_at, null, id]], { lease });
      return this.ask(lease, path, request, { round, spent });
    }
    const expiresAt = row
      ? row.expires_at
      : seconds === undefined
        ? null
        : Math.round(Date.now() + seconds * 1000);
    if (!row) {
      const sql = `INSERT INTO inbox (id, run, seq, path, kind, request, asked_at, expires_at)
        SELECT ?, ?, COALESCE(MAX(seq) + 1, 0), ?, ?, ?, ?, ? FROM inbox WHERE run = ?`;
      await this.db.write(
        [[sql, id, lease.run, path, request.kind, json, Date.now(), expiresAt, lease.run]],
        { lease },
      );
    }
    throw new AwfError(
      request.kind,
      describeWait(toWaiting({ id, path, request: json, expires_at: expiresAt })),
    );
  }

  /** A run's requests that have no answer, the oldest first. */
  async open(run: string): Promise<Waiting[]> {
    const sql = "SELECT * FROM inbox WHERE run = ? AND answer IS NULL ORDER BY seq";
    return (await this.db.read<Row>(sql, run)).map(toWaiting);
  }

  async get(id: string): Promise<Waiting & { run: string }> {
    const row = await this.#row(id);
    if (row) return { ...toWaiting(row), run: row.run };
    const ids = (await this.open(id)).map((waiting) => waiting.id);
    const advice =
      ids.length > 0
        ? `That is a run, which waits on: ${ids.join(", ")}.`
        : "A run's result lists what it waits on.";
    throw new AwfError("not_found", `Nothing waits under the id "${id}". ${advice}`);
  }

  all(run: string): Promise<{ id: string; kind: PersonRequest["kind"]; answeredBy: string | null }[]> {
    return this.db.read('SELECT id, kind, answered_by AS "answeredBy" FROM inbox WHERE run = ?', run);
  }

  /** Throws unless this is the first answer, and in time. */
  async answer(id: string, answer: unknown, by: string): Promise<void> {
    const now = Date.now();
    const sql = `${ANSWER} AND (expires_at IS NULL OR expires_at > ?)`;
    if (await this.db.write([[sql, JSON.stringify(answer), now, by, id, now]], { sync: true })) return;
    const row = await this.#row(id);
    if (!row) throw new AwfError("not_found", `Nothing waits under the id "${id}" any more.`);
    const { run, status, decidedAt, decidedBy } = toApproval(row);
    const at = new Date(decidedAt ?? now).toISOString();
    if (status === "expired")
      throw new AwfError("refused", `${id} expired at ${at}, which denies it.`, { remedy: plainResume(run) });
    const verdict = JSON.parse(row.request).kind === "approval" ? `: ${status}` : ",";
    throw new AwfError("refused", `${id} has been answered already${verdict} by ${decidedBy} at ${at}.`, {
      remedy: { action: "wait", run },
    });
  }

  /** The newest first. */
  async approvals({
    run,
    status,
    limit,
  }: {
    run?: string;
    status?: Approval["status"];
    limit?: number;
  }): Promise<Approval[]> {
    const sql = `SELECT * FROM inbox WHERE kind = 'approval'${run === undefined ? "" : " AND run = ?"}${status === "pending" ? " AND answer IS NULL" : ""}
      ORDER BY asked_at DESC, seq DESC LIMIT ?`;
    const rows = await this.db.read<Row>(
      sql,
      ...(run === undefined ? [] : [run]),
      (!status && limit) || Number.MAX_SAFE_INTEGER,
    );
    return rows
      .map(toApproval)
      .filter((approval) => !status || approval.status === status)
      .slice(0, limit);
  }

  async #row(id: string): Promise<Row | undefined> {
    return (await this.db.read<Row>("SELECT * FROM inbox WHERE id = ?", id))[0];
  }
}

/** A run that has ended needs no answer, and one that starts over asks again. */
export function dropOpenRequests(run: string): Statement {
  return ["DELETE FROM inbox WHERE run = ? AND answer IS NULL", run];
}

/** A person's leave is for one try of a call, so a run that tries its failures again asks again. */
export function expireAnswers(run: string): Statement {
  return [
    `UPDATE inbox SET spent = 1 WHERE run = ? AND answer IS NOT NULL
    AND (kind = 'approval' OR (kind <> 'question' AND answer LIKE '{"retry":true%'))`,
    run,
  ];
}

function isOverdue({ expires_at: expiresAt }: Row): boolean {
  return expiresAt !== null && expiresAt <= Date.now();
}

function toWaiting({
  id,
  path,
  request,
  expires_at: expiresAt,
}: Pick<Row, "id" | "path" | "request" | "expires_at">): Waiting {
  return { id, path, ...JSON.parse(request), ...(expiresAt !== null && { expiresAt }) };
}

function toApproval(row: Row): Approval {
  const { id, run, path, asked_at: askedAt, expires_at: expiresAt, answered_by: decidedBy } = row;
  const { tool, args } = JSON.parse(row.request);
  const { approved, reason = null } = JSON.parse(row.answer ?? "{}") as Partial<Decision>;
  const status =
    decidedBy !== null ? (approved ? "approved" : "denied") : isOverdue(row) ? "expired" : "pending";
  const decidedAt = status === "expired" ? expiresAt : row.answered_at;
  return { id, run, path, tool, args, status, reason, askedAt, expiresAt, decidedAt, decidedBy };
}
