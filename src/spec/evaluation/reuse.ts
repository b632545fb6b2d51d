/** Decides which variant of a new evaluation takes the replies of each variant of an earlier one. */
import { type EvaluationSetup, type StoredVariant, trialPlaceOf } from "./setup.js";

/** From the surest sign that two variants are the same one, to the weakest. An edited variant keeps only its name. */
const LIKENESSES: ((a: StoredVariant, b: StoredVariant) => boolean)[] = [
  (a, b) => a.fingerprint === b.fingerprint && a.name === b.name,
  (a, b) => a.fingerprint === b.fingerprint,
  (a, b) => a.name === b.name,
  () => true,
];

/** Returns a function that gives the paths in `later` which stand for a path in `earlier`. */
export function pathTranslator(earlier: EvaluationSetup, later: EvaluationSetup): (path: string) => string[] {
  const keys = new Map<string, string[]>(earlier.variants.map(({ key }) => [key, []]));
  const isRun = ({ baseline }: StoredVariant): boolean => baseline === undefined;
  const unmatched = new Set(later.variants.filter(isRun));
  for (const isLike of LIKENESSES) {
    for (const old of earlier.variants.filter(isRun)) {
      const same = keys.get(old.key)?.length === 0 && [...unmatched].find((one) => isLike(old, one));
      if (!same) continue;
      unmatched.delete(same);
      keys.get(old.key)?.push(same.key);
    }
  }
  // A baseline makes no requests but its judge's, and those were made when its answers were new.
  for (const { key, fingerprint } of later.variants.filter((one) => !isRun(one)))
    for (const old of earlier.variants) if (old.fingerprint === fingerprint) keys.get(old.key)?.push(key);

  return (path) => {
    const key = trialPlaceOf(path)?.key ?? "";
    return (keys.get(key) ?? []).map((newKey) => path.replace(`#1/${key}/`, `#1/${newKey}/`));
  };
}
