import { expect, it } from "vitest";
import { SCORERS, whyUnscorable } from "../../src/spec/evaluation/scorers.js";

it.each([
  ["exact", " Positive\n", "positive", 1],
  ["exact", "Positive.", "positive", 0],
  ["exact", "Cafe\u0301", "CAFÉ", 1],
  ["exact", 7, "7.0", 1],
  ["exact", "007", "7", 0],
  ["exact", true, "TRUE", 1],
  ["exact", { b: "X", a: 1 }, '{"a":1,"b":"x"}', 1],
  ["exact", null, "null", 0],
  ["contains", "It is in PARIS, France.", "Paris", 1],
  ["contains", "It is in Lyon.", "Paris", 0],
  ["number", "3 times 411.5 is 1,234.50.", "1234.5", 1],
  ["number", "The balance is −4.", -4, 1],
  ["number", "See pages 3-4", "4", 1],
  ["number", "It is -$5.", "-5", 1],
  ["fields", { total: 1200 }, { total: "1,200" }, 1],
  ["number", "About .5", "0.5", 1],
  ["number", "I do not know.", "0", 0],
  ["number", 0.1 + 0.2, "0.3", 1],
  ["fields", { topic: "Bug", days: 3, note: null, more: 1 }, { topic: "bug", days: "3", note: "" }, 1],
  ["fields", 'Here: {"topic":"idea","urgent":false}', '{"topic":"bug","urgent":false}', 0.5],
  ["fields", { days: 0 }, { days: "" }, 0],
  ["fields", "No JSON", { topic: "bug" }, 0],
])("%s gives %j against %j the score %d", (name, answer, expected, score) => {
  expect(SCORERS[name](answer, expected, 0)).toBe(score);
});

it("a number may be off by the tolerance", () => {
  expect([0.001, 0.01].map((tolerance) => SCORERS.number("3.14", "3.1416", tolerance))).toEqual([0, 1]);
});

it("an expected answer that could never be told from a wrong one is refused", () => {
  const problems = [
    whyUnscorable("contains", " "),
    whyUnscorable("number", "3,5"),
    whyUnscorable("fields", "bug"),
    whyUnscorable("exact", 0),
  ];
  expect(problems).toEqual(["is empty", "is not one number", "is not a JSON object with fields", undefined]);
});
