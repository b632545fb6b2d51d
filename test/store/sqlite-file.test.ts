import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { defineWorkflow } from "../../src/index.js";
import { ROOT, workspace } from "../support/command.js";
import { folder, gate, runtime } from "../support/scratch.js";

const sizeOf = (home) =>
  readdirSync(home)
    .filter((name) => name !== "awf.sqlite-reserve")
    .reduce((sum, name) => sum + statSync(join(home, name)).size, 0);

/** Loads a value, and then appends to a list for so many steps. */
const looping = (load, laps = 1, entry = "x") =>
  defineWorkflow({
    name: "loop",
    state: { value: z.unknown(), log: z.array(z.string()) },
    output: "value",
    budgets: { laps: laps - 1 },
    start: "load",
    nodes: {
      load: { tool: load, writes: "value", next: "lap" },
      lap: { tool: () => entry, args: {}, appends: "log", next: [{ spend: "laps", to: "lap" }, "done"] },
    },
  });

function copiesIn(home, text) {
  const db = new Sqlite(join(home, "awf.sqlite"), { readonly: true });
  onTestFinished(() => void db.close());
  const count = (table) =>
    db
      .prepare(`SELECT * FROM ${table}`)
      .all()
      .map((row) => JSON.stringify(row).split(text).length - 1)
      .reduce((a, b) => a + b, 0);
  return {
    state: count("checkpoints") + count("channel_values") + count("pending_writes"),
    journal: count("journal"),
  };
}

describe("checkpoints", () => {
  it("store a 200 KB value once over 100 steps, and each element of a growing list once", async () => {
    const home = folder();
    const value = `big${"v".repeat(200_000)}`;
    await runtime({ home }).run(
      looping(() => value, 100, "an entry"),
      {},
    );
    expect(copiesIn(home, "bigvvv")).toEqual({ state: 1, journal: 1 });
    expect(copiesIn(home, "an entry").state).toBe(100);
  });

  it("load what was saved, even JSON that looks like LangChain's own", async () => {
    const value = [
      {
        lc: 1,
        type: "constructor",
        id: ["langchain_core", "messages", "HumanMessage"],
        kwargs: { content: "x" },
      },
      { lc: 2, type: "undefined" },
      { __overwrite__: 1 },
    ];
    const awf = runtime();
    const { run } = await awf.run(
      looping(() => value),
      {},
    );
    expect((await awf.show(run)).output).toStrictEqual(value);
  });

  it("keep a list right through appends, a reset and more appends", async () => {
    const add = (text, next) => ({ tool: () => text, appends: "log", next });
    const nodes = {
      a: add("a", "b"),
      b: add("b", "reset"),
      reset: { set: { log: ["r"] }, next: "c" },
      c: add("c", "done"),
    };
    const awf = runtime();
    const { run, output } = await awf.run(
      defineWorkflow({ name: "w", state: { log: "string[]" }, output: "log", start: "a", nodes } as never),
      {} as never,
    );
    expect(output).toEqual(["r", "c"]);
    expect((await awf.show(run)).output).toEqual(["r", "c"]);
  });
});

describe("opening a store", () => {
  it("succeeds in eight processes at once", async () => {
    const { launch, home } = workspace();
    const script = `const { openStore } = await import(${JSON.stringify(join(ROOT, "dist/store/store.js"))});
      console.log("ready");
      process.stdin.once("data", async () => await openStore(process.env.AWF_HOME).facts.add({ namespace: "n", text: String(process.pid), source: "", importance: 1, kind: "episodic" }));`;
    const children = Array.from({ length: 8 }, () =>
      launch(process.execPath, ["--input-type=module", "-e", script]),
    );
    await vi.waitUntil(() => children.every(({ output }) => output.stdout || output.stderr), {
      timeout: 50_000,
    });
    for (const { child } of children) child.stdin.end("go");
    expect(await Promise.all(children.map(async ({ ended }) => (await ended).stderr))).toEqual(
      Array(8).fill(""),
    );
    expect(await runtime({ home }).memory({ namespace: "n" })).toHaveLength(8);
  });

  it("refuses one from a newer awf, untouched", () => {
    const home = folder();
    const file = join(home, "awf.sqlite");
    new Sqlite(file).exec("CREATE TABLE future (x); PRAGMA user_version = 999").close();
    const before = readFileSync(file);
    expect(() => runtime({ home })).toThrow(/written by a newer awf/);
    expect(readFileSync(file).equals(before)).toBe(true);
    expect(readdirSync(home)).toEqual(["awf.sqlite"]);
  });

  it("names a file that is no store", () => {
    expect(() => runtime({ home: folder({ "awf.sqlite": "not a database, just some words" }) })).toThrow(
      /awf.sqlite could not be opened/,
    );
  });
});

describe("deleting", () => {
  const daysLater = (days) => {
    vi.setSystemTime(Date.now() + days * 86_400_000);
    onTestFinished(() => void vi.useRealTimers());
  };

  it("prunes by age and gives the space back", async () => {
    const home = folder();
    const awf = runtime({ home });
    const old = await awf.run(
      looping(() => "x".repeat(3_000_000)),
      {},
      { thread: "old" },
    );
    daysLater(10);
    await awf.run(
      looping(() => 1),
      {},
      { thread: "new" },
    );
    expect(await awf.prune({ olderThanDays: 7, dryRun: true })).toEqual({ deleted: [old.run] });
    expect(sizeOf(home)).toBeGreaterThan(3_000_000);
    expect(await awf.prune({ olderThanDays: 7 })).toEqual({ deleted: [old.run] });
    expect(sizeOf(home)).toBeLessThan(400_000);
    expect(await awf.threads()).toMatchObject([{ thread: "new", runs: 1 }]);
  });

  it("happens unasked only under a retention period", async () => {
    const home = folder();
    await runtime({ home }).run(
      looping(() => 1),
      {},
    );
    daysLater(1000);
    await runtime({ home }).run(
      looping(() => 1),
      {},
    );
    expect(await runtime({ home }).runs()).toHaveLength(2);
    await runtime({ home, retentionDays: 30 }).run(
      looping(() => 1),
      {},
    );
    expect(await runtime({ home }).runs()).toHaveLength(2);
  });

  it("takes a thread with all its runs, but never a run at work", async () => {
    const awf = runtime();
    const { open, opened } = gate();
    await awf.run(
      looping(() => 1),
      {},
      { thread: "t" },
    );
    const working = awf.run(
      looping(() => opened.then(() => 1)),
      {},
      { thread: "t" },
    );
    await vi.waitUntil(async () => (await awf.runs({ status: "running" })).length === 1);
    await expect(awf.deleteThread("t")).rejects.toMatchObject({ code: "busy" });
    open();
    await working;
    expect((await awf.deleteThread("t")).deleted).toHaveLength(2);
    expect(await awf.runs()).toEqual([]);
  });
});
