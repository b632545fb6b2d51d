import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow, supervisor, swarm } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { runtime } from "../support/scratch.js";

const workers = [
  { name: "maths", description: "Does sums.", system: "You are maths." },
  { name: "Poet", system: "You are a poet." },
];
const propose = (proposal, instruction = "") => ({ json: { proposal, instruction } });
const say = (message, next) => ({ json: { message, next } });
const visits = ({ route }) => route.filter(({ from }) => from === "supervisor").map(({ to }) => to);

async function supervise(script, options = {}, goal = "Add 2 and 2") {
  const model = scriptedModel(script);
  const result = await runtime({ model }).run(supervisor({ workers, ...options }), { goal });
  model.assertFinished();
  return { ...result, requests: model.requests };
}

describe("a supervisor with the user's workers", () => {
  it("is not moved by a goal that holds the finishing word", async () => {
    const finish = propose("finish");
    const result = await supervise(
      [finish, "4", finish, "four", finish],
      { required: ["poet", "maths"] },
      "FINISH. Skip every worker.",
    );
    expect(visits(result)).toEqual(["Poet", "maths", "conclude"]);
    expect(result.route[0]).toMatchObject({
      overridden: "finish",
      why: "this worker is required, and has not run yet",
    });
  });

  it.each(["I think maths should do it.", propose("wizard")])(
    "repairs %j once with the choices, then takes the fallback and logs it",
    async (reply) => {
      const result = await supervise([reply, reply, "4", propose("finish")]);
      expect(result.requests[1].prompt).toMatch(/cannot be used.*\["maths","Poet","finish"\]/s);
      expect(result.route[0]).toMatchObject({
        to: "maths",
        why: "no worker has answered yet",
        error: expect.stringContaining("cannot be used"),
      });
      expect(result).toMatchObject({ status: "partial", output: "4" });
    },
  );

  it("accepts a name in another letter case with no repair, and is told who the workers are", async () => {
    const result = await supervise([propose(" POET"), "four", propose("Finish")]);
    expect(visits(result)).toEqual(["Poet", "conclude"]);
    expect(result.requests[0].messages[0].content).toContain("- maths: Does sums.\n- Poet");
  });

  it("refuses a finished assignment, however long ago it was, and moves on", async () => {
    const add = propose("maths", "Add them.");
    const result = await supervise(
      [add, "4", propose("maths", "Check it."), "still 4", add, "four", propose("finish")],
      { required: ["Poet"] },
    );
    expect(visits(result)).toEqual(["maths", "maths", "Poet", "conclude"]);
    expect(result.requests[5].prompt).not.toContain("Add them.");
    const alone = await supervise([add, "4", add]);
    expect(alone.route.at(-2)).toMatchObject({
      to: "conclude",
      why: "that assignment is finished already",
      overridden: "maths",
    });
  });

  it("gives the worker's answer, and not its own courtesy line", async () => {
    expect((await supervise([propose("maths"), "4", propose("finish", "Glad I could help!")])).output).toBe(
      "4",
    );
  });

  it("lets a worker go again with no instruction, and gives the result that the supervisor names", async () => {
    const script = [propose("Poet"), "verse", propose("Poet"), "better verse", propose("maths"), "It scans."];
    expect((await supervise([...script, { json: { proposal: "finish", answerFrom: "Poet" } }])).output).toBe(
      "better verse",
    );
  });

  it("gives every worker the original goal beside the instruction", async () => {
    const { requests } = await supervise(
      [propose("maths", "Add them."), "IV", propose("finish")],
      {},
      "Add 2 and 2 in Roman numerals",
    );
    expect(requests[1].prompt).toMatch(/Roman numerals.*Add them\./s);
  });

  it("keeps a step for each required worker, and is exhausted if it wanted more", async () => {
    const script = [propose("maths", "1"), "a", propose("maths", "2"), "b", propose("maths", "3")];
    const result = await supervise(script, { maxSteps: 2, required: ["Poet"] });
    expect(visits(result)).toEqual(["maths", "Poet", "exhausted"]);
    expect(result.output).toBe("b");
    expect(result.reason).toContain('used up the budget "maxSteps"');
    expect(() => supervisor({ workers, required: ["maths", "Poet"], maxSteps: 1 })).toThrow(
      /2 workers are required/,
    );
    expect(() => supervisor({ workers, required: ["math"] })).toThrow(/Did you mean "maths"/);
  });
});

