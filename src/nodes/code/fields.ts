/** What a code node does with a step's fields. Neither part grows with a map's list for each of its items. */
import { hashOf, hashOfJson } from "../../files/hash.js";
import { copyAsJson } from "../../spec/large-values.js";
import type { Scope } from "../../spec/values.js";

/** Returns a function that hashes the fields that are set. It remembers the hash of each field's latest value. */
export function fieldHasher(): (scope: Scope) => string {
  const latest = new Map<string, { value: unknown; hash: string }>();
  const hashField = (name: string, value: unknown): string => {
    if (latest.get(name)?.value !== value) latest.set(name, { value, hash: hashOfJson(value, name) });
    return latest.get(name)?.hash ?? "";
  };
  return (scope) => {
    const names = Object.keys(scope).filter((name) => scope[name] != null);
    const hashes = names.sort().map((name) => hashField(name, scope[name]));
    return hashOf(hashes.join());
  };
}

/** A copy of the fields, which the code may change. A list or an object is copied when it is first read. */
export function copyOfFields(scope: Scope): Scope {
  const copy: Record<string, unknown> = { ...scope };
  for (const [name, value] of Object.entries(scope)) {
    if (typeof value !== "object" || value === null) continue;
    const set = (own: unknown): unknown => {
      Object.defineProperty(copy, name, { value: own, writable: true });
      return own;
    };
    Object.defineProperty(copy, name, { get: () => set(copyAsJson(value)), set });
  }
  return copy;
}
