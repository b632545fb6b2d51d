import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { runtime } from "../support/scratch.js";

const state = {
  text: z.string().default(""),
  score: z.int().min(1),
  verdict: z.enum(["yes", "no"]),
  log: z.array(z.string()),
};
const single = (node, output = "text") =>
  defineWorkflow({
    name: "w",
    input: { goal: "string" },
    state,
    output,
    start: "a",
    nodes: { a: { next: "done", ...node } },
  } as never);
const agent = (node, output?) =>
  single({ agent: { system: "Help." }, prompt: "{{goal}}", writes: "text", ...node }, output);
const run = (workflow, options = {}, context = {}) => runtime(options).run(workflow, { goal: "g" }, context);
const call = (name, args = {}) => ({ toolCalls: [{ name, args }] });

describe("an agent node", () => {
  it("reads JSON out of a fence, prose or thinking without a repair", async () => {
    const model = scriptedModel(['<think>{"verdict":"no"}</think>Sure!\n```json\n{"verdict":"yes"}\n```']);
    expect(await run(agent({ writes: "verdict" }, "verdict"), { model })).toMatchObject({
      output: "yes",
      usage: { calls: 1 },
    });
  });

  it("repairs once, saying what was wrong, and then fails the step", async () => {
    const workflow = agent({ writes: ["verdict", "score"] }, "score");
    const model = scriptedModel([
      { json: { verdict: "maybe", score: 2 } },
      { json: { verdict: "no", score: 2 } },
      "no",
      "no",
    ]);
    expect(await run(workflow, { model })).toMatchObject({ status: "done", output: 2 });
    expect(model.requests[1].prompt).toMatch(/verdict: .*"yes"\|"no"/);
    expect(await run(workflow, { model })).toMatchObject({
      status: "failed",
      code: "bad_reply",
      usage: { calls: 2 },
    });
  });

  it("is never done on an empty reply", async () => {
    expect(await run(agent({}), { model: scriptedModel([" \n"]) })).toMatchObject({
      status: "failed",
      code: "bad_reply",
    });
  });

  it("hands tool errors back to the model, and keeps it to its own tools", async () => {
    const model = scriptedModel([
      call("calculator", { expression: "1/0" }),
      call("calculator"),
      call("memory_store", { text: "x" }),
      "ok",
    ]);
    const awf = runtime({ model });
    await awf.run(agent({ tools: ["calculator"] }), { goal: "g" } as never);
    expect(
      model.requests[3].messages.filter(({ role }) => role === "tool").map(({ content }) => content),
    ).toEqual([
      expect.stringMatching(/^Error: .*Division by zero/),
      expect.stringMatching(/^Error: Bad arguments for calculator: expression/),
      'Error: there is no tool "memory_store". Choose from: calculator.',
    ]);
    expect(await awf.memory()).toEqual([]);
  });

  it("stops a tool loop at maxTurns, having offered no tools on the last", async () => {
    const model = scriptedModel(() => call("calculator", { expression: "1" }));
    expect(await run(agent({ tools: ["calculator"], maxTurns: 3 }), { model })).toMatchObject({
      status: "failed",
      usage: { calls: 3 },
    });
    expect(model.requests.map(({ tools }) => tools.length)).toEqual([2, 2, 0]);
  });

  it("fails when it claims work that a required tool never did", async () => {
    const workflow = agent({ tools: ["memory_store"], requires: ["memory_store"] });
    expect(await run(workflow, { model: scriptedModel(["Saved!"]) })).toMatchObject({
      status: "failed",
      code: "requires",
    });
    expect(
      (await run(workflow, { model: scriptedModel([call("memory_store", { text: "x" }), "Saved!"]) })).status,
    ).toBe("done");
  });

  it("takes a named agent from the runtime, and refuses unknown names before it runs", async () => {
    const model = scriptedModel(["ok"]);
    const awf = runtime({ model, agents: { poet: { system: "Rhyme on {{goal}}." } } });
    await awf.compile(agent({ agent: "poet" })).invoke({ goal: "g" } as never);
    expect(model.requests[0].messages[0]).toEqual({ role: "system", content: "Rhyme on g." });
    expect(() => awf.compile(agent({ agent: "pot" }))).toThrow(/agent "pot".*Did you mean "poet"/);
    expect(() => awf.compile(agent({ tools: ["calc"] }))).toThrow(/tool "calc"/);
  });
});

describe("a tool node", () => {
  it("gets typed arguments, the run's data and a key", async () => {
    const echo = defineTool({
      name: "echo",
      description: "",
      input: z.object({ n: z.number(), goal: z.string() }),
      run: (args, { data, idempotencyKey }) => JSON.stringify([args, data, idempotencyKey.length > 0]),
    });
    const { output } = await run(
      single({ tool: echo, args: { n: 2, goal: "{{goal}}!" }, writes: "text" }),
      {},
      { data: { user: 7 } },
    );
    expect(JSON.parse(output as string)).toEqual([{ n: 2, goal: "g!" }, { user: 7 }, true]);
  });

  it("cannot change the state through its arguments", async () => {
    const result = await run(single({ tool: ({ log }) => `${log.push("stray")}`, appends: "log" }, "log"));
    expect(result.output).toEqual(["1"]);
  });

  it("fails on a result that does not fit its field", async () => {
    expect(await run(single({ tool: () => 0, writes: "score" }))).toMatchObject({
      status: "failed",
      code: "bad_value",
    });
  });
});

describe("a run's status", () => {
  const throws = () => Promise.reject(new Error("boom"));

  it("is failed where done is reached with no output", async () => {
    expect(await run(single({}))).toMatchObject({ status: "failed", code: "empty" });
  });

  it("is partial where onError led on to done, unless the node is optional", async () => {
    const node = { tool: throws, onError: "done" };
    expect(await run(single(node, "goal"))).toMatchObject({
      status: "partial",
      failures: [{ node: "a", message: expect.stringContaining("boom") }],
    });
    expect(await run(single({ ...node, optional: true }, "goal"))).toMatchObject({
      status: "done",
      route: [{ error: expect.stringContaining("boom") }],
    });
  });

  it("is failed at the failed terminal, with the route's reason", async () => {
    const result = await run(
      single({ set: { text: "got {{goal}}" }, next: { to: "failed", why: "no good: {{text}}" } }),
    );
    expect(result).toMatchObject({
      status: "failed",
      output: "got g",
      reason: "It ended at a: no good: got g.",
    });
  });
});
