import { isRecord } from "../spec/values.js";

/** The name of awf's entry in every host's config. */
export const NAME = "awf";

export type ServerEntry = Record<string, unknown>;

/** One kind of config file. Each function throws an `Error` that says why it cannot do its job. */
export interface Format {
  /** awf's entry, and all else that the text means. */
  read: (text: string) => { entry: ServerEntry | undefined; others: unknown };
  /** The text with this entry, or with none. Nothing where the file has no use any more. */
  write: (text: string, entry: ServerEntry | undefined) => string | undefined;
}

/** Reads a document that keeps its servers by name under one key. */
export function split(document: unknown, key: string): ReturnType<Format["read"]> {
  if (!isRecord(document)) throw new Error("it does not hold an object");
  const { [key]: servers = {}, ...rest } = document;
  if (!isRecord(servers)) throw new Error(`its "${key}" is not an object`);
  const { [NAME]: entry, ...siblings } = servers;
  if (entry !== undefined && !isRecord(entry)) throw new Error(`its "${NAME}" is not an object`);
  return { entry, others: [rest, siblings] };
}
