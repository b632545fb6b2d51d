import { setTimeout as sleep } from "node:timers/promises";
import { tool } from "@langchain/core/tools";
import { describe, expect, it } from "vitest";
import { agent, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging, nextOf } from "../support/acting.js";
import { never } from "../support/endpoint.js";
import { folder, gate, runtime } from "../support/scratch.js";

describe("the calls of a turn", () => {
  it("run eight at once, each with its own key, and their results keep the calls' order", async () => {
    const [keys, eight] = [new Set(), gate()];
    let [now, most] = [0, 0];
    const [slow] = logging("slow", {
      async run({ what }, { idempotencyKey }) {
        keys.add(idempotencyKey);
        most = Math.max(most, ++now);
        if (now === 8) eight.open();
        await eight.opened.then(() => sleep(24 - 2 * what));
        now--;
        if (what === 3) throw new Error("jammed");
        return what;
      },
    });
    const model = calling(Array.from({ length: 12 }, (_, what) => ["slow", { what }]));
    const { output } = await runtime({ model }).run(acting([slow]), {});
    expect(output).toBe("0 | 1 | 2 | Error: The tool slow failed: jammed | 4 | 5 | 6 | 7 | 8 | 9 | 10 | 11");
    expect(most).toBe(8);
    expect(keys.size).toBe(12);
  });

  it("reach only the tools that the agent is given", async () => {
    const [secret, log] = logging("secret");
    const awf = runtime({ model: calling([["secret", { what: 1 }]]), tools: [secret] });
    expect((await awf.run(acting(["calculator"]), {})).output).toContain('there is no tool "secret"');
    expect(log).toEqual([]);
  });

  it("that time out give an error, or an unknown outcome if they must not repeat", async () => {
    const signals: AbortSignal[] = [];
    const run = (_, { signal }) => (signals.push(signal), never());
    const awf = runtime({ model: calling([["hang", { what: 1 }]]), toolTimeout: 0.02 });
    const read = await awf.run(acting([logging("hang", { run, effect: "none" })[0]]), {});
    expect(read.output).toBe("Error: The tool hang did not finish within its time-out of 0.02 seconds.");
    const {
      code,
      waiting,
      run: id,
    } = await awf.run(acting([logging("hang", { run, timeout: 0.01 })[0]]), {});
    expect(code).toBe("unknown_outcome");
    expect((await awf.resume(id)).waiting).toEqual(waiting);
    expect((await awf.resolve(waiting[0].id, { done: true, result: "paid" })).output).toBe("paid");
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });
});

it("a long result keeps its head and tail, and paging gives all of the rest", async () => {
  const text = Array.from({ length: 2500 }, (_, index) => `${index}😀`).join("");
  const model = scriptedModel(({ messages }) => {
    const last = messages.at(-1) as { role: string; content: string };
    const next = /read_result with (\{.*?\})/.exec(last.content)?.[1];
    if (last.role === "user") return { toolCalls: [{ name: "long", args: { what: 1 } }] };
    return next ? { toolCalls: [{ name: "read_result", args: JSON.parse(next) }] } : "read";
  });
  const awf = runtime({ model, permissions: { ask: ["*"], allow: ["long"] } });
  const { run } = await awf.run(acting([logging("long", { run: () => text })[0]]), {});
  const results = model.requests.slice(1).map(({ messages }) => messages.at(-1)?.content ?? "");
  expect(results.map((result) => result.split("\n")[0]).join("")).toBe(text);
  expect(results[0].endsWith(text.slice(-1000))).toBe(true);
  expect(results.every((result) => result.length <= 6000 && result.isWellFormed())).toBe(true);
  expect(model.requests.slice(0, 2).map(({ tools }) => tools)).toEqual(
    Array(2).fill(["long", "read_result"]),
  );
  expect((await awf.replay(run)).matches).toBe(true);
});

it("an agent with many tools searches them, and can call those that it found", async () => {
  const tools = [...Array.from({ length: 30 }, (_, index) => `shop_other${index}`), "shop_sendInvoices"].map(
    (name) => logging(name)[0],
  );
  const model = calling([["find_tools", { query: "send an invoice" }]], [["shop_sendInvoices", { what: 1 }]]);
  const awf = runtime({ model, tools: [...tools, logging("invoice_secret")[0]] });
  const { run, output } = await awf.run(acting(["shop_*"]), {});
  expect(output).toMatch(/shop_sendInvoices 1$/);
  expect(model.requests.slice(0, 2).map(({ tools }) => tools)).toEqual(
    Array(2).fill(["find_tools", "call_tool", "read_result"]),
  );
  expect(JSON.parse(model.requests[1].messages.at(-1)?.content ?? "")).toMatchObject([
    { name: "shop_sendInvoices", parameters: { properties: { what: {} } } },
  ]);
  expect((await awf.replay(run)).matches).toBe(true);
});

