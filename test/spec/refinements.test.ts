import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineWorkflow, mapResults } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const flow = (state: object, go: object, more: object = {}) =>
  defineWorkflow({
    name: "w",
    state,
    output: Object.keys(state)[0],
    start: "go",
    nodes: { go: { next: "done", ...go } },
    ...more,
  } as any) as any;
const asked = { agent: { system: "" }, prompt: "Go." };
const even = z.number().refine((n) => n % 2 === 0, "must be even");
const code = z.string().trim().toUpperCase().max(3);

describe("refinements of the input", () => {
  const echo = (input: unknown) =>
    flow({ out: z.any() }, { code: ({ out: _, ...given }) => given, writes: "out" }, { input });

  it("apply before the stored type, and refuse a bad value before a run is made", async () => {
    const awf = runtime();
    const workflow = echo({ code, n: even.optional() });
    expect((await awf.run(workflow, { code: "  eur  " })).output).toEqual({ code: "EUR" });
    await expect(awf.run(workflow, { code: "usd", n: 3 })).rejects.toMatchObject({
      code: "bad_input",
      message: "Bad n: must be even.",
    });
    expect(await awf.runs()).toHaveLength(1);
  });

  it("may concern the whole object, and each is applied once", async () => {
    const shape = { from: z.number().overwrite((n) => n + 1), to: z.number() };
    const workflow = echo(z.object(shape).refine(({ from, to }) => from < to, "from must come first"));
    expect((await runtime().run(workflow, { from: 1, to: 3 })).output).toEqual({ from: 2, to: 3 });
    await expect(runtime().run(workflow, { from: 2, to: 3 })).rejects.toThrow(
      "Bad input: from must come first.",
    );
  });

  it("apply to a called workflow and to a fork", async () => {
    const awf = runtime();
    const child = echo({ code });
    const parent = flow(
      { out: z.any() },
      { call: child, args: { code: " chf " }, writes: "out" },
      { name: "parent" },
    );
    expect((await awf.run(parent, {})).output).toEqual({ code: "CHF" });
    const { run } = await awf.run(child, { code: "eur" });
    expect((await awf.fork(run, undefined, { set: { code: " yen " } })).output).toEqual({ code: "YEN" });
  });

  it("cannot be made to hang by a pattern", async () => {
    const workflow = echo({
      words: z
        .string()
        .trim()
        .regex(/^([a-z]+ ?)+$/),
    });
    await expect(runtime().run(workflow, { words: `${"a".repeat(70)}.` })).rejects.toThrow(
      "took longer than",
    );
  });
});

