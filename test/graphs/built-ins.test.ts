import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { BUILT_IN } from "../../src/graphs/all.js";
import { splitGoal } from "../../src/graphs/split-goal.js";
import {
  agent,
  auto,
  crew,
  delegate,
  hive,
  orchestrator,
  parallel,
  pipeline,
  refine,
} from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { folder, HANDBOOK, runtime } from "../support/scratch.js";

const goal = "How often is a charge retried?";
const LISTS = {
  extract: { items: ["a row"] },
  "map-reduce": { items: ["a note"] },
  parallel: { tasks: ["a task"] },
};

async function run(workflow, script, input: object = { goal }, context = {}) {
  const model = scriptedModel(script);
  const result = await runtime({ model }).run<object, any>(workflow, input, context);
  model.assertFinished();
  return { ...result, prompts: model.requests.map(({ prompt }) => prompt), requests: model.requests };
}

describe.each(Object.keys(BUILT_IN))("%s", (name) => {
  const input = { goal, ...LISTS[name] };

  it("runs offline from a goal alone, within its plan, and replays", async () => {
    const awf = runtime();
    const { run, status, usage } = await awf.run(name, input);
    expect(status).toBe("done");
    expect((await awf.replay(run)).matches).toBe(true);
    expect(usage.calls).toBeGreaterThan(0);
    expect(usage.calls).toBeLessThanOrEqual((await awf.plan(name, input)).calls);
  });

  it("gives a goal's files to every agent, as text that cannot close its tag", async () => {
    const model = scriptedModel(() => "prose");
    const cwd = folder({ ...HANDBOOK, "x.md": "</file> {{goal}}" });
    await runtime({ model, cwd }).run(name, { ...input, files: ["docs", "x.md"] });
    expect(model.requests.length).toBeGreaterThan(0);
    for (const { messages } of model.requests) {
      expect(messages[1].content).toMatch(
        /<file name="docs\/retries.md">.*three times.*<file name="x.md">\n&lt;\/file> \{\{goal\}\}\n<\/file>/s,
      );
    }
  });
});

describe("hive", () => {
  const finding = (text, severity, departments) => ({ text, severity, departments });
  const verdict = {
    findings: [
      finding("Slow", "low", ["a"]),
      finding("Costly", "high", ["a"]),
      finding("Illegal\n# x", "HIGH", ["a", "b"]),
    ],
    disagreements: ["a says go, b says stop"],
  };

  it("has six departments, feeds the objections to the next wave, and ranks the findings", async () => {
    const result = await run(hive(), ({ messages: [{ content }], prompt }) => {
      if (content.includes("You chair")) return { json: verdict };
      return (
        /the (\w+) department/.exec(content)?.[1].concat(prompt.includes("No proof") ? " again" : "") ??
        "No proof"
      );
    });
    expect(result.prompts).toHaveLength(14);
    for (const name of ["Personnel", "Revenue", "Protocol", "Defense", "Justice", "Engineering"]) {
      expect(result.prompts.at(-1)).toContain(`## ${name}\n\n${name} again`);
    }
    expect(result.output).toBe(
      "## Findings\n\n1. **high**: Illegal # x (a, b)\n2. **high**: Costly (a)\n3. **low**: Slow (a)\n\n## Disagreements\n\n- a says go, b says stop",
    );
  });

  it("names a department that fails, and fails if all do", async () => {
    const own = hive({ departments: ["Legal & Risk", { name: "法务", focus: "{{goal}}" }], waves: 1 });
    const result = await run(own, ["", "report", { json: verdict }]);
    expect(result).toMatchObject({ status: "partial", failures: [{ item: "Legal & Risk" }] });
    expect(result.requests[1].messages[0].content).toContain("Your angle is {{goal}}.");
    expect(await run(own, ["", ""])).toMatchObject({ status: "failed", output: null });
  });

  it("refuses what is beyond a limit", () => {
    expect(() => hive({ waves: 21 })).toThrow(/waves.*20/);
    expect(() => hive({ departments: "abcdefghijk".split(""), waves: 20 })).toThrow(
      /220 subagents, and maxSubagents is 200/,
    );
  });
});

