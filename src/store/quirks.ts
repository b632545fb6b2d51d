import type { Database } from "./database.js";

/** Quirks expire, because the model's server may have been upgraded. */
const TTL_MS = 7 * 86_400_000;

/** The request features that a model has recently rejected. */
export async function loadQuirks<Quirk extends string>(db: Database, model: string): Promise<Quirk[]> {
  const query = "SELECT quirk FROM quirks WHERE model = ? AND at > ?";
  const rows = await db.read<{ quirk: Quirk }>(query, model, Date.now() - TTL_MS);
  return rows.map(({ quirk }) => quirk);
}

export async function saveQuirk(db: Database, model: string, quirk: string): Promise<void> {
  const query =
    "INSERT INTO quirks (model, quirk, at) VALUES (?, ?, ?) ON CONFLICT (model, quirk) DO UPDATE SET at = excluded.at";
  await db.write([[query, model, quirk, Date.now()]]);
}

export async function forgetQuirks(db: Database): Promise<void> {
  await db.write([["DELETE FROM quirks"]]);
}
