// Runs, or goes on with, one workflow that has a loop, a map and tool loops. It reports each tool call on stdout.
import { writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { createRuntime, defineTool, defineWorkflow } from "awf";
import { z } from "zod";

const report = (line) => writeSync(1, `${JSON.stringify(line)}\n`);

const stamp = defineTool({
  name: "stamp",
  description: "Stamps a word.",
  input: z.object({ word: z.string() }),
  effect: "idempotent",
  async run({ word }) {
    report({ tool: word });
    await sleep(2);
    return `${word}!`;
  },
});

const worker = { agent: { system: "Work." }, tools: [stamp] };

const workflow = defineWorkflow({
  name: "crash",
  input: { words: "string[]" },
  state: { log: "string[]", last: "string", results: z.array(z.unknown()), report: "string" },
  output: "report",
  budgets: { laps: 1 },
  start: "think",
  nodes: {
    think: { ...worker, prompt: "lap after {{log}}", writes: "last", next: "note" },
    note: {
      tool: stamp,
      args: { word: "{{last}}" },
      appends: "log",
      next: [{ spend: "laps", to: "think" }, "each"],
    },
    each: {
      map: "words",
      each: { ...worker, prompt: "{{item}}" },
      concurrency: 3,
      writes: "results",
      next: "sum",
    },
    sum: {
      ...worker,
      prompt: "{{log}} {{results}}",
      writes: "last",
      set: { report: "{{log}} {{results}} {{last}}" },
      next: "done",
    },
  },
});

const awf = createRuntime();
const [earlier] = await awf.runs();
const input = earlier ? null : { words: ["a", "b", "c", "d", "e", "f"] };
const result = await awf.run(workflow, input, { thread: "t", onEvent: ({ type }) => report({ type }) });
report({ result });
await awf.close();