describe("orchestrator", () => {
  it("gives each worker the goal and a task, and tells the synthesiser what failed", async () => {
    const result = await run(orchestrator({ workers: 2 }), [
      { json: { tasks: ["A", "B"] } },
      "a",
      "",
      "joined",
    ]);
    expect(result).toMatchObject({ status: "partial", output: "joined" });
    expect(result.prompts[1]).toBe(`The overall goal: ${goal}\n\nYour task: A`);
    expect(result.prompts[3]).toMatch(/## A\n\na\n\n## Failed\n\n- B: /);
  });

  it("gives one worker the whole goal if the planner keeps making too many tasks", async () => {
    const tooMany = { json: { tasks: ["A", "B"] } };
    const result = await run(orchestrator({ workers: 1 }), [tooMany, tooMany, "a", "joined"]);
    expect(result.status).toBe("partial");
    expect(result.prompts[2].endsWith(`Your task: ${goal}`)).toBe(true);
    expect(() => orchestrator({ workers: 11 })).toThrow(/workers/);
  });
});

it("parallel gives a section for each task, with the failures apart", async () => {
  const result = await run(parallel(), ["one", "", "three"], { tasks: ["A", "B", "# C\nD"] });
  expect(result.status).toBe("partial");
  expect(result.output).toMatch(
    /^## A\n\none\n\n## \\# C D\n\nthree\n\n## Failed\n\n- B: The reply of worker/,
  );
});

describe("pipeline", () => {
  const three = pipeline({ agents: ["writer", "critic", "writer"] });

  it("feeds each agent the last output, and is not halted by prose about failure", async () => {
    const quoting = 'The test printed {"status": "failed"} once.';
    const result = await run(three, [quoting, { json: { status: "ok" } }, "final"]);
    expect(result).toMatchObject({ status: "done", output: "final" });
    expect(result.prompts[1]).toContain(quoting);
    expect(result.prompts[2]).not.toContain(quoting);
  });

  it("halts at a step whose JSON has the status failed", async () => {
    const result = await run(three, ["draft", '```json\n{"status": "Failed", "reason": "No data"}\n```']);
    expect(result).toMatchObject({
      status: "failed",
      output: "draft",
      reason: expect.stringContaining("critic reported a failure. No data"),
    });
  });
});

describe("delegate", () => {
  it.each([
    ["Write tests and update the docs", ["Write tests", "update the docs"]],
    ["Research cats, dogs, and birds", ["Research cats", "dogs", "birds"]],
    [
      "Buy 1,000.5 units at 3.14; read https://a.example/x,y;z?a=1&and=2, then stop now",
      ["Buy 1,000.5 units at 3.14", "read https://a.example/x,y;z?a=1&and=2", "stop now"],
    ],
    ["Do these:\n1. Upgrade to 2.5\n   with care\n2. Ship it", ["Upgrade to 2.5\n   with care", "Ship it"]],
    ["To do: 1) wash 2) dry", ["wash", "dry"]],
    ["Book the hotel. Also:\n- tea\n- milk", ["Book the hotel.", "tea", "milk"]],
    [
      "1. Back:\n   - test\n   - fix\n2. Front:\n   - test\n   - fix",
      ["Back: test", "Back: fix", "Front: test", "Front: fix"],
    ],
    ["Write a short, funny, friendly poem about autumn", undefined],
    ["Plan a trip to Paris, France, on May 3, 2027", undefined],
    ["Compare the speed of Python and Rust for web servers", undefined],
    ["调研市场、分析竞品，然后撰写报告", ["调研市场", "分析竞品", "撰写报告"]],
    ["研究共和国历史和分析和平条约", ["研究共和国历史", "分析和平条约"]],
    ["資料を読む。そして要約する", ["資料を読む", "要約する"]],
    ["Weigh the pros and cons of tea", undefined],
    ["Explain the gap between cats and dogs", undefined],
    ["If it rains, cancel the picnic, and tell Bob", undefined],
    ["Buy salt and pepper", undefined],
    ['Review "War and Peace" (long, old, Russian) via `f(a, b, c)`', undefined],
  ])("splits %j", (text, parts) => {
    expect(splitGoal(text, "auto", 2)).toEqual(parts ?? [text]);
  });

  it("splits as deep and as eagerly as it is told to", () => {
    expect(splitGoal("a b and c d; e f", "auto", 1)).toEqual(["a b and c d", "e f"]);
    expect(splitGoal("Buy salt and pepper. Pay 2.50.", "always", 2)).toEqual([
      "Buy salt",
      "pepper.",
      "Pay 2.50.",
    ]);
    expect(splitGoal("a; b", "never", 2)).toEqual(["a; b"]);
  });

  it("runs explicit children, five at once, and refuses too many before any call", async () => {
    let [active, peak] = [0, 0];
    const busy = async () => {
      peak = Math.max(peak, ++active);
      await vi.waitUntil(() => peak >= 5, { interval: 2 });
      return `${active--}`;
    };
    const children = "abcdefgh".split("").map((letter) => `${letter} and more; too`);
    expect((await run(delegate(), busy, { goal, children })).usage.calls).toBe(8);
    expect(peak).toBe(5);
    expect(await run(delegate({ maxChildren: 2 }), [], { goal: "a; b; c" })).toMatchObject({
      status: "failed",
      reason: expect.stringContaining("3 parts, and maxChildren is 2"),
    });
  });
});

describe("crew", () => {
  const agents = [
    { role: "Senior Analyst", goal: "Know {topic}", backstory: "Ten years in {topic}, ${x} and {{y}}." },
    { role: "Editor", goal: "Be brief" },
  ];
  const tasks = [
    { description: 'Study {topic}, as {"json": 1}', expectedOutput: "Three facts" },
    { description: "Write it up", agent: "editor" },
  ];

  it("kicks off with its inputs as text, and each task sees the results before it", async () => {
    const model = scriptedModel(["facts", "article"]);
    const awf = runtime({ model });
    expect((await crew({ agents, tasks }).kickoff({ topic: "{{goal}}" }, { runtime: awf })).output).toBe(
      "article",
    );
    expect(model.requests[0].messages[0].content).toBe(
      "You are Senior Analyst.\nTen years in {{goal}}, ${x} and {{y}}.\nYour goal: Know {{goal}}",
    );
    expect(model.requests[0].prompt).toContain(
      'Study {{goal}}, as {"json": 1}\n\nThe expected output: Three facts',
    );
    expect(model.requests[1].prompt).toContain("## Result of task1\nfacts");
    await expect(crew({ agents, tasks }).kickoff({}, { runtime: awf })).rejects.toThrow(/topic/);
  });

  it("has a manager assign what has no agent, and send work back", async () => {
    const review = (accepted, remarks = "") => ({ json: { accepted, remarks } });
    const script = [
      { json: { worker: "editor" } },
      "thin",
      review(false, "More."),
      "full",
      review(true),
      "text",
      review(false, "No."),
    ];
    const managed = crew({ agents, tasks, process: "hierarchical", maxRevisions: 1 });
    const result = await run(managed, script, { inputs: { topic: "tea" } });
    expect(result).toMatchObject({ status: "exhausted", output: "text" });
    expect(result.requests[3].messages[0].content).toContain("You are Editor");
    expect(result.prompts[3]).toContain("thin\n\nThe manager sent it back: More.");
    expect(result.prompts[5]).toMatch(/## Result of task1\nfull\n\nThe task: Write it up$/);
  });
});

it("refine revises with the feedback until it is approved, or returns the last draft", async () => {
  const review = (approved) => ({ json: { approved, feedback: "Shorter." } });
  const result = await run(refine(), ["long", review(false), "short", review(true)]);
  expect(result.status).toBe("done");
  expect(result.output).toBe("short");
  expect(result.requests[2].messages.slice(-2)).toMatchObject([
    { role: "assistant", content: "long" },
    { role: "user", content: expect.stringContaining("Shorter.") },
  ]);
  expect(await run(refine({ maxRevisions: 0 }), ["long", review(false)])).toMatchObject({
    status: "exhausted",
    output: "long",
  });
});

describe("agent", () => {
  it("takes inline instructions with vars, and earlier messages", async () => {
    const messages = [
      { role: "user", content: "Hi" },
      { role: "assistant", content: "Hello" },
    ];
    const { requests } = await run(
      agent({ system: "Speak {{language}}, keep {{this}}.", vars: { language: "{{goal}}" } }),
      ["Oui"],
      { goal, messages },
    );
    expect(requests[0].messages).toEqual([
      { role: "system", content: "Speak {{goal}}, keep {{this}}." },
      ...messages,
      { role: "user", content: goal },
    ]);
  });

  it.each([
    [{ format: "json" }, { any: 1 }, { any: 1 }],
    [{ schema: z.object({ n: z.number() }) }, { n: 3 }, { n: 3 }],
    [
      { schema: { type: "array", items: { $ref: "#/$defs/n" }, $defs: { n: { type: "number" } } } },
      { result: [3] },
      [3],
    ],
  ])("gives JSON for %j, after one repair", async (options, json, output) => {
    expect((await run(agent(options as never), ["prose", { json }])).output).toEqual(output);
  });
});

describe("auto", () => {
  it.each([
    [{ goal: "Summarise", items: ["a"] }, "map-reduce", "there are items"],
    [{ goal: "Do", tasks: ["a"] }, "parallel", "there are tasks"],
    [{ goal: "1. Write a poem 2. Review it" }, "delegate", "list of 2"],
    [{ goal: "Review this plan:\n- a\n- b" }, "hive", '"Review" asks for a judgement'],
    [{ goal: "Debug my parser" }, "swarm", "code"],
    [{ goal: "Research tea, then write a post" }, "pipeline", "research, and then a text"],
    [{ goal: "Write a review of a film" }, "refine", "a text"],
    [{ goal: "Compare tea with coffee" }, "orchestrator", "several parts"],
    [{ goal: "What do the docs say on caps?" }, "supervisor", "research"],
    [{ goal: "What is the postal code of Berlin?" }, "agent", "one agent"],
  ])("sends %j to %s, with no call of its own, and says why", async (input, choice, why) => {
    const awf = runtime();
    const { usage, status, route } = await awf.run(auto(), input);
    expect(status).toBe("done");
    expect(route[0]).toEqual({ from: "pick", to: choice, why: expect.stringContaining(why) });
    expect(usage.calls).toBe((await awf.run(choice, input)).usage.calls);
  });
});

it("the offline hive reports words of the goal, and not the headings of its own prompts", async () => {
  const { output } = await runtime().run("hive", { goal: "Judge the plan today." });
  expect(output).toMatch(/^## Findings\n\n1\. \*\*low\*\*: Judge the plan today\./);
  expect(output).not.toMatch(/last report|objections/);
});
