import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, it, vi } from "vitest";
import { messageWithCommand } from "../../src/api/remedy-commands.js";
import { defineWorkflow, mapReduce } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { BIN, workspace } from "../support/command.js";
import { endpoint, never } from "../support/endpoint.js";
import { folder, gate, runtime } from "../support/scratch.js";

const until = (condition) => vi.waitUntil(condition, { timeout: 30_000, interval: 10 });
const JOB = [
  "run",
  "-w",
  "map-reduce",
  "--items",
  '["a","b","c","d"]',
  "--map-prompt",
  "{item}",
  "--concurrency",
  "1",
  "--thread",
  "t",
];

/** A command whose third request stays open until it is released. */
async function stuckCommand(args: string[] = []) {
  const { open, opened } = gate();
  const server = await endpoint(async ({ prompt }) => {
    if (server.requests.length === 3) return opened.then(() => "stale");
    return prompt.length === 1 ? prompt.toUpperCase() : prompt.match(/^([A-D]|stale)$/gm).join("");
  });
  const space = workspace({}, { AWF_BASE_URL: server.baseUrl, AWF_MODEL: "tiny" });
  const first = space.start([...JOB, ...args]);
  await until(() => server.requests.length === 3);
  const other = runtime({ home: space.home, baseUrl: server.baseUrl, model: "tiny" });
  const [{ run }] = await other.runs();
  const asked = () => server.requests.map(({ prompt }) => (prompt.length === 1 ? prompt : "+")).join("");
  return { ...space, ...server, ...first, other, run, asked, release: open };
}

function edit(home, sql) {
  new Sqlite(join(home, "awf.sqlite")).exec(sql).close();
}

describe("across processes", () => {
  it("a killed run is interrupted at once, and one call resumes it, repeating only the request in flight", async () => {
    const { child, ended, other, awf, run, asked } = await stuckCommand();
    expect((await other.show(run)).status).toBe("running");
    child.kill("SIGKILL");
    await ended;
    expect(await other.show(run)).toMatchObject({
      status: "interrupted",
      resumable: true,
      output: [{ value: "A" }, { value: "B" }],
    });
    expect((await awf(["resume", run, "--json"])).json()).toMatchObject({
      status: "done",
      output: "ABCD",
      usage: { calls: 5, attempts: 6 },
    });
    expect(asked()).toBe("abccd+");
    expect(await awf(["replay", run], { AWF_BASE_URL: "" })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("matches"),
    });
  });

  it("the request in flight at a kill counts against the cap", async () => {
    const { child, ended, other, run, requests } = await stuckCommand(["--max-calls", "5"]);
    child.kill("SIGKILL");
    await ended;
    expect(await other.resume(run)).toMatchObject({ status: "exhausted", output: "ABC" });
    expect(requests).toHaveLength(5);
  });

  it("Ctrl-C leaves a resumable run, and prints how to resume it", async () => {
    const { child, ended, other, run } = await stuckCommand();
    child.kill("SIGINT");
    expect(await ended).toMatchObject({
      code: 130,
      stdout: "## item 1\n\nA\n\n## item 2\n\nB\n",
      stderr: expect.stringContaining(`awf resume ${run}`),
    });
    expect((await other.resume(run)).output).toBe("ABCD");
  });

  it("cancel closes the open request, starts no other, and the run can be resumed", async () => {
    const { ended, awf, other, run, requests, asked } = await stuckCommand();
    expect(await awf(["cancel", run])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^cancelled/),
    });
    expect((await ended).code).toBe(130);
    expect(requests[2].dropped).toBe(true);
    expect(asked()).toBe("abc");
    expect((await other.resume(run)).output).toBe("ABCD");
  });

  it("a frozen process that wakes after a takeover cannot write", async () => {
    const { child, ended, home, other, run, release, asked } = await stuckCommand(["--json"]);
    await freeze(child, home);
    edit(home, "UPDATE runs SET lease_until = 0");
    const taken = await other.resume(run);
    release();
    child.kill("SIGCONT");
    expect((await ended).json()).toEqual(taken);
    expect(await other.show(run)).toEqual({ ...taken, status: "done", output: "ABCD" });
    expect(asked()).toBe("abccd+");
  });

  it("a full disk stops the run before more is spent, and it can be resumed", async () => {
    const { baseUrl, requests } = await endpoint(() => "x".repeat(3000));
    const { launch, home } = workspace(
      { "list.txt": "line\n".repeat(200) },
      { AWF_BASE_URL: baseUrl, AWF_MODEL: "tiny" },
    );
    const args = ["run", "-w", "map-reduce", "--items", "list.txt", "--concurrency", "1", "--json"];
    const { code, json } = await launch("bash", [
      "-c",
      'ulimit -f 600; exec "$@"',
      "-",
      process.execPath,
      BIN,
      ...args,
    ]).ended;
    expect(code).toBe(3);
    expect(json()).toMatchObject({
      status: "interrupted",
      code: "store",
      reason: expect.stringContaining("free space"),
      usage: { attempts: requests.length },
    });
    expect(requests.length - json().usage.calls).toBeLessThanOrEqual(1);
    const other = runtime({ home, baseUrl: (await endpoint(() => "short")).baseUrl, model: "tiny" });
    expect((await other.resume(json().run)).status).toBe("done");
  });
});

