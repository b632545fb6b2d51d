import { hash } from "node:crypto";
import { AwfError } from "../spec/errors.js";
import { describeWait, type Request, type Waiting } from "../spec/waiting.js";
import type { Database, Lease, Statement } from "./database.js";

interface Row {
  id: string;
  run: string;
  path: string;
  request: string;
  answer: string | null;
}

/** What runs have asked of people, and the answers. Any process can answer, and the first one counts. */
export class Inbox {
  constructor(private readonly db: Database) {}

  /**
   * The answer to a request. Until there is one, stores the request and throws, which stops the step.
   * The id comes from the request, so a step that is run again finds the answer. A new `round` asks afresh.
   */
  async ask(lease: Lease, path: string, request: Request, round = 0): Promise<unknown> {
    const json = JSON.stringify(request);
    const id = hash("sha256", JSON.stringify([lease.run, path, json, round])).slice(0, 12);
    const [row] = await this.db.read<Row>("SELECT answer FROM inbox WHERE id = ?", id);
    if (row?.answer != null) return JSON.parse(row.answer);
    if (!row) {
      const sql = "INSERT INTO inbox (id, run, path, request, asked_at) VALUES (?, ?, ?, ?, ?)";
      await this.db.write([[sql, id, lease.run, path, json, Date.now()]], { lease });
    }
    throw new AwfError(request.kind, describeWait({ id, path, ...request }));
  }

  /** A run's requests that have no answer, the oldest first. */
  async open(run: string): Promise<Waiting[]> {
    const sql = "SELECT * FROM inbox WHERE run = ? AND answer IS NULL ORDER BY asked_at, path";
    return (await this.db.read<Row>(sql, run)).map(toWaiting);
  }

  async get(id: string): Promise<Waiting & { run: string }> {
    const [row] = await this.db.read<Row>("SELECT * FROM inbox WHERE id = ?", id);
    if (row) return { ...toWaiting(row), run: row.run };
    const ids = (await this.open(id)).map((waiting) => waiting.id);
    const advice =
      ids.length > 0
        ? `That is a run, which waits on: ${ids.join(", ")}.`
        : "awf show RUN lists what a run waits on.";
    throw new AwfError("not_found", `Nothing waits under the id "${id}". ${advice}`);
  }

  /** Whether this was the first answer. */
  async answer(id: string, answer: unknown): Promise<boolean> {
    const sql = "UPDATE inbox SET answer = ?, answered_at = ? WHERE id = ? AND answer IS NULL";
    return (await this.db.write([[sql, JSON.stringify(answer), Date.now(), id]], { sync: true })) > 0;
  }
}

/** A run that has ended needs no answer, and one that starts over asks again. */
export function dropOpenRequests(run: string): Statement {
  return ["DELETE FROM inbox WHERE run = ? AND answer IS NULL", run];
}

function toWaiting({ id, path, request }: Row): Waiting {
  return { id, path, ...JSON.parse(request) };
}
