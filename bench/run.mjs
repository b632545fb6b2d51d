// Runs awf beside LangGraph, each in fresh processes, and prints ratios against the targets.
// node bench/run.mjs [loop] [fanOut] [calls] [items] [vault] [memory] [documents] [rows] [batches] [ceiling] [latency] [start] [clients] [workers]

import { execFile } from "node:child_process";
import { cpus } from "node:os";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { startPostgres } from "../test/support/postgres.mjs";
import { extractBothWays } from "./batches.mjs";
import { ceilingOf } from "./ceiling.mjs";
import { rounds } from "./clients.mjs";
import { indexDocuments } from "./documents.mjs";
import { prefixShare, recallTimes } from "./memory.mjs";
import { extractAcrossKill } from "./rows.mjs";
import { slowModel } from "./slow-model.mjs";
import { startTimes } from "./start.mjs";
import { throughput } from "./workers.mjs";
import { POOL } from "./workloads.mjs";

const MEASURE = fileURLToPath(new URL("measure.mjs", import.meta.url));
const ROUNDS = 3;

/** Takes turns between the cases, so that a busy spell on the machine does not fall on one of them. */
async function compare(title, common, cases) {
  const samples = cases.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, { rounds = ROUNDS, ...job }] of cases.entries()) {
      if (round >= rounds) continue;
      const { stdout } = await promisify(execFile)(process.execPath, [
        MEASURE,
        JSON.stringify({ ...common, ...job }),
      ]);
      samples[index].push(JSON.parse(stdout));
    }
  }
  const medians = samples.map((runs) => {
    const median = (key) => runs.map((run) => run[key]).sort((a, b) => a - b)[runs.length >> 1];
    return { cpu: median("cpu"), wall: median("wall"), disk: median("disk"), memory: median("memory") };
  });
  console.log(
    `\n${title}\n${["CPU s", "wall s", "disk MB", "peak MB"].map((name) => name.padStart(9)).join("")}`,
  );
  for (const [index, { cpu, wall, disk, memory }] of medians.entries()) {
    const figures = [cpu.toFixed(2), wall.toFixed(2), disk.toFixed(1), memory.toFixed(0)];
    console.log(`${figures.map((figure) => figure.padStart(9)).join("")}  ${cases[index].label}`);
  }
  return medians;
}

function target(label, value, { most = Infinity, least = 0 }) {
  const goal = least > 0 ? `at least ${least}` : `at most ${most}`;
  console.log(
    `${value <= most && value >= least ? "  met " : "  MISS"}  ${label}: ${value.toFixed(2)} (${goal})`,
  );
}

const savers = (rounds) => [
  { label: "LangGraph, no saver", variant: "none" },
  { label: "LangGraph, stock SQLite saver", variant: "stock", rounds },
  { label: "LangGraph, stock saver and DeltaChannel", variant: "delta" },
];

const kinds = (size) => [
  { label: "awf, tool", variant: "tool" },
  { label: `awf, tool, ${size.toLocaleString("en")}`, variant: "tool", size },
  { label: "awf, once tool (synced to disk)", variant: "once", rounds: 1 },
  { label: "awf, agent on the offline model", variant: "model", rounds: 1 },
];

/** One call in twenty is slow. */
const latencyOf = (n) => (n % 20 === 7 ? 2000 : 200);

const REPLY =
  "The note says that all is well, and it adds nothing else that bears on the goal of the whole list.";