describe("refinements of the state", () => {
  it("have a model repair its JSON, within the plan", async () => {
    const model = scriptedModel([{ json: { n: 3, code: "eur" } }, { json: { n: 4, code: " eur " } }]);
    const workflow = flow({ code, n: even }, { ...asked, writes: ["n", "code"] });
    const awf = runtime({ model });
    expect(await awf.run(workflow, {})).toMatchObject({ status: "done", output: "EUR" });
    expect(model.requests[1].prompt).toContain("That reply cannot be used: n: must be even.");
    expect(JSON.stringify(model.requests)).not.toContain("refinements");
    expect((await awf.plan(workflow, {})).calls).toBe(2);
  });

  it("leave text as text, which is repaired once and refined once", async () => {
    const text = z
      .string()
      .refine((said) => !said.includes("Acme"), "must not name Acme")
      .overwrite((said) => `${said}!`);
    const workflow = flow({ text }, { ...asked, writes: "text" });
    const model = scriptedModel(["Buy Acme", "Buy it", "Acme", "Acme again"]);
    const awf = runtime({ model });
    expect((await awf.run(workflow, {})).output).toBe("Buy it!");
    expect(model.requests[0].messages).toEqual([{ role: "user", content: "Go." }]);
    expect(await awf.run(workflow, {})).toMatchObject({
      code: "bad_reply",
      reason: expect.stringContaining("must not name Acme"),
    });
    expect((await awf.plan(workflow, {})).calls).toBe(2);
  });

  it.each([
    ["a function", { tool: () => " eur ", writes: "out" }, code, "EUR"],
    ["code", { code: () => " eur ", writes: "out" }, code, "EUR"],
    ["set", { set: { out: " eur " } }, code, "EUR"],
    ["a route's set", { next: { to: "done", set: { out: " eur " } } }, code, "EUR"],
    ["appends", { code: () => " eur ", appends: "out" }, z.array(code).default([]), ["EUR"]],
    ["add", { add: { out: " eur " } }, z.array(code), ["EUR"]],
    ["a branch", { parallel: { one: { code: () => " eur ", writes: "out" } } }, code, "EUR"],
  ])("apply to what is stored by %s", async (_, node, out, output) => {
    expect(await runtime().run(flow({ out }, node), {})).toMatchObject({ status: "done", output });
  });

  it("fail the step if they refuse or throw", async () => {
    const url = z.string().refine((text) => new URL(text).protocol === "https:");
    const reasonOf = async (out, node) => (await runtime().run(flow({ out }, node), {})).reason;
    expect(await reasonOf(even, { tool: () => 3, writes: "out" })).toBe(
      "The result of go does not fit out: must be even.",
    );
    expect(await reasonOf(url, { set: { out: "nowhere" } })).toBe("go cannot set out: Invalid URL.");
  });

  it("apply to each item through returns", async () => {
    const model = scriptedModel(["3", "4"]);
    const node = { map: "list", each: { ...asked, returns: even }, writes: "out" };
    const workflow = flow({ out: mapResults(even) }, node, { input: { list: "string[]" } });
    expect((await runtime({ model }).run(workflow, { list: ["a"] })).output).toEqual([
      { item: "a", ok: true, value: 4, error: null },
    ]);
  });

  it("keep a text from the user until they have changed it", async () => {
    const { baseUrl } = await endpoint(() => "The code is 1234.");
    const text = z.string().overwrite((said) => said.replace(/\d/g, "*"));
    const shown: string[] = [];
    const onEvent = (event) => event.type === "text" && shown.push(event.text);
    await runtime({ baseUrl, model: "m" }).run(
      flow({ text }, { ...asked, writes: "text" }),
      {},
      { streamText: true, onEvent },
    );
    expect(shown).toEqual(["The code is ****."]);
  });

  it("ask a person again", async () => {
    const awf = runtime();
    let result = await awf.run(flow({ n: even }, { ask: "How many?", writes: "n" }), {});
    for (const odd of [3, 3]) {
      result = await awf.answer(result.waiting[0].id, odd);
      expect(result.waiting).toMatchObject([
        { question: "How many?\n\nThe last answer cannot be used: must be even" },
      ]);
    }
    expect(await awf.answer(result.waiting[0].id, 4)).toMatchObject({ status: "done", output: 4 });
  });

  it("do not let a plan decide a guard on the value as it was written", async () => {
    const nodes = {
      go: { set: { code: "eur" }, next: [{ when: { field: "code", is: "EUR" }, to: "pay" }, "done"] },
      pay: { ...asked, next: "done" },
    };
    const workflow = flow({ code }, {}, { nodes });
    const awf = runtime({ model: scriptedModel(["ok"]) });
    expect((await awf.run(workflow, {})).usage.calls).toBe(1);
    expect((await awf.plan(workflow, {})).calls).toBe(1);
  });

  it("are needed by a resume and a replay in another runtime", async () => {
    const home = folder();
    const workflow = flow({ code }, { ...asked, writes: "code" });
    const model = scriptedModel([{ json: { code: "eur" } }]);
    const { run } = await runtime({ home, model }).run(workflow, {}, { caps: { maxCalls: 0 } });
    const later = runtime({ home, model });
    expect((await later.resume(run)).reason).toContain("It needs the code w.code:refinements");
    later.compile(workflow);
    expect((await later.resume(run, { caps: { maxCalls: 1 } })).output).toBe("EUR");
    expect(await later.replay(run)).toMatchObject({ matches: true });
    await expect(runtime({ home }).replay(run)).rejects.toThrow("cannot be replayed here");
  });
});

it.each([
  [z.string().transform(Number), "transforms, coercion and catch"],
  [z.string().refine(async () => true), "a refinement cannot be async"],
])("refuses what cannot be applied", (out, message) => {
  expect(() => flow({ out }, { ...asked, writes: "out" })).toThrow(message);
});

it("applies the value type of mapResults to each item, which fails alone", async () => {
  const workflow = defineWorkflow({
    name: "each",
    input: { words: "string[]" },
    state: { results: mapResults(z.string().refine((text) => text === "good", "Say good.")) },
    output: "results",
    start: "map",
    nodes: { map: { map: "words", each: { code: ({ item }) => item }, writes: "results", next: "done" } },
  });
  expect(await runtime().run(workflow, { words: ["good", "bad"] })).toMatchObject({
    status: "partial",
    output: [{ value: "good" }, { error: expect.stringContaining("Say good.") }],
  });
});
