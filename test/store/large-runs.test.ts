import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow, mapReduce } from "../../src/index.js";
import { endpoint } from "../support/endpoint.js";
import { folder, POSTGRES, runtime } from "../support/scratch.js";

const items = Array.from({ length: 400 }, (_, index) => `Note ${index}: `.padEnd(8000, "abc"));

async function setUp() {
  const server = await endpoint(({ prompt }) => /Note \d+/.exec(prompt)?.[0] ?? "None.");
  const options = { home: folder(), baseUrl: server.baseUrl, model: "tiny", contextTokens: 64_000 };
  return { ...server, options };
}

it.skipIf(POSTGRES)("stores a long list of items once", async () => {
  const { options } = await setUp();
  const awf = runtime(options);
  expect((await awf.run(mapReduce(), { items })).status).toBe("done");
  await awf.close();
  expect(statSync(join(options.home, "awf.sqlite")).size).toBeLessThan(items.join("").length * 1.5);
});

it("resumes, replays and forks a run with a long list in another runtime, and pays once", async () => {
  const { options, requests } = await setUp();
  const stopped = await runtime(options).run(mapReduce(), { items }, { caps: { maxCalls: 150 } });
  expect(stopped.status).toBe("exhausted");

  const awf = runtime(options);
  const done = await awf.resume(stopped.run, { caps: { maxCalls: 1000 } });
  expect(done.status).toBe("done");
  const mapped = requests.filter(({ prompt }) => prompt.length > 8000 && !prompt.includes("### "));
  expect(mapped.map(({ prompt }) => /Note \d+: \w+/.exec(prompt)?.[0] ?? "").sort()).toEqual(
    items.toSorted(),
  );
  expect(await awf.replay(done.run)).toMatchObject({ matches: true });

  const fork = await awf.fork(done.run, "map#1");
  await awf.deleteRun(done.run);
  expect(await runtime(options).wait(fork.run)).toMatchObject({ status: "done", output: done.output });
});

it("gives back every text of a large value as it was", async () => {
  const odd = [
    "@",
    "@abc.0",
    "(a)",
    "\0".repeat(200),
    "\ud800".repeat(200),
    "\ud801".repeat(200),
    "😀".repeat(200),
  ];
  const texts = [...odd, ...items, ...odd];
  const reverse = defineTool({
    name: "reverse",
    description: "Reverses a list.",
    input: z.object({ texts: z.array(z.string()) }),
    effect: "none",
    run: (args) => args.texts.toReversed(),
  });
  const workflow = defineWorkflow({
    name: "reverse",
    input: { texts: "string[]" },
    state: { reversed: "string[]" },
    output: "reversed",
    start: "reverse",
    nodes: { reverse: { tool: reverse, args: { texts: "{{texts}}" }, writes: "reversed", next: "done" } },
  });
  const home = folder();
  const { run } = await runtime({ home }).run(workflow, { texts });
  const awf = runtime({ home });
  expect((await awf.wait(run)).output).toEqual(texts.toReversed());
  expect(await awf.replay(run)).toMatchObject({ matches: true });
});
