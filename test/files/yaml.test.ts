import { expect, it } from "vitest";
import { readYaml } from "../../src/files/yaml.js";

const keys = (count) => Array.from({ length: count }, (_, index) => `k${index}: 1`);

it.each([
  ["a block mapping of too many keys", keys(30_000).join("\n"), /limit of 10,000 keys/],
  ["a flow mapping of too many keys", `{${keys(30_000).join(",")}}`, /limit of 10,000 keys/],
  ["lists that nest too deeply", "[".repeat(900_000), /limit is 200 levels/],
  ["block lists that nest too deeply", "- ".repeat(400_000), /limit is 200 levels/],
])("refuses %s", (_, text, message) => {
  expect(readYaml(text)).toMatchObject({
    data: undefined,
    errors: [{ message: expect.stringMatching(message) }],
  });
});

it("reads a mapping at the limit", () => {
  expect(Object.keys(readYaml(keys(10_000).join("\n")).data as object)).toHaveLength(10_000);
});

it("names the line of a repeated key", () => {
  expect(readYaml("a:\n  b: 1\n  c: 2\n  b: 3\n").errors).toEqual([
    { line: 4, message: "Map keys must be unique." },
  ]);
});

it("merges several anchors into one mapping", () => {
  expect(readYaml("a: &a { x: 1 }\nb: &b { y: 2 }\nc:\n  <<: *a\n  <<: *b\n").data).toMatchObject({
    c: { x: 1, y: 2 },
  });
});
