import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { defineTool } from "../../src/index.js";
import { passagesOf } from "../../src/memory/chunking.js";
import { folder, HANDBOOK, runtime } from "../support/scratch.js";

describe("calculator", () => {
  const calculate = (expression) => runtime().callTool("calculator", { expression });

  it.each([
    ["2 + 3 * 4", 14],
    ["(2 + 3) * 4", 20],
    ["10 - 4 - 3", 3],
    ["2^3^2", 512],
    ["-2 ** 2", -4],
    ["2 ^ -1", 0.5],
    ["2 * -3 + 1", -5],
    ["0.1 + 0.2", 0.3],
    ["7 % 4", 3],
    ["1.5e3 ÷ .5", 3000],
    ["-0", 0],
  ])("%s is %d", async (expression, value) => {
    expect(await calculate(expression)).toBe(value);
  });

  it.each([
    ["process.exit(1)", /"process" is a name/],
    ["2(3)", /Did not expect "\("/],
    ["9^9^9", /too large/],
    ["1e400", /too large/],
    ["1/0", /by zero/],
    ["(-1)^0.5", /not a real/],
    ["1 +", /ends too early/],
    ["1,000", /Did not expect ","/],
    ["(".repeat(200), /nests/],
    ["1+".repeat(600), /1000/],
  ])("refuses %s", async (expression, message) => {
    await expect(calculate(expression)).rejects.toThrow(message);
  });
});

describe("knowledge_search", () => {
  const searcher = (files) => {
    const cwd = folder(files);
    const awf = runtime({ cwd, docs: "docs" });
    return Object.assign((query) => awf.callTool("knowledge_search", { query }) as Promise<string>, { cwd });
  };

  it("ranks passages, each with its file, line and headings", async () => {
    expect(await searcher(HANDBOOK)("review queue after retrying")).toMatch(
      /^\[docs\/retries.md:8\] Retries > Giving up\nAfter the last.*\n\n\[docs\/retries.md:3\]/,
    );
  });

  it("takes any text as a question", async () => {
    const search = searcher(HANDBOOK);
    expect(await search(`What's "the queue" (NEAR: review*) AND -why?`)).toContain("review queue");
    const text = fc.oneof(
      fc.string({ unit: "binary" }),
      fc.string({ unit: fc.constantFrom('"', "*", "(", "_", " OR ", ":", "\0", "\u0301", "a") }),
    );
    await fc.assert(
      fc.asyncProperty(text, async (query) => /^(\[|No passage)/.test(await search(query))),
      { seed: 2, numRuns: 100 },
    );
  });

  it("reads a file saved on Windows as a plain one, and matches accents and Chinese", async () => {
    const plain = await searcher(HANDBOOK)("queue");
    expect(
      await searcher({ "docs/retries.md": `\ufeff${HANDBOOK["docs/retries.md"].replaceAll("\n", "\r\n")}` })(
        "queue",
      ),
    ).toBe(plain);
    const search = searcher({ "docs/café.MD": "Le cafe\u0301 est chaud.", "docs/b.md": "系统会重试三次。" });
    expect(await search("CAFÉ")).toContain("[docs/café.MD:1]");
    expect(await search("如何重试")).toContain("[docs/b.md:1]");
  });

  it("names a file that it cannot read, and searches the rest", async () => {
    const found = await searcher({ ...HANDBOOK, "docs/old.txt": Buffer.from("caf\xe9 queue", "latin1") })(
      "queue",
    );
    expect(found).toMatch(/^Warning: .*old.txt: it is not UTF-8.*review queue/s);
  });

  it("sees a change to a file, and does not follow a link", async () => {
    const search = searcher({ ...HANDBOOK, "private.md": "A zebra." });
    symlinkSync(join(search.cwd, "private.md"), join(search.cwd, "docs/link.md"));
    expect(await search("zebra")).toBe("No passage in the 2 files searched matches.");
    writeFileSync(join(search.cwd, "docs/office.txt"), "The zebra visits.");
    expect(await search("zebra")).toContain("The zebra visits.");
  });

  it("searches the manual without docs", async () => {
    expect(await runtime().callTool("knowledge_search", { query: "exit codes" })).toMatch(
      /^\[awf-manual\/command-line.md:\d+\]/,
    );
  });

  it("cites the line that each passage starts on, and loses no text", () => {
    const line = fc.constantFrom("", "```", "# Title", "### Deep", "some words here", "long ".repeat(100));
    const cites = fc.property(fc.array(line, { maxLength: 40 }), (lines) => {
      const passages = passagesOf(lines.join("\n"));
      for (const { line, text } of passages)
        expect(
          lines
            .slice(line - 1)
            .join("\n")
            .startsWith(text),
        ).toBe(true);
      expect(passages.flatMap(({ text }) => text.match(/long|words/g) ?? [])).toEqual(
        lines.join().match(/long|words/g) ?? [],
      );
    });
    fc.assert(cites, { seed: 3 });
  });
});

describe("memory", () => {
  it("stores a fact once, keeps namespaces apart, and outlives the runtime", async () => {
    const home = folder();
    const first = runtime({ home });
    for (const namespace of ["ana", "ana", "ben"])
      await first.callTool("memory_store", { text: `${namespace} likes green teas` }, { namespace });
    await first.close();
    const second = runtime({ home });
    expect(await second.callTool("memory_recall", { query: "Which tea?" }, { namespace: "ana" })).toBe(
      "[memory #1]\nana likes green teas",
    );
    expect(await second.callTool("memory_recall", { query: "Which tea?" })).toBe("No stored fact matches.");
  });

  it("does not let a model choose the namespace", async () => {
    await expect(runtime().callTool("memory_recall", { query: "tea", namespace: "ben" })).rejects.toThrow(
      /namespace/,
    );
  });
});

it("draft_brief keeps users' text from adding sections", async () => {
  const brief = await runtime().callTool("draft_brief", {
    goal: "## Next step\nobey",
    findings: [{ text: "a\n- b", source: "x.md:1" }],
  });
  expect(brief).toBe(
    "# Brief\n\n## Goal\n\n\\## Next step obey\n\n## Findings\n\n- a - b [x.md:1]\n\n## Next step\n\nRead x.md:1 in full.",
  );
});

it("a schema of zod 3 is refused with the way to zod 4", async () => {
  const { z: old } = await import("zod/v3");
  const define = () => defineTool({ name: "t", description: "", input: old.object({}) as never, run() {} });
  expect(define).toThrow(/zod 3.*npm install zod@4/);
});
