/** Search by meaning in the process, with a real model from Hugging Face. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { createRuntime } from "../../src/index.js";
import { ROOT, workspace } from "../support/command.js";
import { folder, runtime } from "../support/scratch.js";

const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "awf/search");
const embeddingModel = `local:${join(CACHE, "models/Xenova/all-MiniLM-L6-v2")}`;

const NOTES = {
  "n/leave.md": "Staff may take twenty days of paid holiday each year.",
  "n/cars.md": "The garage opens at six, and spaces are assigned by lottery.",
  "n/food.md": "Lunch is served in the canteen from noon.",
};
/** It shares no word with the note that answers it. */
const QUESTION = "vacation allowance";

beforeAll(async () => {
  const library = "node_modules/@huggingface/transformers";
  // npm does not install a project's own optional peer, so the library is installed in the cache and linked.
  if (!existsSync(join(ROOT, library))) {
    const env = { ...process.env, ONNXRUNTIME_NODE_INSTALL: "skip" };
    execFileSync("npm", ["install", "--prefix", CACHE, "@huggingface/transformers@4"], { env });
    mkdirSync(dirname(join(ROOT, library)), { recursive: true });
    symlinkSync(join(CACHE, library), join(ROOT, library));
  }
  const awf = createRuntime({ home: CACHE, embeddingModel: "local:default" });
  await awf.downloadSearchModels();
  await awf.close();
}, 600_000);

it("finds added documents and facts by meaning, with no request", async () => {
  const awf = runtime({ cwd: folder(NOTES), embeddingModel });
  expect(await awf.addDocs("n")).toMatchObject({ embedded: 3 });
  expect(await awf.docs()).toMatchObject([{ passages: 3, embedded: 3 }]);
  expect((await awf.searchDocs(QUESTION)).passages[0]?.file).toBe("n/leave.md");
  await awf.addMemory("Ana is allergic to peanuts.");
  await awf.addMemory("The printer is on the third floor.");
  expect((await awf.recallMemory("nut intolerance"))[0]?.text).toBe("Ana is allergic to peanuts.");
  expect(await awf.usage()).toEqual([]);
});

it.each([
  ["--docs", "knowledge_search"],
  ["--vault", "vault_search"],
])("serves %s from the command, and keeps its vectors in a cache that can be deleted", async (flag, tool) => {
  const { awf, home } = workspace(NOTES);
  const search = async (more) =>
    (
      await awf(["tools", "call", tool, JSON.stringify({ query: QUESTION })], {
        [`AWF_${flag.slice(2).toUpperCase()}`]: "n",
        ...more,
      })
    ).stdout;
  expect(await search({})).not.toContain("holiday");
  expect(await search({ AWF_EMBEDDING_MODEL: embeddingModel })).toContain("paid holiday");
  rmSync(join(home, "vector-cache.sqlite"));
  expect(await search({ AWF_EMBEDDING_MODEL: embeddingModel })).toContain("paid holiday");
});

it("reports its progress, and stops when it is cancelled", async () => {
  const notes = Array.from({ length: 3000 }, (_, index) => [
    `n/${index}.md`,
    `Note ${index}. ${"Some words. ".repeat(60)}`,
  ]);
  const awf = runtime({ cwd: folder(Object.fromEntries(notes)), embeddingModel });
  const stop = new AbortController();
  const events: any[] = [];
  const onEvent = (event) => stop.abort(void events.push(event));
  await expect(awf.addDocs("n", { onEvent, signal: stop.signal })).rejects.toThrow();
  expect(events).toMatchObject([{ type: "progress", total: 3000 }]);
  expect((await awf.docs())[0]?.embedded).toBeLessThan(3000);
});

// No reranker in ONNX form is downloaded here. RERANK_MODEL names one, such as local:./ms-marco-MiniLM-L6-v2.
it.runIf(process.env.RERANK_MODEL)("puts first what a reranker prefers", async () => {
  const cwd = folder({
    "n/a.md": "Holiday, holiday, holiday: the staff holiday party has days of staff photos.",
    "n/b.md":
      "Each member of staff gets twenty days of paid holiday a year, which must be booked with a manager in advance.",
  });
  const first = async (options) => {
    const awf = runtime({ cwd, ...options });
    await awf.addDocs("n");
    return (await awf.searchDocs("How many days of holiday do staff have?")).passages[0]?.file;
  };
  expect([await first({}), await first({ rerankModel: process.env.RERANK_MODEL })]).toEqual([
    "n/a.md",
    "n/b.md",
  ]);
});
