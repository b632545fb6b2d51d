import { hashOf } from "../../files/hash.js";
import { AwfError } from "../../spec/errors.js";
import type { Database, Statement } from "../database.js";
import { sql } from "../sql.js";
import { CORPUS, dropPassages, putPassages, splitIntoPassages } from "./passages.js";

export const FACT_KINDS = ["episodic", "permanent"] as const;

export interface Fact {
  id: number;
  namespace: string;
  text: string;
  /** Where the fact came from: `user`, `run ID`, `thread NAME`, or what the caller passed. */
  source: string;
  /** From 1 to 5, or 0 for a fact that is never added to a prompt automatically. */
  importance: number;
  kind: (typeof FACT_KINDS)[number];
  /** How often the fact has been recalled. */
  uses: number;
  /** Milliseconds since 1970. */
  createdAt: number;
}

type NewFact = Pick<Fact, "namespace" | "text" | "source" | "importance" | "kind">;
type FactFilter = { kind?: Fact["kind"]; limit?: number };

const PERMANENT_USES = 3;
const SELECT = `SELECT id, namespace, text, source, importance, kind, uses, created_at AS "createdAt" FROM facts
  WHERE namespace = ?`;

/** What agents remember across threads. A namespace sees only its own facts. */
export class Facts {
  constructor(private readonly db: Database) {}

  /** Stores a fact. Adding the same text again can only raise the fact's importance or make it permanent. */
  async add(given: NewFact): Promise<Fact> {
    const fact = { ...given, text: given.text.toWellFormed() };
    const { namespace, text, source, importance, kind } = fact;
    const hash = hashOf(text);
    const stored = async (): Promise<Fact | undefined> => (await this.withHashes(namespace, [hash]))[0];
    const known = await stored();
    const isThisFact = sql`namespace = ${namespace} AND hash = ${hash}`;
    await this.db.write([
      sql`INSERT INTO facts (namespace, hash, text, source, importance, kind, created_at)
        SELECT ${namespace}, ${hash}, ${text}, ${source}, ${importance}, ${kind}, ${Date.now()}
        WHERE NOT EXISTS (SELECT 1 FROM facts WHERE ${isThisFact}) ON CONFLICT DO NOTHING`,
      sql`UPDATE facts SET importance = ${importance} WHERE ${isThisFact} AND importance < ${importance}`,
      sql`UPDATE facts SET kind = ${kind} WHERE ${isThisFact} AND kind = 'episodic'`,
      ...(known ? [] : reindex(this.db, fact)),
    ]);
    const added = (await stored()) as Fact;
    if (corpusOf(added) !== corpusOf(known ?? fact)) await this.db.write(reindex(this.db, added));
    return added;
  }

  list(namespace: string, { kind, limit = Number.MAX_SAFE_INTEGER }: FactFilter = {}): Promise<Fact[]> {
    const query = `${SELECT} AND kind = COALESCE(?, kind) ORDER BY id DESC LIMIT ?`;
    return this.db.read(query, namespace, kind ?? null, limit);
  }

  /** Sorts by importance, then permanent first, then newest. Not by `uses`, or every prompt would change. */
  top(namespace: string, limit: number): Promise<Fact[]> {
    const query = `${SELECT} AND importance > 0 ORDER BY importance DESC, kind DESC, id DESC LIMIT ?`;
    return this.db.read(query, namespace, limit);
  }

  async get(namespace: string, id: number): Promise<Fact> {
    const [fact] = await this.db.read<Fact>(`${SELECT} AND id = ?`, namespace, id);
    if (fact) return fact;
    throw new AwfError("not_found", `The namespace "${namespace}" has no fact #${id}.`);
  }

  /** Returns the facts in the order of `hashes`. */
  async withHashes(namespace: string, hashes: string[]): Promise<Fact[]> {
    const found = hashes.map((hash) => this.db.read<Fact>(`${SELECT} AND hash = ?`, namespace, hash));
    return (await Promise.all(found)).flat();
  }

  namespaces(): Promise<{ namespace: string; facts: number }[]> {
    const query = "SELECT namespace, COUNT(*) AS facts FROM facts GROUP BY namespace ORDER BY namespace";
    return this.db.read(query);
  }

  /** Counts one use of each fact. Consecutive uses by the same `user`, such as a run, count once. */
  async recordUse(facts: Fact[], user: string): Promise<void> {
    const countUse = ({ id }: Fact): Statement => sql`UPDATE facts SET uses = uses + 1, last_user = ${user},
      kind = CASE WHEN uses + 1 >= ${PERMANENT_USES} THEN 'permanent' ELSE kind END
      WHERE id = ${id} AND COALESCE(last_user, '') <> ${user}`;
    if (facts.length > 0) await this.db.write(facts.map(countUse));
  }

  async forget(facts: Fact[]): Promise<void> {
    await this.db.write(this.db.search.secureDelete(facts.flatMap(deleteFact)));
  }

  /** Merges duplicates into `kept`, which gets their total uses and their highest importance and kind. */
  async merge(kept: Fact, others: Fact[]): Promise<void> {
    const all = [kept, ...others];
    const uses = all.reduce((sum, fact) => sum + fact.uses, 0);
    const importance = all.reduce((most, fact) => Math.max(most, fact.importance), 0);
    const isPermanent = uses >= PERMANENT_USES || all.some(({ kind }) => kind === "permanent");
    const kind = isPermanent ? "permanent" : "episodic";
    const update = sql`UPDATE facts SET importance = ${importance}, kind = ${kind}, uses = ${uses} WHERE id = ${kept.id}`;
    const index = reindex(this.db, { ...kept, importance });
    await this.db.write([update, ...index, ...others.flatMap(deleteFact)]);
  }
}

function corpusOf({ namespace, importance }: NewFact): string {
  return importance > 0 ? CORPUS.facts(namespace) : CORPUS.notes(namespace);
}

function dropFromIndex({ namespace, text }: NewFact): Statement[] {
  const hash = hashOf(text);
  return [dropPassages(CORPUS.facts(namespace), hash), dropPassages(CORPUS.notes(namespace), hash)];
}

function reindex(db: Database, fact: NewFact): Statement[] {
  const passages = splitIntoPassages(fact.text, 1);
  return [...dropFromIndex(fact), ...putPassages(db, corpusOf(fact), hashOf(fact.text), passages)];
}

function deleteFact(fact: Fact): Statement[] {
  return [["DELETE FROM facts WHERE id = ?", fact.id], ...dropFromIndex(fact)];
}
