/** LangGraph's own dev server and SDK. Every test runs on an awf graph and, as a control, on a plain one. */

import { execFileSync, spawn } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { Client } from "@langchain/langgraph-sdk";
import { beforeAll, describe, expect, it, vi } from "vitest";
import { ROOT } from "../support/command.js";
import { freePort } from "../support/port.mjs";

const TOOLS = join(ROOT, "node_modules/.cache/langgraph-cli");
let client: Client;

beforeAll(async () => {
  execFileSync("npm", ["install", "--prefix", TOOLS, "@langchain/langgraph-cli@1.7.0"]);
  const cwd = mkdtempSync(join(tmpdir(), "awf-test-"));
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/awf"));
  symlinkSync(join(ROOT, "node_modules/@langchain"), join(cwd, "node_modules/@langchain"));
  copyFileSync(join(import.meta.dirname, "graphs.mjs"), join(cwd, "graphs.mjs"));
  const graphs = { awf: "./graphs.mjs:awf", plain: "./graphs.mjs:plain" };
  writeFileSync(join(cwd, "langgraph.json"), JSON.stringify({ node_version: "20", graphs }));

  const port = String(await freePort());
  const args = ["dev", "--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", port];
  const env = {
    PATH: process.env.PATH,
    HOME: cwd,
    AWF_HOME: join(cwd, "awf"),
    LANGGRAPH_CLI_NO_ANALYTICS: "1",
  };
  const server = spawn(join(TOOLS, "node_modules/.bin/langgraphjs"), args, { cwd, env, detached: true });
  let output = "";
  for (const stream of [server.stdout, server.stderr]) stream.on("data", (text) => (output += text));
  await vi.waitFor(() => expect(output).toContain("Server running"), { timeout: 120_000, interval: 200 });
  client = new Client({ apiUrl: `http://127.0.0.1:${port}`, apiKey: null, callerOptions: { maxRetries: 0 } });
  return () => {
    process.kill(-(server.pid as number), "SIGKILL");
    rmSync(cwd, { recursive: true, force: true, maxRetries: 5 });
  };
}, 600_000);

const all = (events): Promise<any[]> => Readable.from(events).toArray();

/** A new thread, on which the graph has run until it asks its question. */
async function asked(graph: string, goal = "tea", threadId?: string) {
  const { thread_id: thread } = await client.threads.create({ threadId });
  const stream = (options) => all(client.runs.stream(thread, graph, options));
  const events = await stream({ input: { goal }, streamMode: ["updates"], streamSubgraphs: true });
  const state = (options?): Promise<any> => client.threads.getState(thread, undefined, options);
  const status = (expected) =>
    vi.waitFor(async () => expect((await client.threads.get(thread)).status).toBe(expected), {
      timeout: 10_000,
    });
  return { thread, events, stream, state, status };
}

