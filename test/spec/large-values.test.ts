import fc from "fast-check";
import { expect, it } from "vitest";
import { hashOf, hashOfJson } from "../../src/files/hash.js";
import { copyAsJson, isLarge, jsonPieces } from "../../src/spec/large-values.js";

const LONG = "x".repeat(1_000_000);

it("copies, writes and hashes a large value as its JSON would be", () => {
  const odd = fc.anything({ withDate: true, withMap: true, withSparseArray: true, withUnicodeString: true });
  const same = fc.property(odd, fc.array(odd), (part, list) => {
    const value = { part, list: [...list, LONG], inner: { long: LONG, part } };
    const json = JSON.stringify(value);
    const copy = copyAsJson(value);
    expect(isLarge(value)).toBe(true);
    expect(JSON.stringify(copy) === json).toBe(true);
    expect([...jsonPieces(copy)].join("") === json).toBe(true);
    expect(hashOfJson(copy, "tool ")).toBe(hashOf(`tool ${json}`));
  });
  fc.assert(same, { seed: 16, numRuns: 30 });
});

it("refuses a large value that holds itself", () => {
  const value: unknown[] = [LONG];
  value.push(value);
  expect(() => copyAsJson(value)).toThrow(/circular/);
});
