// What the store asks of a database. Two stores on one folder stand for two processes.
import { describe, expect, it } from "vitest";
import { NO_MEMORY } from "../../src/spec/run/memory.js";
import { putPassages, putVector } from "../../src/store/memory/passages.js";
import { RateLimiter } from "../../src/store/rate-limits.js";
import { Ledger } from "../../src/store/runs/ledger.js";
import { putWarning, warningsOf } from "../../src/store/runs/usage.js";
import { folder, storeAt } from "../support/scratch.js";

const put = (name, value = "1") => ["INSERT INTO run_values VALUES ('r', ?, ?)", name, value] as const;

function several(count) {
  const home = folder();
  return Array.from({ length: count }, () => storeAt(home));
}

function create({ runs }, id, thread = id) {
  const run = {
    id,
    thread,
    workflow: "w",
    goal: "g",
    inputHash: "h",
    provider: "p",
    model: "m",
    options: { namespace: "n" },
  };
  return runs.create(run, { spec: {}, input: {}, memory: NO_MEMORY }, {});
}

describe("writes", () => {
  it("that are bad do not take those that share their commit with them", async () => {
    const { db } = storeAt(folder());
    const outcomes = await Promise.allSettled([
      db.write([put("a")]),
      db.write([put("c"), put("a")]),
      db.write([put("b")]),
    ]);
    expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect(await db.read("SELECT name FROM run_values ORDER BY name")).toEqual([
      { name: "a" },
      { name: "b" },
    ]);
  });

  it("whose statements cannot be built fail alone, and later writes still commit", async () => {
    const { db } = storeAt(folder());
    const outcomes = await Promise.allSettled([
      db.write([put("a")]),
      db.write(() => [put("b", JSON.stringify(1n))]),
      db.write([put("c")]),
    ]);
    expect(outcomes).toMatchObject([{ value: 1 }, { reason: { code: "internal" } }, { value: 1 }]);
    expect(await db.write([put("d")])).toBe(1);
  }, 10_000);

  it("under a void lease are refused, while their neighbours land", async () => {
    const [old, fresh] = several(2);
    const [lost, kept] = [await create(old, "a"), await create(old, "b")];
    const taken = await fresh.runs.claim(await fresh.runs.get("a"));
    await fresh.db.write([put("x", "fresh")], { lease: taken });
    const outcomes = await Promise.allSettled([
      old.db.write([put("y")], { lease: lost }),
      old.db.write([put("z")], { lease: kept }),
      old.db.write([put("x", "old")], { lease: lost }),
    ]);
    expect(outcomes).toMatchObject([
      { reason: { code: "lease_lost" } },
      { value: 1 },
      { reason: { code: "lease_lost" } },
    ]);
    expect(await old.db.read("SELECT name, value FROM run_values WHERE run = 'r' ORDER BY name")).toEqual([
      { name: "x", value: "fresh" },
      { name: "z", value: "1" },
    ]);
  });

  it("keep any text as it is, and sort by its bytes", async () => {
    const { db } = storeAt(folder());
    const texts = ["B", "a", "a\0b", "a/1", "a0", "it's ? $1 \\", "é", "\uFDD00", "😀"];
    await db.write(texts.toReversed().map((text) => put(text, text)));
    const rows = await db.read<any>("SELECT name, value FROM run_values ORDER BY name");
    expect(new Set(rows.map(({ value }) => value))).toEqual(new Set(texts));
    expect(rows.map(({ name }) => name).filter((name) => !name.includes("\0"))).toEqual(
      texts.filter((text) => !text.includes("\0")),
    );

    const long = Array.from({ length: 2000 }, (_, n) => (n * 7919).toString(36)).join("");
    await db.write([putWarning("r", long), putWarning("r", long)]);
    expect(await warningsOf(db, "r")).toEqual([long]);
  });
});

describe("of several processes at once", () => {
  it("one gets a thread, and one a run", async () => {
    const stores = several(4);
    const created = (await Promise.all(stores.map((store, n) => create(store, `r${n}`, "t")))).filter(
      Boolean,
    );
    const run = await stores[0].runs.get(created[0].run);
    const claimed = (await Promise.all(stores.map(({ runs }) => runs.claim(run)))).filter(Boolean);
    expect(created).toHaveLength(1);
    expect(claimed).toEqual([{ run: run.id, fence: 2 }]);
  });

  it("no more requests are let through than a rate limit allows", async () => {
    const request = {
      path: "p",
      agent: "a",
      provider: "openai",
      model: "m",
      price: () => 0,
      inputTokens: 1,
      outputTokens: { most: 1, least: 1 },
    };
    const ledgers = await Promise.all(
      several(4).map(async (store, n) => ({
        ledger: await Ledger.open(store.db, { run: `r${n}`, lease: await create(store, `r${n}`) }, {}),
        rateLimiter: new RateLimiter(store.db, { requestsPerMinute: 7 }, "t"),
      })),
    );
    const tries = ledgers.flatMap(({ ledger, rateLimiter }) =>
      Array.from({ length: 5 }, () =>
        ledger.reserve({ ...request, rateLimiter }, new AbortController().signal),
      ),
    );
    expect((await Promise.all(tries)).filter((outcome) => "seq" in outcome)).toHaveLength(7);
  });

  it("no line of a block is lost, and a fact is stored once", async () => {
    const stores = several(4);
    const fact = {
      namespace: "n",
      text: "Tea is green",
      source: "",
      importance: 1,
      kind: "episodic",
    } as const;
    await Promise.all(
      stores.flatMap(({ blocks, facts }, n) => [blocks.append("t", "notes", `line ${n}`), facts.add(fact)]),
    );
    const [{ blocks, passages }] = stores;
    expect((await blocks.list("t")).at(-1)?.text.split("\n").sort()).toEqual([
      "line 0",
      "line 1",
      "line 2",
      "line 3",
    ]);
    expect(await passages.matching(["facts:n"], "tea", 9)).toHaveLength(1);
  });
});

describe("search", () => {
  async function indexed(...texts) {
    const store = storeAt(folder());
    await store.db.write(
      texts.flatMap((text, n) => putPassages(store.db, "c", `o${n}`, [{ line: 1, heading: "", text }])),
    );
    return store;
  }

  it.each([
    ["retrying charges", "A failed charge is retried."],
    ["zurich", "Das Büro in Zürich"],
    ["config", "See src/config.yaml for it"],
    ["東京", "会議は東京で行う"],
    ['it\'s "plants" & (not) | !x:* -y', "Water the plants’ pots"],
    ["the rare office", "A rare bird"],
  ])("for %s puts the right passage first", async (question, text) => {
    const { passages } = await indexed(
      "The office is shut",
      "The office is open",
      text,
      "An office has desks",
      "No office",
    );
    expect((await passages.matching(["c"], question, 1))[0]?.text).toBe(text);
    expect(await passages.matching(["other"], question, 1)).toEqual([]);
  });

  it("by vector gives the nearest first, and leaves out those that are far, empty or of another size", async () => {
    const { db, passages } = await indexed("far", "near", "nearest", "empty", "short");
    const vectors = [
      [-1, 0, 0],
      [1, 1, 0],
      [2, 0.1, 0],
      [0, 0, 0],
      [1, 0],
    ];
    await db.write(vectors.map((vector, n) => putVector(n + 1, "m", vector)));
    expect((await passages.nearest(["c"], "m", [1, 0, 0], 9)).map(({ text }) => text)).toEqual([
      "nearest",
      "near",
    ]);
    await db.write(putPassages(db, "c", "o2", []));
    expect(await db.read("SELECT passage FROM vectors")).toHaveLength(4);
  });
});
