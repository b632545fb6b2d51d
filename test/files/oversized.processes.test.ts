import { expect, it } from "vitest";
import { workspace } from "../support/command.js";

const SMALL_HEAP = { NODE_OPTIONS: "--max-old-space-size=512" };
const header = Array.from({ length: 200 }, (_, index) => `column ${index} `.padEnd(200, "n")).join();

it.each([
  ["wide.csv", () => `${header}\n${`${"1,".repeat(199)}1\n`.repeat(30_000)}`, /limit of 100 MB in all/],
  ["empty.json", () => `[${"{},".repeat(30_000_000)}{}]`, /more items than the limit of 100,000/],
  ["empty.jsonl", () => "{}\n".repeat(30_000_000), /more items than the limit of 100,000/],
  ["nested.json", () => `[[${"{},".repeat(30_000_000)}{}]]`, /limit of 10 MB for one item/],
  ["blank.csv", () => `a,b\n${",\n".repeat(45_000_000)}`, /more blank lines than the limit/],
  ["blank.txt", () => "\n".repeat(90_000_000), /more blank lines than the limit/],
])("refuses %s within a heap of 512 MB", async (name, content, message) => {
  const { awf } = workspace({ [name]: content() }, SMALL_HEAP);
  expect(await awf(["run", "Sum up", "-w", "map-reduce", "--items", name])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(message),
  });
});
