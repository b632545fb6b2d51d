// Each workload prepares itself in a folder, and returns the work to measure. The work returns how much it did.
import { appendFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Runnable } from "@langchain/core/runnables";
import { Annotation, DeltaChannel, END, Send, START, StateGraph } from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { createRuntime, defineTool, defineWorkflow, mapReduce } from "awf";
import { z } from "zod";

export const POOL = { fanOut: 10, calls: 10, latency: 16 };

const kilobyte = (n) => String(n).padEnd(1024, "x");
const range = (size) => Array.from({ length: size }, (_, index) => index);

const note = (n, bytes) => `Note ${n} says`.padEnd(bytes, " that all is well and");

const SAVERS = ["none", "stock", "delta", "untraced"];

/** An edge that LangChain does not trace, as awf's own are. */
class Untraced extends Runnable {
  constructor(route) {
    super();
    this.invoke = async (state) => route(state);
  }
}

const LISTS = {
  plain: () => Annotation({ reducer: (list, more) => list.concat(more), default: () => [] }),
  delta: () => new DeltaChannel((list, writes) => list.concat(...writes)),
};

function langGraph(builder, saver, home, input, config) {
  const checkpointer = ["stock", "delta"].includes(saver)
    ? SqliteSaver.fromConnString(join(home, "stock.sqlite"))
    : undefined;
  const graph = builder.compile({ checkpointer });
  return async () => {
    const { list } = await graph.invoke(input, {
      configurable: { thread_id: "t" },
      durability: "sync",
      ...config,
    });
    checkpointer?.db.close();
    return list.length;
  };
}

function awf(definition, ...rest) {
  const run = runOf(defineWorkflow({ name: "bench", output: "list", start: "work", ...definition }), ...rest);
  return async () => (await run()).output.length;
}

function runOf(workflow, home, input, settings, config) {
  const runtime = createRuntime({
    home,
    cwd: home,
    env: {},
    prices: { bench: { input: 1, output: 1 } },
    ...settings,
  });
  const graph = runtime.compile(workflow);
  // Caps that never bind, so that every check is made.
  const caps = { maxCalls: 1e6, maxTokens: 1e12, maxUsd: 1e6, timeout: 3600 };
  return async () => {
    const result = await graph.invoke(input, { ...config, context: { caps } });
    await runtime.close();
    if (result.status !== "done") throw new Error(result.reason);
    return result;
  };
}

const tool = (effect, run) =>
  defineTool({ name: "work", description: "", input: z.object({ n: z.number() }), effect, run });
const agent = (prompt) => ({ agent: { system: "Work." }, prompt });

function awfMap(each, size, concurrency, home, ...rest) {
  const work = { map: "items", each, maxItems: size, concurrency, writes: "list", next: "done" };
  const definition = {
    input: { items: z.array(z.number()) },
    state: { list: z.array(z.unknown()) },
    nodes: { work },
  };
  return awf(definition, home, { items: range(size) }, ...rest);
}

/** The least that any program must do: it asks about each prompt, keeps the answers, and stores nothing. */
async function fetchPool(baseUrl, prompts, concurrency) {
  const waiting = prompts.values();
  const answers = [];
  const worker = async () => {
    for (const content of waiting) {
      const body = JSON.stringify({ messages: [{ role: "user", content }] });
      const { choices } = await (await fetch(baseUrl, { method: "POST", body })).json();
      answers.push(choices[0].message.content);
    }
  };
  await Promise.all(range(concurrency).map(worker));
  return answers.length;
}

