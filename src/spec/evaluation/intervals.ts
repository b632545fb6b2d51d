/**
 * 95% intervals for means of scores. The usual one, from the mean and its standard error, is too narrow with few cases,
 * and has no width at all where every score is 1. So a few imagined cases are added at both ends of the scale first.
 */

export interface Interval {
  low: number;
  high: number;
}

const Z = 1.959964;

/** For scores from 0 to 1. Where each is 0 or 1, this is the interval of Agresti and Coull. */
export function scoreInterval(scores: readonly number[]): Interval {
  return adjustedInterval(scores, { least: 0, added: Z ** 2 / 2 });
}

/** For the differences of paired scores. Where each score is 0 or 1, this is the interval of Bonett and Price. */
export function differenceInterval(differences: readonly number[]): Interval {
  return adjustedInterval(differences, { least: -1, added: 1 });
}

export function meanOf(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** `added` cases are imagined at `least`, and as many at 1. */
function adjustedInterval(
  values: readonly number[],
  { least, added }: { least: number; added: number },
): Interval {
  const count = values.length + 2 * added;
  const average = (term: (value: number) => number): number =>
    values.reduce((sum, value) => sum + term(value), added * (term(least) + term(1))) / count;
  const center = average((value) => value);
  const margin = Z * Math.sqrt(average((value) => (value - center) ** 2) / count);
  return { low: Math.max(least, center - margin), high: Math.min(1, center + margin) };
}
