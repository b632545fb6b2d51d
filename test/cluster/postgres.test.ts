import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { putPassages, putVector } from "../../src/store/memory/passages.js";
import { parsePostgresUrl } from "../../src/store/postgres/address.js";
import { PostgresPool } from "../../src/store/postgres/pool.js";
import { openStore } from "../../src/store/store.js";
import { acting, calling, logging } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { databaseFor, folder, HANDBOOK, POSTGRES, runtime, storeAt } from "../support/scratch.js";

function open(home, url) {
  const store = openStore(home, url);
  onTestFinished(() => store.db.close());
  return store;
}

it("retries after a lost connection, but not after a bug", async () => {
  const pool = new PostgresPool(parsePostgresUrl(databaseFor(folder())));
  onTestFinished(() => pool.close(undefined));
  const failingOnce = (error) => {
    const errors = [error];
    return pool.withRetry(async () => (errors.length > 0 ? Promise.reject(errors.pop()) : "retried"));
  };
  expect(await failingOnce(new Error("Connection terminated unexpectedly"))).toBe("retried");
  expect(await failingOnce(new AggregateError([new Error("connect ECONNREFUSED")]))).toBe("retried");
  await expect(failingOnce(new TypeError("x is not a function"))).rejects.toThrow(TypeError);
});

describe("awf store copy", () => {
  it("moves every row, and a waiting run goes on", async () => {
    const { awf: command, home, cwd } = workspace(HANDBOOK);
    const [pay, paid] = logging("pay", { approval: "required" });
    const options = { home, cwd, tools: [pay], model: calling([["pay", { what: "a\0b" }]]) };
    const old = runtime({ ...options, databaseUrl: undefined });
    const waiting = await old.run(acting(["pay"]), {}, { thread: "t" });
    await old.setBlock("t", "notes", "Zürich\0");
    await old.addMemory("Tea is green");
    await old.forgetMemory((await old.addMemory("Gone")).id);
    await old.addDocs("docs");
    await old.addJob("daily", "agent", { goal: "Hi" }, { every: "1d" });
    const source = open(home, undefined);
    await source.db.write([putVector(1, "m", [0.1, 2, 3])]);
    await old.close();
    const before = readFileSync(join(home, "awf.sqlite"));

    const { rows } = (await command(["store", "copy", "--json"])).json();
    const target = storeAt(home);
    const tables = await source.db.read<any>(
      "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name NOT LIKE 'passage_words%'",
    );
    expect(Object.keys(rows)).toEqual(tables.map(({ name }) => name));
    for (const { name } of tables.filter(({ name }) => name !== "vectors")) {
      const all = async ({ db }) => new Set(await db.read(`SELECT * FROM ${name}`));
      expect(await all(target)).toEqual(await all(source));
    }
    expect(await target.passages.nearest(["facts:default"], "m", [0, 2, 3], 1)).toMatchObject([
      { text: "Tea is green" },
    ]);

    const awf = runtime(options);
    expect((await awf.approve(waiting.waiting[0].id)).usage.calls).toBe(2);
    expect(paid).toEqual(["a\0b"]);
    expect((await awf.addMemory("New")).id).toBe(3);
    expect(JSON.stringify(await awf.callTool("knowledge_search", { query: "review queue" }))).toContain(
      "retries.md",
    );
    expect(await command(["store", "copy"])).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/is not empty/),
    });
    expect(readFileSync(join(home, "awf.sqlite")).equals(before)).toBe(true);
  });
});

describe("Postgres", () => {
  it.each(["before", "after"])(
    "applies a write once, though its connection breaks %s its commit",
    async (when) => {
      const url = new URL(databaseFor(folder())!);
      const port = Number(url.port);
      let breaks = 0;
      const proxy = createServer((near) => {
        const far = connect(port, "127.0.0.1").on("error", () => {});
        far.pipe(near.on("error", () => {}).on("close", () => far.end()));
        near.on("data", (bytes) => {
          const isCut = bytes.includes("COMMIT\0") && breaks-- > 0;
          if (!isCut || when === "after") far.write(bytes);
          if (isCut) near.destroy();
        });
      });
      await once(proxy.listen(0, "127.0.0.1"), "listening");
      onTestFinished(() => void proxy.close());
      url.port = String((proxy.address() as any).port);
      const { db } = open("", url.href);
      await db.write([["INSERT INTO threads (thread) VALUES ('t')"]]);
      breaks = 1;
      expect(await db.write([["UPDATE threads SET begun = begun + 1"]])).toBe(1);
      expect(await db.read("SELECT begun FROM threads")).toEqual([{ begun: 1 }]);
      expect(breaks, "the connection was cut").toBeLessThan(1);
    },
  );

  it("refuses a store from a newer awf, and names a fault without the password", async () => {
    const home = folder();
    await storeAt(home).db.write([["INSERT INTO migrations VALUES (99)"]]);
    await expect(runtime({ home }).runs()).rejects.toThrow(/written by a newer awf/);
    const url = POSTGRES!.replace("awf@", "awf:hunter2hunter2@").replace(/postgres$/, "absent");
    const { code, stdout } = await workspace({}, { AWF_DATABASE_URL: url }).awf(["doctor"]);
    expect(code).toBe(1);
    expect(stdout).toContain('database "absent" does not exist');
    expect(stdout).not.toContain("hunter2");
  });

  it("ranks by pgvector where the database has it", async ({ skip }) => {
    const admin = storeAt(folder());
    if ((await admin.db.read("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'")).length === 0)
      skip();
    await admin.db.read("CREATE DATABASE with_vector");
    const { db, passages } = open("", POSTGRES!.replace(/postgres$/, "with_vector"));
    await db.read("CREATE EXTENSION vector SCHEMA public");
    await db.write(
      putPassages(
        db,
        "c",
        "o",
        ["far", "near", "nearest", "empty"].map((text) => ({ line: 1, heading: "", text })),
      ),
    );
    await db.write(
      [
        [-1, 0],
        [1, 1],
        [2, 0.1],
        [0, 0],
      ].map((vector, n) => putVector(n + 1, "m", vector)),
    );
    expect(await db.search.distance()).toContain("cosine_distance");
    expect((await passages.nearest(["c"], "m", [1, 0], 9)).map(({ text }) => text)).toEqual([
      "nearest",
      "near",
    ]);
  });
});