/** `variant` is one of SAVERS for plain LangGraph, or a kind of awf node (tool, once, model). */
export const WORKLOADS = {
  loop({ variant, size, home }) {
    if (SAVERS.includes(variant)) {
      const route = ({ list }) => (list.length < size ? "work" : END);
      const builder = new StateGraph(
        Annotation.Root({ list: LISTS[variant === "delta" ? "delta" : "plain"]() }),
      )
        .addNode("work", ({ list }) => ({ list: [kilobyte(list.length)] }))
        .addEdge(START, "work")
        .addConditionalEdges("work", variant === "untraced" ? new Untraced(route) : route);
      return langGraph(builder, variant, home, {}, { recursionLimit: size + 1 });
    }
    const step =
      variant === "model"
        ? agent("{{text}}")
        : {
            tool: tool(variant === "once" ? "once" : "none", ({ n }) => kilobyte(n)),
            args: { n: "{{list.length}}" },
          };
    const work = { ...step, appends: "list", next: [{ spend: "steps", to: "work" }, "done"] };
    const definition = {
      input: { text: "string" },
      state: { list: "string[]" },
      budgets: { steps: size - 1 },
      nodes: { work },
    };
    return awf(definition, home, {
      text: ["A", "B", "C"].map((start) => `${start.padEnd(338, " word")}.`).join(" "),
    });
  },

  fanOut({ variant, size, home }) {
    if (SAVERS.includes(variant)) {
      const builder = new StateGraph(
        Annotation.Root({ list: LISTS[variant === "delta" ? "delta" : "plain"]() }),
      )
        .addNode("work", ({ n }) => ({ list: [n * 2] }))
        .addConditionalEdges(START, () => range(size).map((n) => new Send("work", { n })));
      return langGraph(builder, variant, home, {}, { maxConcurrency: POOL.fanOut });
    }
    if (variant === "mapReduce") {
      const run = runOf(mapReduce(), home, { items: range(size).map((n) => `Note ${n} is short.`) });
      return async () => (await run()).output && size;
    }
    if (variant === "call" || variant === "subgraph") {
      const double = {
        tool: tool("none", ({ n }) => n * 2),
        args: { n: "{{n}}" },
        writes: "out",
        next: "done",
      };
      const fields = { input: { n: "number" }, state: { out: "number" }, output: "out" };
      const call = defineWorkflow({ name: "child", ...fields, start: "double", nodes: { double } });
      // A listener, even one that does nothing, makes each item a subgraph.
      const config = variant === "subgraph" ? { callbacks: [{}] } : {};
      return awfMap({ call, args: { n: "{{item}}" } }, size, POOL.fanOut, home, {}, config);
    }
    const each =
      variant === "model"
        ? agent("{{item}}")
        : { tool: tool(variant === "once" ? "once" : "none", ({ n }) => n * 2), args: { n: "{{item}}" } };
    return awfMap(each, size, POOL.fanOut, home);
  },

  /** `variant` is scan, or which search is measured: the first, or a later one after a note has changed. */
  async vault({ variant, size, home }) {
    const vault = join(home, "vault");
    for (const n of range(size)) {
      const words = range(300).map(
        (index) => `w${(n * 7919 + index * index * 31) % 20_000}${index % 50 === 49 ? "\n\n" : ""}`,
      );
      mkdirSync(join(vault, `folder ${n % 100}`), { recursive: true });
      writeFileSync(join(vault, `folder ${n % 100}`, `note ${n}.md`), `# Note ${n}\n\n${words.join(" ")}`);
    }
    const runtime = createRuntime({ home: join(home, "awf"), cwd: home, env: {}, vault });
    const search = () => runtime.callTool("vault_search", { query: "kettle w31" });
    if (variant === "later") await search();
    appendFileSync(join(vault, "folder 7", "note 7.md"), " kettle");
    if (variant !== "scan") return async () => (await search()).includes("note 7.md") && size;
    const notes = () => readdirSync(vault, { recursive: true }).filter((name) => name.endsWith(".md"));
    return async () =>
      notes().some((name) => /absent/i.test(readFileSync(join(vault, name), "utf8"))) || size;
  },

  latency({ variant, size, home, baseUrl }) {
    if (variant === "model")
      return awfMap(agent("{{item}}"), size, POOL.latency, home, { baseUrl, model: "bench" });
    return () => fetchPool(baseUrl, range(size).map(String), POOL.latency);
  },

  /** Items of `bytes` each. `variant` is fetch, stock, or how awf's map-reduce gets the items: list or file. */
  async calls({ variant, size, bytes, home, baseUrl, model = "bench" }) {
    const notes = () => range(size).map((n) => note(n, bytes));
    if (variant === "fetch") return fetchPool.bind(null, baseUrl, notes(), POOL.calls);
    if (variant === "stock") {
      const { ChatOpenAI } = await import("@langchain/openai");
      const chat = new ChatOpenAI({ model, apiKey: "none", configuration: { baseURL: baseUrl } });
      const builder = new StateGraph(Annotation.Root({ list: LISTS.plain() }))
        .addNode("work", async ({ text }) => ({ list: [(await chat.invoke(text)).content] }))
        .addConditionalEdges(START, () => notes().map((text) => new Send("work", { text })));
      return langGraph(builder, variant, home, {}, { maxConcurrency: POOL.calls });
    }
    const file = join(home, "items", "notes.txt");
    mkdirSync(dirname(file));
    if (variant === "file") for (const n of range(size)) appendFileSync(file, `${note(n, bytes)}\n`);
    const items = variant === "file" ? file : notes();
    const run = runOf(mapReduce({ concurrency: POOL.calls }), home, { items }, { baseUrl, model });
    return async () => (await run()).usage.calls > size && size;
  },
};
