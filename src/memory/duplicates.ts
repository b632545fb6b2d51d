import type { Fact } from "../store/memory/facts.js";

/**
 * Groups duplicate facts, oldest first. Only case, spacing, "the" and punctuation after words may differ,
 * because facts that are merely similar, such as with and without a "not", must both be kept.
 */
export function duplicatesAmong(facts: Fact[]): [Fact, ...Fact[]][] {
  const groups = new Map<string, [Fact, ...Fact[]]>();
  for (const fact of facts.toSorted((a, b) => a.id - b.id)) {
    const words = fact.text
      .normalize("NFKC")
      .toLowerCase()
      .replaceAll("’", "'")
      .split(/[.,;:!。]{0,3}(?:\s+|$)/);
    const key = words.filter((word) => word !== "" && word !== "the").join(" ");
    if (!groups.get(key)?.push(fact)) groups.set(key, [fact]);
  }
  return [...groups.values()].filter((group) => group.length > 1);
}