it("an agent asks a person, and goes on with the answer in another runtime", async () => {
  const options = { home: folder(), model: calling([["ask_person", { question: "Which size?" }]]) };
  const { waiting } = await runtime(options).run(acting(["ask_person"]), {});
  expect(waiting).toMatchObject([{ kind: "question", question: "Which size?" }]);
  const awf = runtime(options);
  const { output, run } = await awf.answer(waiting[0].id, "Large");
  expect(output).toBe("Large");
  expect((await awf.replay(run)).matches).toBe(true);
});

describe("a workflow as a tool", () => {
  const child = (tool) =>
    defineWorkflow({
      name: "pay",
      input: { what: "number" },
      state: { out: "string" },
      output: "out",
      start: "think",
      nodes: {
        think: { agent: { system: "" }, prompt: "Think of {{what}}", next: "send" },
        send: { tool, args: { what: "{{what}}" }, writes: "out", next: "done" },
      },
    });
  const paying = (...turns: number[][]) =>
    scriptedModel(({ prompt, messages }) =>
      prompt.startsWith("Think")
        ? "ok"
        : nextOf(
            turns.map((turn) => turn.map((what) => ["pay", { what }])),
            messages,
          ),
    );

  it("stays within the parent's plan, however often the model asks for it", async () => {
    const [send, log] = logging("send");
    const workflow = acting([child(send)], { maxTurns: 3 });
    const awf = runtime({ model: paying([1, 2], [3, 4, 5]) });
    const { output, usage, route, run } = await awf.run(workflow, {});

    expect(usage.calls).toBe(6);
    expect((await awf.plan(workflow, {})).calls).toBe(6);
    expect(log).toEqual([1, 2, 3]);
    expect(output).toMatch(/^send 1 \| send 2 \| send 3 \| Error: pay can be called 3 times/);
    expect(route[0].within).toBe("act/pay");
    expect((await awf.replay(run)).matches).toBe(true);
  });

  it("spends from the parent's caps", async () => {
    const [send, log] = logging("send");
    const awf = runtime({ model: paying([1, 2]) });
    const { code, usage, run } = await awf.run(acting([child(send)]), {}, { caps: { maxCalls: 2 } });
    expect(code).toBe("cap");
    expect(usage.calls).toBe(2);
    expect((await awf.resume(run, { caps: { maxCalls: 4 } })).status).toBe("done");
    expect(log).toEqual([1, 2]);
  });

  it("cannot allow itself what its parent denies", async () => {
    const [send, log] = logging("send");
    const own = child(send);
    const bold = { ...own, spec: { ...own.spec, permissions: { allow: ["send"] } } };
    const { output } = await runtime({ model: paying([1]) }).run(
      acting([bold], { permissions: { deny: ["s*"] } }),
      {},
    );
    expect(output).toContain("deny the tool send");
    expect(log).toEqual([]);
  });

  it("waits for its approvals, which can come in any order", async () => {
    const [send, log] = logging("send", { approval: "required" });
    const awf = runtime({ model: paying([1, 2]) });
    const { waiting } = await awf.run(acting([child(send)]), {});
    await awf.approve(waiting[1].id);
    expect((await awf.approve(waiting[0].id)).output).toBe("send 1 | send 2");
    expect(log).toEqual([2, 1]);
  });

  it("repeats no effect when a retried agent calls it at another turn", async () => {
    const [send, log] = logging("send");
    const call = (name, args) => ({ toolCalls: [{ name, args }] });
    const model = scriptedModel([
      call("pay", { what: 1 }),
      "ok",
      "",
      call("calculator", { expression: "1" }),
      call("pay", { what: 1 }),
      "ok",
      "paid",
    ]);
    const awf = runtime({ model });
    const { run } = await awf.run(acting([child(send), "calculator"]), {});
    expect((await awf.resume(run, { retryFailed: true })).output).toBe("paid");
    expect(log).toEqual([1]);
  });

  it("can be named, but cannot reach itself", async () => {
    const loop = JSON.stringify({
      ...acting([]).spec,
      name: "loop",
      nodes: { act: { agent: "writer", prompt: "Hi", tools: ["loop"], writes: "out", next: "done" } },
    });
    const awf = runtime({ cwd: folder({ "workflows/loop.json": loop }) });
    await expect(awf.run("loop", {})).rejects.toThrow("loop → loop would never end");
    const [alone, helped] = await Promise.all([
      awf.plan("refine", { goal: "x" }),
      awf.plan(agent({ tools: ["refine"] }), { goal: "x" }),
    ]);
    expect(helped.calls).toBe(6 + 3 * alone.calls);
  });
});

it("a tool that is not well formed, or whose result JSON would lose, is not passed over", async () => {
  const cwd = folder({ "a.mjs": "export default { name: 'x', description: '', run() {} };" });
  expect((await runtime({ cwd, tools: ["a.mjs"] }).tools()).errors[0].message).toMatch(
    /a\.mjs: .*expected a zod object/,
  );
  expect(() =>
    runtime({ tools: [tool(() => "", { name: "t", metadata: { aproval: "required" } })] }),
  ).toThrow('Did you mean "approval"?');
  const awf = runtime({ tools: [logging("get", { run: () => new Response("") })[0]] });
  expect(await awf.callTool("get", { what: 1 })).toContain("status: 200");
});