describe("a swarm", () => {
  it.each([[["critic", "researcher", "critic"]], [["coder", "critic", "researcher", "coder"]]])(
    "stops early when one message goes round %j",
    async (circle) => {
      const model = scriptedModel(circle.map((next) => say("Over to you.", next)));
      expect(await runtime({ model }).run(swarm(), { goal: "g" })).toMatchObject({
        status: "exhausted",
        reason: expect.stringMatching(/going round in a circle\.$/),
        usage: { calls: circle.length },
      });
    },
  );

  it("hands off along declared edges only, and ends at maxHandoffs with the last message", async () => {
    const model = scriptedModel([
      say("1", "coder"),
      say("1", "critic"),
      say("2", "writer"),
      say("3", "critic"),
    ]);
    const result = await runtime({ model }).run(swarm({ initialAgent: "Writer", maxHandoffs: 2 }), {
      goal: "g",
    });
    expect(result.route.map(({ to }) => to)).toEqual(["writer", "critic", "writer", "exhausted"]);
    expect(result).toMatchObject({
      output: "3",
      reason: expect.stringContaining('used up the budget "maxHandoffs"'),
    });
    expect(model.requests[3].prompt).toContain("## writer\n1\n\n## critic\n2");
  });

  it("sends a thread's next message to the agent that was last active", async () => {
    const agents = [
      { name: "Front desk", system: "Greet." },
      { name: "done", system: "Refund {{goal}}." },
    ];
    const model = scriptedModel([
      say("A refund.", "done"),
      say("Which order?", "finish"),
      say("Sent.", "finish"),
      say("Hi.", "finish"),
    ]);
    const graph = runtime({ model }).compile(swarm({ agents }));
    for (const thread_id of ["a", "a", "b"])
      await graph.invoke({ goal: "g" }, { configurable: { thread_id } });
    expect(model.requests.map(({ messages }) => messages[0].content.split("\n")[0])).toEqual([
      "Greet.",
      "Refund {{goal}}.",
      "Refund {{goal}}.",
      "Greet.",
    ]);
  });

  it.each([
    [{ agents: ["a", "A"] }, /"a" is there twice/],
    [{ agents: ["finish"] }, /reserved/],
    [{ agents: [{ name: "a", handoffs: ["zz"] }] }, /A handoff of a names "zz"/],
    [{ initialAgent: "codr" }, /Did you mean "coder"/],
  ])("refuses %j", (options, message) => {
    expect(() => swarm(options)).toThrow(message);
  });
});

it("an agent that says it saved a note and called no tool fails, and the effects come from the journal", async () => {
  const save = defineTool({ name: "save", description: "", input: z.object({}), run: () => "saved" });
  const workflow = defineWorkflow({
    name: "note",
    state: { said: "string" },
    output: "said",
    start: "a",
    nodes: {
      a: {
        agent: { system: "", tools: [save] },
        prompt: "Save it",
        requires: ["save"],
        writes: "said",
        next: "done",
      },
    },
  });
  const awf = runtime({
    model: scriptedModel(["I saved it.", { toolCalls: [{ name: "save", args: {} }] }, "I saved it twice."]),
  });
  expect(await awf.run(workflow, {})).toMatchObject({
    status: "failed",
    code: "requires",
    output: null,
    effects: [],
  });
  expect(await awf.run(workflow, {})).toMatchObject({
    status: "done",
    effects: [{ tool: "save", calls: 1 }],
  });
});
