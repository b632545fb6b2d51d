import { hash } from "node:crypto";
import { AwfError } from "../../spec/errors.js";
import { plainResume } from "../../spec/run/remedy.js";
import { type Decision, describeWait, type PersonRequest, type Waiting } from "../../spec/run/waiting.js";
import type { Database, Fragment, Lease, Statement } from "../database.js";
import { allOf, sql } from "../sql.js";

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

/** A call that needed approval, with the decision on it. Times are in ms since 1970. */
export interface Approval {
  id: string;
  run: string;
  path: string;
  tool: string;
  args: unknown;
  status: (typeof APPROVAL_STATUSES)[number];
  /** Whether its run is cancelled. A pending approval can then be decided only after the run is resumed. */
  runCancelled: boolean;
  reason: string | null;
  askedAt: number;
  expiresAt: number | null;
  decidedAt: number | null;
  decidedBy: string | null;
}

/** An approval that has expired has an answer, and nobody who gave it. */
export type StoredRequest = Waiting & {
  answer: unknown;
  answeredBy: string | null;
  answeredAt: number | null;
};

type ApprovalFilter = { run?: string; status?: Approval["status"]; limit?: number };

const CANCELLED_RUNS = sql`SELECT id FROM runs WHERE status = 'cancelled'`;

const EXPIRED: Decision = { approved: false, reason: "Nobody approved it in time." };

/** The requests that runs have made of people. Any process can answer one, and the first answer counts. */
export class Inbox {
  constructor(private readonly db: Database) {}

  /**
   * Returns the answer to a request. If there is none yet, stores the request and throws, which stops the step.
   * The id is a hash of the request, so a step that runs again finds the answer. A new `round` asks again.
   */
  async ask(
    lease: Lease,
    path: string,
    request: PersonRequest,
    { round = 0, seconds, spent = 0 }: { round?: number; seconds?: number; spent?: number },
  ): Promise<unknown> {
    const json = JSON.stringify(request);
    // A `reason` is left out, so that a release may reword it and still find the answer.
    const asked = JSON.stringify({ ...request, reason: undefined });
    const id = hash("sha256", JSON.stringify([lease.run, path, asked, round, spent])).slice(0, 12);
    const row = await this.#row(id);
    if (row?.spent) return this.ask(lease, path, request, { round, seconds, spent: spent + 1 });
    if (row?.answer != null) return JSON.parse(row.answer);
    if (row && isOverdue(row)) {
      await this.db.write([putAnswer(id, EXPIRED, row.expires_at, null)], { lease });
      return this.ask(lease, path, request, { round, spent });
    }
    const expiresAt = seconds === undefined ? null : Math.round(Date.now() + seconds * 1000);
    if (!row) {
      const insert = sql`INSERT INTO inbox (id, run, seq, path, kind, request, asked_at, expires_at)
        SELECT ${id}, ${lease.run}, COALESCE(MAX(seq) + 1, 0), ${path}, ${request.kind}, ${json}, ${Date.now()}, ${expiresAt}
        FROM inbox WHERE run = ${lease.run}`;
      await this.db.write([insert], { lease });
    }
    const waiting = toWaiting(row ?? { id, path, request: json, expires_at: expiresAt });
    throw new AwfError(request.kind, describeWait(waiting));
  }

  /** A run's unanswered requests, oldest first. */
  async open(run: string): Promise<Waiting[]> {
    const query = "SELECT * FROM inbox WHERE run = ? AND answer IS NULL ORDER BY seq";
    return (await this.db.read<Row>(query, run)).map(toWaiting);
  }

  async get(id: string): Promise<Waiting & { run: string }> {
    const row = await this.#row(id);
    if (row) return { ...toWaiting(row), run: row.run };
    const ids = (await this.open(id)).map((waiting) => waiting.id).join(", ");
    const isCancelled = (await this.db.read(...sql`${CANCELLED_RUNS} AND id = ${id}`)).length > 0;
    const state = isCancelled ? "is cancelled. Once it is resumed, it waits on" : "waits on";
    const advice = ids ? `That is a run, which ${state}: ${ids}.` : "A run's result lists what it waits on.";
    throw new AwfError("not_found", `No run is waiting on a request with the id "${id}". ${advice}`);
  }

