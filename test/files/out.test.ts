import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { writeFileAtomic } from "../../src/files/out.js";
import { folder } from "../support/scratch.js";

it.each([
  ["is a folder", "taken"],
  ["is below a file", "taken/a.md/b.md"],
])("writing to a path that %s fails, and leaves no temporary file", async (_, path) => {
  const out = folder({ "taken/a.md": "text" });
  await expect(writeFileAtomic(join(out, path), "new")).rejects.toMatchObject({ code: "out" });
  expect(readdirSync(out, { recursive: true })).toEqual(["taken", join("taken", "a.md")]);
});
