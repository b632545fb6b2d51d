import { isRecord } from "../spec/values.js";

/** The name of awf's entry in every host's config. */
export const ENTRY_NAME = "awf";

export type ServerEntry = Record<string, unknown>;

/** One config file format. Each function throws an `Error` that says why it cannot handle the text. */
export interface ConfigFormat {
  /** Returns awf's entry, and the rest of the parsed content. */
  read: (text: string) => { entry: ServerEntry | undefined; others: unknown };
  /** Returns the text with awf's entry set or removed, or undefined if the file should be deleted. */
  write: (text: string, entry: ServerEntry | undefined) => string | undefined;
}

/** Separates awf's entry from the rest of a document that lists its servers by name under `key`. */
export function splitEntry(document: unknown, key: string): ReturnType<ConfigFormat["read"]> {
  if (!isRecord(document)) throw new Error("it does not hold an object");
  const { [key]: servers = {}, ...rest } = document;
  if (!isRecord(servers)) throw new Error(`its "${key}" is not an object`);
  const { [ENTRY_NAME]: entry, ...siblings } = servers;
  if (entry !== undefined && !isRecord(entry)) throw new Error(`its "${ENTRY_NAME}" is not an object`);
  return { entry, others: [rest, siblings] };
}