  /** A run's requests, answered or not, the oldest first. */
  async all(run: string): Promise<StoredRequest[]> {
    const rows = await this.db.read<Row>("SELECT * FROM inbox WHERE run = ? ORDER BY seq", run);
    return rows.map((row) => ({
      ...toWaiting(row),
      answer: row.answer === null ? undefined : JSON.parse(row.answer),
      answeredBy: row.answered_by,
      answeredAt: row.answered_at,
    }));
  }

  /** Stores an answer. Throws if the request has expired or already has one. */
  async answer(id: string, answer: unknown, by: string): Promise<void> {
    const now = Date.now();
    const update = sql`${putAnswer(id, answer, now, by)} AND (expires_at IS NULL OR expires_at > ${now})`;
    if (await this.db.write([update], { sync: true })) return;
    const row = await this.#row(id);
    if (!row) throw new AwfError("not_found", `The request "${id}" is no longer open.`);
    const { run, status, decidedAt, decidedBy } = toApproval(row);
    const at = new Date(decidedAt ?? now).toISOString();
    if (status === "expired")
      throw new AwfError("refused", `${id} expired at ${at}, which denies it.`, { remedy: plainResume(run) });
    const verdict = JSON.parse(row.request).kind === "approval" ? `: ${status}` : ",";
    throw new AwfError(
      "refused",
      `${id} has been answered already${verdict} by ${decidedBy} at ${at}. Its run is ${run}.`,
    );
  }

  /** Lists approvals, newest first. */
  async approvals({ run, status, limit }: ApprovalFilter): Promise<Approval[]> {
    const where = allOf(
      ["kind = 'approval'"],
      ["run = ?", run],
      [status === "pending" ? "answer IS NULL" : "TRUE"],
    );
    // The other statuses are worked out from the rows, so those cannot be limited in the query.
    const maxRows = (!status && limit) || Number.MAX_SAFE_INTEGER;
    const query = sql`SELECT *, EXISTS (${CANCELLED_RUNS} AND id = inbox.run) AS cancelled
      FROM inbox WHERE ${where} ORDER BY asked_at DESC, seq DESC LIMIT ${maxRows}`;
    const rows = await this.db.read<Row & { cancelled: boolean | number }>(...query);
    const approvals = rows.map((row) => ({ ...toApproval(row), runCancelled: Boolean(row.cancelled) }));
    return approvals.filter((approval) => !status || approval.status === status).slice(0, limit);
  }

  async #row(id: string): Promise<Row | undefined> {
    return (await this.db.read<Row>("SELECT * FROM inbox WHERE id = ?", id))[0];
  }
}

function putAnswer(id: string, answer: unknown, at: number | null, by: string | null): Fragment {
  return sql`UPDATE inbox SET answer = ${JSON.stringify(answer)}, answered_at = ${at}, answered_by = ${by}
    WHERE id = ${id} AND answer IS NULL`;
}

/** Deletes unanswered requests. A run that has ended needs no answers, and a restarted run asks again. */
export function dropOpenRequests(run: string, path?: string): Statement {
  return sql`DELETE FROM inbox WHERE ${allOf(["run = ?", run], ["path = ?", path])} AND answer IS NULL`;
}

/** A person's permission covers one attempt at a call, so a run that retries its failures must ask again. */
export function expireAnswers(run: string): Statement {
  return sql`UPDATE inbox SET spent = 1 WHERE run = ${run} AND answer IS NOT NULL
    AND (kind = 'approval' OR (kind <> 'question' AND answer LIKE '{"retry":true%'))`;
}

function isOverdue({ expires_at: expiresAt }: Row): boolean {
  return expiresAt !== null && expiresAt <= Date.now();
}

function toWaiting(row: Pick<Row, "id" | "path" | "request" | "expires_at">): Waiting {
  const { id, path, request, expires_at: expiresAt } = row;
  return { id, path, ...JSON.parse(request), ...(expiresAt !== null && { expiresAt }) };
}

function toApproval(row: Row): Omit<Approval, "runCancelled"> {
  const { id, run, path, asked_at: askedAt, expires_at: expiresAt, answered_by: decidedBy } = row;
  const { tool, args } = JSON.parse(row.request);
  const { approved, reason = null } = JSON.parse(row.answer ?? "{}") as Partial<Decision>;
  const status =
    decidedBy !== null ? (approved ? "approved" : "denied") : isOverdue(row) ? "expired" : "pending";
  const decidedAt = status === "expired" ? expiresAt : row.answered_at;
  return { id, run, path, tool, args, status, reason, askedAt, expiresAt, decidedAt, decidedBy };
}
