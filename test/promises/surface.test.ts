import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { promises } from "../../scripts/promises.mjs";
import { surface } from "../../scripts/surface.mjs";
import { ROOT } from "../support/command.js";
import { runtime } from "../support/scratch.js";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
let now;
beforeAll(async () => void (now = await surface()));

describe("the promised surface", () => {
  const promised = new Set(read("test/promises/surface.txt").trim().split("\n"));

  it("has lost nothing", () => {
    const lines = promises(now);
    expect([...promised].filter((line) => !lines.has(line))).toEqual([]);
  });

  it("has gained nothing that npm run generate has not listed", () => {
    expect([...promises(now)].filter((line) => !promised.has(line))).toEqual([]);
  });

  it("has these keys in a result, and these methods beside the operations", async () => {
    const awf = runtime();
    const result = await awf.run("agent", { goal: "Say hello." });
    expect(Object.keys(result).join(" ")).toBe(
      "run thread workflow status code reason remedy resumable output route usage provider failures effects warnings waiting",
    );
    expect(Object.keys(result.usage).join(" ")).toBe("calls attempts inputTokens outputTokens usd");
    expect(Object.keys(awf).filter((name) => !now.methods.some((method) => method.name === name))).toEqual([
      "start",
      "compile",
      "work",
      "close",
    ]);
  });
});