/** Stops a process at a moment when it does not hold SQLite's write lock. */
async function freeze(child, home) {
  const db = new Sqlite(join(home, "awf.sqlite"));
  db.exec("BEGIN IMMEDIATE");
  child.kill("SIGSTOP");
  await new Promise((resolve) => setTimeout(resolve, 50));
  db.exec("COMMIT").close();
}

const twoSteps = (prompt = "second") =>
  defineWorkflow({
    name: "two",
    input: { goal: "string" },
    state: { log: "string[]" },
    output: "log",
    start: "a",
    nodes: {
      a: { agent: "worker", prompt: "first", appends: "log", next: "b" },
      b: { agent: "worker", prompt, appends: "log", next: "done" },
    },
  });

const echo = () => scriptedModel(({ messages }) => messages.map(({ content }) => content).join(" "));
const agents = { worker: { system: "old" } };

describe("a thread's run", () => {
  async function interrupted() {
    const home = folder();
    const model = scriptedModel(["old first", never]);
    const awf = runtime({ home, model, agents });
    const result = awf.run(twoSteps(), { goal: "g" }, { thread: "t" });
    await until(() => model.requests.length === 2);
    await awf.close();
    expect(await result).toMatchObject({ status: "interrupted", output: ["old first"] });
    return { home, run: (await result).run };
  }

  it("continues on its stored spec and agents after both are edited", async () => {
    const { home, run } = await interrupted();
    const awf = runtime({ home, model: echo(), agents: { worker: { system: "new" } } });
    expect(await awf.run(twoSteps("edited"), { goal: "g" }, { thread: "t" })).toMatchObject({
      run,
      output: ["old first", "old second"],
    });
  });

  it("holds the thread against other input until it is cancelled", async () => {
    const { home, run } = await interrupted();
    const awf = runtime({ home, model: echo(), agents });
    expect(await awf.run(twoSteps(), { goal: "other" }, { thread: "t" }).catch(messageWithCommand)).toMatch(
      new RegExp(`awf resume ${run}.*awf cancel ${run}`),
    );
    expect((await awf.cancel(run)).status).toBe("cancelled");
    expect((await awf.run(twoSteps(), { goal: "other" }, { thread: "t" })).status).toBe("done");
  });

  it("is not finished offline by a process that lacks its model", async () => {
    const { home, run } = await interrupted();
    expect(await runtime({ home }).resume(run)).toMatchObject({
      status: "interrupted",
      code: "missing",
      reason: expect.stringContaining("provider scripted"),
    });
  });

  it("has one writer when two runtimes start or resume it at once", async () => {
    const { home, run } = await interrupted();
    const model = echo();
    const both = [runtime({ home, model, agents }), runtime({ home, model, agents })];
    const resumed = await Promise.all(both.map((awf) => awf.resume(run)));
    const started = await Promise.all(both.map((awf) => awf.run(twoSteps(), { goal: "g" }, { thread: "u" })));
    expect(resumed[0].status).toBe("done");
    expect(started[0].status).toBe("done");
    expect(model.requests).toHaveLength(3);
    expect(resumed[1]).toEqual(resumed[0]);
    expect(started[1]).toEqual(started[0]);
  });
});

describe("replay", () => {
  it("reruns a partial run with no request, and reports a journal that was changed", async () => {
    const { baseUrl, requests } = await endpoint(({ prompt }) =>
      prompt === "b" ? { status: 500 } : `on ${prompt.length}`,
    );
    const home = folder();
    const awf = runtime({ home, baseUrl });
    const result = await awf.run(mapReduce({ mapPrompt: "{item}" }), { items: ["a", "b"] });
    expect(await awf.replay(result.run)).toEqual({
      run: result.run,
      matches: true,
      steps: 4,
      divergences: [],
    });
    expect(await awf.show(result.run)).toEqual(result);

    edit(home, "UPDATE journal SET outcome = replace(outcome, 'on ', 'in ') WHERE name = 'reducer'");
    expect((await awf.replay(result.run)).divergences).toEqual(["The output differs."]);
    edit(home, "DELETE FROM journal WHERE path = 'map#1/0/1'");
    expect((await awf.replay(result.run)).divergences).toEqual([
      "The journal has no such request of mapper at map#1/0/1.",
    ]);
    expect(requests).toHaveLength(3);
  });

  it("refuses a run that has not finished", async () => {
    const awf = runtime();
    const { run } = await awf.run("supervisor", { goal: "x" }, { caps: { maxCalls: 1 } });
    await expect(awf.replay(run)).rejects.toThrow(/only a finished one/);
  });
});