const BENCHMARKS = {
  async loop() {
    const cases = [
      ...savers(1),
      { label: "LangGraph, no saver, untraced edge", variant: "untraced" },
      ...kinds(10_000),
    ];
    const [none, , , untraced, awf, large] = await compare(
      "Loop: 1,000 steps that each append 1 KB",
      { workload: "loop", size: 1000 },
      cases,
    );
    target("CPU, as a multiple of no saver", awf.cpu / none.cpu, { most: 1.5 });
    console.log(
      `        CPU, as a multiple of no saver with an untraced edge: ${(awf.cpu / untraced.cpu).toFixed(2)}`,
    );
    target("database, MB", awf.disk, { most: 5 });
    target("database at ten times the steps, as a multiple", large.disk / awf.disk, { most: 11 });
    target("CPU at ten times the steps, as a multiple", large.cpu / awf.cpu, { most: 11 });
  },

  async fanOut() {
    const cases = [
      ...savers(ROUNDS).map((saver) => ({ ...saver, rounds: saver.rounds ?? 1 })),
      ...kinds(100_000),
      { label: "awf, map-reduce on the offline model", variant: "mapReduce", rounds: 1 },
      { label: "awf, a called workflow of one step", variant: "call", rounds: 1 },
      { label: "awf, the same as watched subgraphs", variant: "subgraph", rounds: 1 },
    ];
    const [, stock, , awf, large] = await compare(
      "Fan-out: 10,000 trivial items, 10 at once",
      { workload: "fanOut", size: 10_000 },
      cases,
    );
    target("CPU of Send with the stock saver, as a multiple of awf's", stock.cpu / awf.cpu, { least: 10 });
    target("CPU at ten times the items, as a multiple", large.cpu / awf.cpu, { most: 11 });
    target("peak memory at ten times the items, MB", large.memory, { most: 500 });
  },

  async calls() {
    const server = await slowModel(() => 0, REPLY);
    const [bare, , awf] = await compare(
      "Model calls: 10,000 items of 500 bytes over loopback, 10 at once",
      { workload: "calls", size: 10_000, bytes: 500, baseUrl: server.baseUrl },
      [
        { label: "a bare pool of fetch calls", variant: "fetch" },
        { label: "LangGraph, Send with ChatOpenAI and the stock saver", variant: "stock", rounds: 1 },
        { label: "awf, map-reduce", variant: "list" },
        { label: "awf, map-reduce, priced from the bundled table", variant: "list", model: "gpt-4o-mini" },
      ],
    );
    server.close();
    target("CPU, as a multiple of bare fetch", awf.cpu / bare.cpu, { most: 1.8 });
    target("peak memory, MB", awf.memory, { most: 250 });
  },

  async items() {
    const server = await slowModel(() => 0, REPLY);
    const common = { workload: "calls", size: 95_000, bytes: 1000, baseUrl: server.baseUrl };
    const [, awf] = await compare("Items: 95,000 of 1 KB over loopback, 10 at once", common, [
      { label: "a bare pool of fetch calls", variant: "fetch", rounds: 1 },
      { label: "awf, map-reduce of a file's lines", variant: "file", rounds: 1 },
    ]);
    server.close();
    const megabytes = (common.size * (common.bytes + REPLY.length)) / 1e6;
    target("peak memory, MB", awf.memory, { most: 500 });
    target("database, as a multiple of the items and replies", awf.disk / megabytes, { most: 3 });
  },

  async vault() {
    const [scan, , later] = await compare(
      "Vault: one search of 10,000 notes of 2 KB",
      { workload: "vault", size: 10_000 },
      [
        { label: "reading every note, with no ranking", variant: "scan" },
        { label: "awf, a process's first search", variant: "first" },
        { label: "awf, a later search, after a note has changed", variant: "later" },
      ],
    );
    console.log(
      `        A later search, as a multiple of reading every note: ${(later.wall / scan.wall).toFixed(2)}`,
    );
  },

  async memory() {
    console.log("\nMemory: a thread of 200 turns, with 50 facts and a block");
    const cases = {
      "the tools of awf chat": ["memory_*", "block_*", "history_read", "knowledge_search", "calculator"],
      "no tools": [],
    };
    for (const [label, tools] of Object.entries(cases)) {
      const { share, longest } = await prefixShare({ turns: 200, tools });
      target(
        `prompt bytes that repeat the last prompt's start, with ${label} (longest ${(longest / 1000).toFixed(0)} KB)`,
        share,
        { least: 0.8 },
      );
    }
    for (const size of [10_000, 100_000]) {
      const { bare, awf } = await recallTimes(size);
      target(
        `a search of ${size.toLocaleString("en")} passages, ${awf.toFixed(1)} ms, as a multiple of bare FTS5's ${bare.toFixed(1)} ms`,
        awf / bare,
        { most: 2 },
      );
    }
  },

  async start() {
    const { empty, plain, awf } = await startTimes();
    console.log(`\nStart: from spawn to the answer to tools/list`);
    for (const [label, ms] of Object.entries({
      "an empty Node": empty,
      "a plain LangGraph and MCP server": plain,
      "awf serve": awf,
    }))
      console.log(`${ms.toFixed(0).padStart(6)} ms  ${label}`);
    target("wall time, as a multiple of the plain server's", awf / plain, { most: 0.4 });
  },

  async clients() {
    console.log("\nClients: rounds of 50 over HTTP that run 1,000 offline workflows in all");
    const all = [];
    for await (const round of rounds({ count: 3, clients: 50, each: 20 })) {
      const { done, wall, heap, rss } = round;
      console.log(
        `${String(done).padStart(9)} done in ${wall.toFixed(0)} s, and then a heap of ${heap.toFixed(1)} MB in ${rss.toFixed(0)} MB`,
      );
      all.push(round);
    }
    target(
      "workflows lost",
      all.reduce((lost, { done }) => lost + 1000 - done, 0),
      { most: 0 },
    );
    target("heap after the last round, as a multiple of the first", all.at(-1).heap / all[0].heap, {
      most: 1.1,
    });
  },

  async workers() {
    console.log(
      "\nWorkers: runs of three calls in a row, of 500 ms on average, on a Postgres that syncs each commit",
    );
    const postgres = await startPostgres({ isDurable: true });
    const measure = async (workers, concurrency, queued) => {
      const databaseUrl = `${postgres.url}?schema=w${workers}c${concurrency}`;
      const { rate, load } = await throughput({ databaseUrl, workers, concurrency, queued });
      console.log(
        `${rate.toFixed(1).padStart(9)} runs a second, with the cores ${(100 * load).toFixed(0)}% busy: ${workers} × ${concurrency} runs at once`,
      );
      return rate;
    };
    try {
      const one = await measure(1, 5, 150);
      for (const workers of [2, 4])
        target(
          `${workers} workers, as a share of linear`,
          (await measure(workers, 5, 150 * workers)) / workers / one,
          { least: 0.8 },
        );
      await measure(2, 50, 2000);
    } finally {
      await postgres.remove();
    }
  },

  async documents() {
    console.log("\nDocuments: PDF, DOCX, PPTX, XLSX and HTML in equal shares, added to the index");
    const sizes = [];
    for (const size of [100, 1000]) {
      const figures = await indexDocuments(size);
      const { seconds, again, own, reader, passages } = figures;
      console.log(
        `${String(size).padStart(9)} files, ${passages} passages: ${seconds.toFixed(2)} s, and ${again.toFixed(2)} s unchanged. Peak MB: ${own.toFixed(0)}, and ${reader.toFixed(0)} in the reader`,
      );
      sizes.push(figures);
    }
    const [small, large] = sizes;
    target("time, as a multiple of that for 100", large.seconds / small.seconds, { most: 10 });
    target("memory, as a multiple of that for 100", (large.own + large.reader) / (small.own + small.reader), {
      most: 10,
    });
  },

  async rows() {
    console.log("\nRows: extract on 100,000 rows of a CSV file, killed halfway and resumed");
    for (const out of ["out.csv", "out.xlsx"]) {
      const { peaks, seconds, rows, repeated } = await extractAcrossKill(100_000, out);
      console.log(
        `  ${out}: ${rows} rows in ${seconds.toFixed(0)} s, and ${repeated} requests repeated. Peak MB: ${peaks.join(", then ")}`,
      );
      target("peak MB", Math.max(...peaks), { most: 500 });
    }
  },

  async batches() {
    console.log("\nBatches: extract on 60,000 rows, in batches over directly");
    for (const form of ["openai", "anthropic"]) {
      const { isSame, cost, time, sizes, held } = await extractBothWays(form, 60_000);
      console.log(
        `  ${form}: ${isSame ? "the same table" : "ANOTHER TABLE"} from batches of ${sizes.join(" and ")}, in ${time.toFixed(2)} of the time. Left at the provider: ${held}`,
      );
      target("counted cost", Number(cost.toFixed(4)), { most: 0.5 });
    }
  },

  async ceiling() {
    console.log(
      "\nCeiling: the plan's dollars, over what the costliest endpoint makes a run on gpt-4o spend",
    );
    for (const [workflow, fillsToolTurns] of [
      ["supervisor", true],
      ["supervisor", false],
      ["map-reduce", true],
      ["hive", true],
    ]) {
      const { plan, usage } = await ceilingOf(workflow, { fillsToolTurns });
      const label = `${workflow}${fillsToolTurns ? "" : ", with no text beside its tool calls"}`;
      target(`${label}, $${plan.usd.toFixed(2)} over $${usage.usd.toFixed(2)}`, plan.usd / usage.usd, {
        most: 5,
      });
    }
  },

  async latency() {
    const server = await slowModel((prompt) => latencyOf(Number(prompt)));
    const common = { workload: "latency", size: 1000, baseUrl: server.baseUrl };
    const [, awf] = await compare(
      "Latency: 1,000 calls over loopback, 16 at once, 200 ms each and 5% at 2 s",
      common,
      [
        { label: "a bare pool of fetch calls", variant: "fetch", rounds: 1 },
        { label: "awf, agent", variant: "model" },
      ],
    );
    server.close();

    // A perfect pool starts each call, in order, the moment that a slot is free.
    const slots = Array(POOL.latency).fill(0);
    for (let n = 0; n < common.size; n++) slots[slots.indexOf(Math.min(...slots))] += latencyOf(n) / 1000;
    target(
      `wall time, as a multiple of a perfect pool's ${Math.max(...slots).toFixed(1)} s`,
      awf.wall / Math.max(...slots),
      { most: 1.05 },
    );
  },
};

console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}`);
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(BENCHMARKS);
for (const name of chosen) {
  if (!Object.hasOwn(BENCHMARKS, name)) throw new Error(`Choose from: ${Object.keys(BENCHMARKS).join(", ")}`);
  await BENCHMARKS[name]();
}
