import type { Fact } from "../store/memory/facts.js";

/**
 * The groups of facts that say the same, each with its oldest first. Only case, spacing, "the" and the marks after
 * words may differ: facts that are merely alike, as with and without a "not", must both stay.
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