describe.each(["plain", "awf"])("the %s graph", (graph) => {
  const question = [{ id: expect.stringMatching(/^[\da-f]{32}$/), value: { question: "Which title?" } }];

  it("streams its steps and those of its subgraph, up to an interrupt", async () => {
    const { events, thread, state, status } = await asked(graph);
    const steps = events
      .filter(({ event, data }) => event.startsWith("updates") && !data.$result)
      .map(({ event, data }) => `${event.replace(/:.*/, "")} ${Object.keys(data)[0]}`);
    expect(steps).toEqual(["updates write", "updates|confirm __interrupt__", "updates __interrupt__"]);

    await status("interrupted");
    expect(Object.values((await client.threads.get(thread)).interrupts)).toMatchObject([question]);
    expect(await state({ subgraphs: true })).toMatchObject({
      values: { goal: "tea", draft: "On tea." },
      next: ["confirm"],
      checkpoint: { thread_id: thread },
      tasks: [{ name: "confirm", error: null, interrupts: question, state: { next: ["ask"] } }],
    });
    const [{ checkpoint }] = (await state()).tasks;
    expect((await client.threads.getState(thread, checkpoint)).next).toEqual(["ask"]);
  });

  it.each(["its answer", "its id", "the latest checkpoint"])("is resumed with %s", async (form) => {
    const { thread, state, status } = await asked(graph);
    const { tasks, checkpoint } = await state();
    const resume = form === "its id" ? { [tasks[0].interrupts[0].id]: "Leaves" } : "Leaves";
    const more = form === "the latest checkpoint" ? { checkpoint, interruptBefore: [] } : {};
    expect(await client.runs.wait(thread, graph, { command: { resume }, ...more })).toMatchObject({
      output: "Published Leaves.",
    });
    await status("idle");
    expect(await state()).toMatchObject({ next: [], values: { answer: "Leaves" } });
  });

  it("gives its interrupt to a client that waits", async () => {
    const { thread_id } = await client.threads.create();
    expect(await client.runs.wait(thread_id, graph, { input: { goal: "tea" } })).toMatchObject({
      __interrupt__: question,
    });
  });

  it("reports a failure as an error of the run, the thread and the task", async () => {
    const { thread, stream, state, status } = await asked(graph, "fail");
    const events = await stream({ command: { resume: "Leaves" } });
    expect(events.find(({ event }) => event === "error").data.message).toContain("The press is broken.");
    await status("error");
    expect((await client.runs.list(thread)).map((run) => run.status).sort()).toEqual(["error", "success"]);
    expect((await state()).tasks).toMatchObject([
      { name: "publish", error: expect.stringContaining("broken") },
    ]);
  });

  it("has one history over the runs of a thread, each state of which can be read again", async () => {
    const { thread, stream } = await asked(graph);
    await stream({ command: { resume: "Leaves" } });
    await stream({ input: { goal: "milk" } });
    const history = await client.threads.getHistory(thread, { limit: 50 });
    expect(history.map(({ next }) => next[0])).toEqual([
      "confirm",
      "write",
      "__start__",
      undefined,
      "publish",
      "confirm",
      "write",
      "__start__",
    ]);
    expect(history.slice(0, -1).map((state) => state.parent_checkpoint?.checkpoint_id)).toEqual(
      history.slice(1).map((state) => state.checkpoint.checkpoint_id),
    );
    expect(await client.threads.getHistory(thread, { limit: 4 })).toHaveLength(4);
    expect((await client.threads.getState(thread, history[3].checkpoint)).values).toMatchObject({
      goal: "tea",
      output: "Published Leaves.",
    });
  });

  it("forgets a deleted thread, and shows a copy", async () => {
    const { thread, status } = await asked(graph);
    await status("interrupted");
    const copy = await client.threads.copy(thread);
    expect((await client.threads.getState(copy.thread_id)).values).toMatchObject({ draft: "On tea." });

    await client.threads.delete(thread);
    const again = await asked(graph, "milk", thread);
    expect((await again.state()).values).toMatchObject({ draft: "On milk." });
    expect(await client.threads.getHistory(thread)).toHaveLength(3);
  });

  it("draws its subgraph", async () => {
    const { nodes } = await client.assistants.getGraph(graph, { xray: true });
    expect(nodes.map(({ id }) => String(id).replace(/:ask$/, ""))).toEqual(
      expect.arrayContaining(["write", "confirm", "publish"]),
    );
  });

  it("is interrupted and resumed over the newer streaming protocol", async () => {
    const { thread_id } = await client.threads.create();
    const thread = client.threads.stream(thread_id, { assistantId: graph });
    await thread.run.start({ input: { goal: "tea" } });
    await vi.waitFor(() => expect(thread.interrupts.length).toBeGreaterThan(0), { timeout: 20_000 });
    const [{ interruptId, namespace, payload }] = thread.interrupts;
    expect(payload).toMatchObject({ question: "Which title?" });
    await thread.input.respond({ namespace, interrupt_id: interruptId, response: "Leaves" });
    await vi.waitFor(
      async () =>
        expect((await client.threads.getState(thread_id)).values).toMatchObject({
          output: "Published Leaves.",
        }),
      { timeout: 20_000, interval: 200 },
    );
    await thread.close();
  });
});

describe("the awf graph alone", () => {
  it("describes its input, its result and its context", async () => {
    expect(await client.assistants.getSchemas("awf")).toMatchObject({
      input_schema: { properties: { goal: { type: "string" } } },
      output_schema: { properties: { status: { enum: expect.arrayContaining(["done"]) }, usage: {} } },
      context_schema: { properties: { caps: {} } },
    });
  });

  it("holds a cap from the run's context", async () => {
    const { thread_id } = await client.threads.create();
    const context = { caps: { maxCalls: 0 } };
    await expect(client.runs.wait(thread_id, "awf", { input: { goal: "tea" }, context })).rejects.toThrow(
      /exhausted/,
    );
  });

  it("refuses to run a copy of a thread, and says why", async () => {
    const { thread, status } = await asked("awf");
    await status("interrupted");
    const { thread_id } = await client.threads.copy(thread);
    await expect(client.runs.wait(thread_id, "awf", { command: { resume: "A" } })).rejects.toThrow(
      /is a copy of/,
    );
  });
});
