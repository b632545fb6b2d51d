// A process that is frozen, as by SIGSTOP or a laptop's sleep. Editing its lease stands in for the time that passes.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { describe, expect, it, onTestFinished } from "vitest";
import { openApi } from "../../src/api/open.js";
import { workspace } from "../support/command.js";
import { overStdio, slowEndpoint, soon } from "../support/mcp.js";
import { runtime } from "../support/scratch.js";

const RUN = ["run", "the slow one", "-w", "agent"];
const DONE = { status: "done", output: "Did slow." };

async function setUp() {
  const model = await slowEndpoint();
  const space = workspace({}, model.env);
  const options = { home: space.home, env: model.env };
  const other = runtime(options);
  const asked = (count: number) => soon(() => expect(model.requests).toHaveLength(count));
  const runId = async () => (await other.runs())[0].run;

  /** Stops a process while it does not hold SQLite's write lock, and returns what wakes it. */
  async function freeze(pid, leaseUntil = 0) {
    const db = new Sqlite(join(space.home, "awf.sqlite")).exec("BEGIN IMMEDIATE");
    process.kill(pid, "SIGSTOP");
    await sleep(50);
    db.exec(`UPDATE runs SET lease_until = ${leaseUntil}; COMMIT`).close();
    return () => process.kill(pid, "SIGCONT");
  }

  /** Takes the run from a process, and wakes that process while the new owner's request is still open. */
  async function takeOver(pid) {
    const count = model.requests.length;
    const wake = await freeze(pid);
    void other.resume(await runId());
    await asked(count + 1);
    wake();
    await soon(() => expect(model.requests[count - 1].dropped).toBe(true));
    // This is the time in which it would wrongly report the run as `running`.
    await sleep(500);
  }
  return { ...space, model, options, other, asked, runId, freeze, takeOver };
}

describe("a caller whose run was taken over", () => {
  it("gets the result from awf run", async () => {
    const { start, asked, takeOver, model } = await setUp();
    const { child, ended } = start([...RUN, "--json"]);
    await asked(1);
    await takeOver(child.pid);
    model.open();
    expect((await ended).json()).toMatchObject(DONE);
  });

  it("gets the result from awf resume", async () => {
    const { start, asked, takeOver, model, runId } = await setUp();
    const killed = start(RUN);
    await asked(1);
    killed.child.kill("SIGKILL");
    await killed.ended;
    const { child, ended } = start(["resume", await runId(), "--json"]);
    await asked(2);
    await takeOver(child.pid);
    model.open();
    expect((await ended).json()).toMatchObject(DONE);
  });

  it("gets the reply in a chat", async () => {
    const { start, asked, takeOver, model } = await setUp();
    const { child, ended } = start(["chat"]);
    child.stdin.end("the slow one\n");
    await asked(1);
    await takeOver(child.pid);
    model.open();
    expect((await ended).stdout).toContain("Did slow.");
  });

  it("gets the result over MCP", async () => {
    const { asked, takeOver, model, ...space } = await setUp();
    const { call, transport } = await overStdio(space);
    const reply = call("agent", { goal: "the slow one" });
    await asked(1);
    await takeOver(transport.pid);
    model.open();
    expect(await reply).toMatchObject(DONE);
  });

  it("can still cancel it with Ctrl-C", async () => {
    const { start, asked, takeOver, other } = await setUp();
    const { child, ended } = start(RUN);
    await asked(1);
    await takeOver(child.pid);
    child.kill("SIGINT");
    expect((await ended).code).toBe(130);
    expect(await other.runs()).toMatchObject([{ status: "cancelled" }]);
  });
});

describe("a lease that has expired", () => {
  it("is left to an owner that wakes a moment after those who wait for it", async () => {
    const { start, asked, freeze, model, other, options, runId, ...space } = await setUp();
    const { child } = start(RUN);
    const { call } = await overStdio(space);
    const server = openApi(options);
    onTestFinished(() => server.close());
    await asked(1);
    const run = await runId();

    const wake = await freeze(child.pid);
    const waits = Promise.all([other.wait(run), call("run_wait", { run })]);
    // A2A reads a task in this way.
    const polled = server.runs.find(run).then((stored) => stored && server.runs.poll(stored));
    await sleep(300);
    wake();
    expect(await polled).toMatchObject({ status: "running" });
    model.open();
    expect(await waits).toMatchObject([DONE, DONE]);
    expect(model.requests).toHaveLength(1);
  });

  it("is left to a background process that wakes a moment after a worker", async () => {
    const { awf, asked, freeze, model, other, runId, home } = await setUp();
    await awf([...RUN, "--detach"]);
    await asked(1);
    await other.work();
    const db = new Sqlite(join(home, "awf.sqlite"));
    onTestFinished(() => void db.close());
    const wake = await freeze(db.prepare("SELECT pid FROM runs").pluck().get());
    await sleep(800).finally(wake);
    model.open();
    expect(await other.wait(await runId())).toMatchObject(DONE);
    expect(model.requests).toHaveLength(1);
  });

  it.each([
    ["its owner stays silent", 0],
    ["its owner stays silent, and the clock has stepped back an hour", Date.now() + 3_600_000],
  ])("ends a wait if %s", async (_, leaseUntil) => {
    const { start, asked, freeze, other, runId } = await setUp();
    const { child } = start(RUN);
    await asked(1);
    await freeze(child.pid, leaseUntil);
    expect(await other.wait(await runId(), { seconds: 10 })).toMatchObject({ status: "interrupted" });
  });
});
