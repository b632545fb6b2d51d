import { describe, expect, it } from "vitest";
import { differenceInterval, scoreInterval } from "../../src/spec/evaluation/intervals.js";

const SIMULATIONS = 1000;

/** Mulberry32. */
function seeded(seed: number) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** The share of simulated evaluations whose interval holds the truth. */
function coverage(interval, cases: number, truth: number, draw: (random: () => number) => number) {
  const random = seeded(cases);
  const covers = Array.from({ length: SIMULATIONS }, () => {
    const { low, high } = interval(Array.from({ length: cases }, () => draw(random)));
    return low <= truth && truth <= high;
  });
  return covers.filter(Boolean).length / SIMULATIONS;
}

/** Few outcomes are possible where nearly every case is right, so those intervals cannot be as tight. */
function expectAbout95(covered: number[]) {
  if (process.env.SHOW_COVERAGE) console.log(covered.join(" "));
  expect(Math.min(...covered)).toBeGreaterThanOrEqual(0.93);
  expect(covered[0]).toBeLessThanOrEqual(0.975);
}

describe.each([20, 50, 200])(
  "over 1,000 simulations of %i cases, about 95% of the intervals hold",
  (cases) => {
    it("the true score", () => {
      const truths = [0.5, 0.7, 0.9, 0.95, 0.99];
      expectAbout95(
        truths.map((truth) => coverage(scoreInterval, cases, truth, (random) => Number(random() < truth))),
      );
    });

    it("the true difference", () => {
      // How often only the first variant is right, and how often only the second.
      const discordances = [
        [0.25, 0.2],
        [0.3, 0.05],
        [0.1, 0.1],
        [0.05, 0.01],
        [0.01, 0],
      ];
      const draw =
        ([first, second]) =>
        (random) => {
          const value = random();
          return value < first ? 1 : value < first + second ? -1 : 0;
        };
      expectAbout95(
        discordances.map(([first, second]) =>
          coverage(differenceInterval, cases, first - second, draw([first, second])),
        ),
      );
    });

    it("the true mean of scores that are fractions", () => {
      const fields = (chance) => (random) => [1, 2, 3, 4].filter(() => random() < chance).length / 4;
      const rarelyBad = (random) => (random() < 0.05 ? 0 : 0.9 + 0.1 * random());
      const covered = [
        coverage(scoreInterval, cases, 0.5, fields(0.5)),
        coverage(scoreInterval, cases, 0.97, fields(0.97)),
        coverage(scoreInterval, cases, 0.95 * 0.95, rarelyBad),
      ];
      if (process.env.SHOW_COVERAGE) console.log(covered.join(" "));
      expect(Math.min(...covered)).toBeGreaterThanOrEqual(0.93);
    });
  },
);

it("the intervals have the values of their formulas", () => {
  const times = (count, value) => Array.from({ length: count }, () => value);
  expect(scoreInterval([...times(17, 1), ...times(3, 0)])).toEqual({
    low: expect.closeTo(0.6312, 4),
    high: expect.closeTo(0.9561, 4),
  });
  expect(scoreInterval(times(20, 1))).toEqual({ low: expect.closeTo(0.8102, 4), high: 1 });
  expect(differenceInterval([...times(12, 1), ...times(2, -1), ...times(86, 0)])).toEqual({
    low: expect.closeTo(0.0236, 4),
    high: expect.closeTo(0.1725, 4),
  });
});
