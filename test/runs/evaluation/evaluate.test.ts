import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { verdictParagraphs } from "../../../src/api/evaluation-text.js";
import { agent, defineWorkflow } from "../../../src/index.js";
import { acting, logging } from "../../support/acting.js";
import { withProvider } from "../../support/batches.js";
import { endpoint } from "../../support/endpoint.js";
import { folder, HANDBOOK, runtime } from "../../support/scratch.js";

const casesOf = (count) => Array.from({ length: count }, (_, n) => ({ n, parity: n % 2 ? "odd" : "even" }));
const GOALS = ["Careful: {{n}}", "Quick: {{n}}"];

/** A careful prompt is always right. Any other says "even", unless the model is gpt-4o. */
function parityOf(prompt: string, model = "") {
  const isOdd = Number(/(\d+)\s*$/.exec(prompt)?.[1]) % 2 === 1;
  return isOdd && (prompt.includes("Careful") || model === "gpt-4o") ? " Odd" : "Even";
}

async function setUp(respond: any = ({ prompt, body }) => parityOf(prompt, body.model), options = {}) {
  const server = await endpoint(respond);
  return { server, awf: runtime({ baseUrl: server.baseUrl, model: "gpt-4o-mini", ...options }) };
}

const scoresOf = ({ variants }) => Object.fromEntries(variants.map(({ name, score }) => [name, score]));

describe("an evaluation", () => {
  it("gives each variant's score and cost, their paired difference, and the cases that changed", async () => {
    const { awf, server } = await setUp();
    const result = await awf.evaluate(casesOf(40), { goal: GOALS, expect: "parity" });
    expect(result).toMatchObject({
      status: "done",
      total: 40,
      scorer: "exact",
      cheapest: "goal 1",
      usage: { calls: 80 },
    });
    expect(scoresOf(result)).toEqual({ "goal 1": 1, "goal 2": 0.5 });
    const [comparison] = result.comparisons;
    expect(comparison).toMatchObject({
      a: "goal 1",
      b: "goal 2",
      difference: 0.5,
      better: "goal 1",
      cases: 40,
    });
    expect(comparison.changed.slice(0, 2)).toEqual(["item 2", "item 4"]);
    expect(40 * (result.variants[0].usd! + result.variants[1].usd!)).toBeCloseTo(result.usage.usd!, 10);
    expect(JSON.stringify(server.requests.map(({ body }) => body))).not.toMatch(/odd|parity/);
    expect((await awf.show(result.run)).output).toMatchObject({ variants: result.variants });
    expect((await awf.replay(result.run)).divergences).toEqual([]);
  });

  it("names the cheaper variant where the cases cannot tell two apart", async () => {
    const { awf } = await setUp();
    const options = { goal: GOALS[1], model: ["gpt-4o", "gpt-4o-mini"], expect: "parity" };
    const [few, many] = [await awf.evaluate(casesOf(4), options), await awf.evaluate(casesOf(30), options)];
    expect([few.comparisons[0].better, few.cheapest]).toEqual([null, "gpt-4o-mini"]);
    expect([many.comparisons[0].better, many.cheapest]).toEqual(["gpt-4o", "gpt-4o"]);
  });

  it("words a difference from the side of the variant that is ahead", async () => {
    const { awf } = await setUp();
    const textOf = async (goal, count) =>
      verdictParagraphs(await awf.evaluate(casesOf(count), { goal, expect: "parity" })).join("\n");
    expect(await textOf(GOALS.toReversed(), 4)).toMatch(
      /no clear winner .* The lead of goal 2 is 50\.0 points \(95% interval: -\d+\.\d to \+\d+\.\d\)/,
    );
    expect(await textOf(GOALS.toReversed(), 40)).toMatch(
      /goal 2 is better than goal 1 by 50\.0 points \(3\d/,
    );
    expect(await textOf(["Quick: {{n}}", "Fast: {{n}}"], 4)).toContain("The difference is 0.0 points");
  });

  it("stops every variant at the same cases under a cap, and goes on under a higher one", async () => {
    const { awf, server } = await setUp();
    const stopped = await awf.evaluate(casesOf(40), {
      goal: GOALS,
      expect: "parity",
      caps: { maxCalls: 31 },
      failUnder: 0,
    });
    expect(stopped).toMatchObject({
      status: "exhausted",
      code: "cap",
      total: 40,
      passed: false,
      variants: [{ cases: 15 }, { cases: 15 }],
    });
    expect(Math.max(...stopped.cases.map(({ input }) => input.n as number))).toBeGreaterThan(20);
    const resumed = await awf.resume(stopped.run, { caps: { maxCalls: 80 } });
    expect(resumed).toMatchObject({ status: "done", output: { passed: true, cases: { length: 40 } } });
    expect(server.requests).toHaveLength(80);
  });

  it("pays only for a variant that has changed, and nothing for a new scorer", async () => {
    const { awf } = await setUp();
    const evaluate = (options) => awf.evaluate(casesOf(10), { expect: "parity", reuse: "last", ...options });
    const first = await evaluate({ goal: GOALS, model: ["gpt-4o", "gpt-4o-mini"] });
    const edited = await evaluate({
      goal: [GOALS[0], "Careful now: {{n}}"],
      model: ["gpt-4o-mini", "gpt-4o"],
    });
    const rescored = await evaluate({
      goal: GOALS.toReversed(),
      model: "gpt-4o",
      scorer: (output) => output.length / 10,
    });
    expect([first, edited, rescored].map(({ usage }) => usage.calls)).toEqual([40, 20, 0]);
    const figures = ({ variants }) => variants.find(({ name }) => name === "goal 1, gpt-4o");
    expect(figures(edited)).toEqual(figures(first));
    expect(rescored.variants[0].score).toBeCloseTo(0.35);
  });

  it("reuses replies across a sample, a named default model and a judged baseline, but not a new temperature", async () => {
    const respond = ({ prompt }) =>
      prompt.includes("rubric") ? '{"reason":"Fine.","score":true}' : parityOf(prompt);
    const home = folder();
    const { awf, server } = await setUp(respond, { home });
    const callsOf = async (options, own = awf) =>
      (await own.evaluate(casesOf(10), { goal: GOALS[0], expect: "parity", reuse: "last", ...options })).usage
        .calls;
    expect([
      await callsOf({}),
      await callsOf({ goal: GOALS, sample: 3 }),
      await callsOf({ goal: GOALS }),
      await callsOf({ model: ["gpt-4o", "gpt-4o-mini"] }),
      await callsOf({ judge: "Right." }),
      await callsOf({ judge: "Right.", baseline: "last" }),
    ]).toEqual([10, 3, 7, 10, 10, 0]);
    const other = (options) => runtime({ home, baseUrl: server.baseUrl, model: "gpt-4o-mini", ...options });
    expect([
      await callsOf({}, other({})),
      await callsOf({}, other({ temperature: 0.3 })),
      await callsOf({}, other({ namespace: "bob" })),
    ]).toEqual([0, 10, 10]);
  });

  it("goes on after a cap when it is repeated on its thread", async () => {
    const { awf, server } = await setUp();
    const evaluate = (maxCalls) =>
      awf.evaluate(casesOf(10), {
        goal: GOALS[0],
        expect: "parity",
        thread: "t",
        baseline: "last",
        caps: { maxCalls },
      });
    const [first, second] = [await evaluate(4), await evaluate(40)];
    expect([first.status, second.status, second.run, server.requests.length]).toEqual([
      "exhausted",
      "done",
      first.run,
      10,
    ]);
  });

  it("never takes a sample for the whole, as a baseline or in a file", async () => {
    const cwd = folder();
    const { awf } = await setUp(undefined, { cwd });
    const evaluate = (options, cases = casesOf(10)) =>
      awf.evaluate(cases, { goal: GOALS[0], expect: "parity", out: "report.json", ...options });
    const { run } = await evaluate({});
    await evaluate({ sample: 2 });
    expect(JSON.parse(readFileSync(join(cwd, "report.json"), "utf8")).run).toBe(run);
    const widened = casesOf(10).map((one) => ({ ...one, notes: "" }));
    expect((await evaluate({ baseline: "last" }, widened)).variants[1]).toMatchObject({
      baseline: run,
      cases: 10,
    });
  });

  it("keeps variants apart whose requests are the same, and does not retry their bad replies", async () => {
    let count = 0;
    const { awf } = await setUp(({ prompt }) =>
      prompt.includes("The draft") ? "No JSON" : `Draft ${count++}`,
    );
    const options = {
      workflow: "refine",
      options: [{ maxRevisions: 0 }, { maxRevisions: 1 }],
      goal: "{{n}}",
      expect: "parity",
      reuse: "last",
    };
    const [first, second] = [
      await awf.evaluate(casesOf(6), options),
      await awf.evaluate(casesOf(6), options),
    ];
    expect(first).toMatchObject({
      status: "partial",
      variants: [{ name: "maxRevisions=0", score: 0, notDone: 6 }, { notDone: 6 }],
    });
    expect(first.cases[0].trials["maxRevisions=1"]).toMatchObject({
      ok: false,
      reason: expect.stringContaining("cannot be used"),
    });
    expect([second.usage.calls, second.cases]).toEqual([0, first.cases]);
  });

  it("counts a right answer as wrong if a part of its work has failed", async () => {
    const { awf } = await setUp(({ prompt }) =>
      prompt.includes("bad") ? { status: 400, content: "No." } : "even",
    );
    const result = await awf.evaluate([{ tasks: ["good", "bad"], parity: "even" }], {
      workflow: "parallel",
      expect: "parity",
      scorer: "contains",
    });
    expect(result.cases[0].trials.parallel).toMatchObject({
      ok: false,
      score: 0,
      output: expect.anything(),
    });
  });

  it("compares with a stored evaluation on the cases that both have", async () => {
    const { awf } = await setUp();
    const old = await awf.evaluate(casesOf(20), { goal: GOALS[1], expect: "parity" });
    const result = await awf.evaluate(casesOf(24).toReversed(), {
      goal: GOALS[0],
      expect: "parity",
      baseline: "last",
      failUnder: 0.9,
    });
    expect(result).toMatchObject({
      usage: { calls: 24 },
      passed: true,
      variants: [
        { name: "agent", cases: 24 },
        { name: "agent (baseline)", baseline: old.run, score: 0.5, cases: 20 },
      ],
      comparisons: [{ difference: 0.5, cases: 20, better: "agent" }],
    });
    await expect(
      awf.evaluate([{ n: 99, parity: "odd" }], { goal: GOALS[0], expect: "parity", baseline: old.run }),
    ).rejects.toThrow("none of the cases");
  });

  it("takes a sample, and runs in batches at the same scores and standard costs", async () => {
    const { awf, server } = await withProvider("openai", { respond: ({ prompt }) => parityOf(prompt) });
    const options = { goal: GOALS, expect: "parity" };
    const sample = await awf.evaluate(casesOf(30), { ...options, sample: 5 });
    expect(sample).toMatchObject({ total: 5, sample: { size: 5, total: 30, projected: { calls: 60 } } });
    const batched = await awf.evaluate(casesOf(30), { ...options, batch: true, reuse: "last" });
    const direct = await awf.evaluate(casesOf(30), options);
    expect(server.sizes()).toEqual([50]);
    expect(batched.variants).toEqual(direct.variants.map((variant) => ({ ...variant, seconds: null })));
  });

  it("stays within its plan", async () => {
    const { awf } = await setUp(undefined, { maxOutputTokens: 100 });
    const options = { goal: GOALS, expect: "parity" };
    const [plan, { usage }] = [
      await awf.planEvaluation(casesOf(10), options),
      await awf.evaluate(casesOf(10), options),
    ];
    expect(plan.calls).toBe(usage.calls);
    expect(plan.usd).toBeGreaterThan(usage.usd!);
  });
});

describe("the cases", () => {
  it("can name files, which only that case's agents get, and which the plan counts", async () => {
    const cwd = folder({
      "a.txt": `apple ${"x".repeat(50_000)}`,
      "b.txt": "birch",
      "cases.csv": "Goal,files,word\nWhich?,a.txt,apple\nWhich?,b.txt,birch\n",
    });
    const { awf } = await setUp(({ prompt }) => prompt.match(/apple|birch/g).join(), { cwd });
    expect(scoresOf(await awf.evaluate("cases.csv", { expect: "word" }))).toEqual({ agent: 1 });
    expect((await awf.planEvaluation("cases.csv", { expect: "word" })).tokens).toBeGreaterThan(50_000);
  });

  it("are the items of a workflow that takes a table, whose fields are scored one by one", async () => {
    const { awf, server } = await setUp(() => '{"topic":"bug","days":3}');
    const cases = [
      { text: "It broke.", topic: "bug", days: "3" },
      { text: "Add tea.", topic: "idea", days: "3" },
    ];
    const options = { workflow: "extract", options: { schema: "topic: bug|idea, days: integer" } };
    expect(await awf.evaluate(cases, { ...options, expect: ["topic", "days"] })).toMatchObject({
      scorer: "fields",
      variants: [{ score: 0.75 }],
    });
    expect(server.requests.map(({ prompt }) => prompt).join()).not.toContain("topic: ");
    expect(scoresOf(await awf.evaluate(cases, { ...options, expect: "topic" }))).toEqual({ extract: 0.5 });
  });

  it("stay text in a goal", async () => {
    const { awf } = await setUp(({ prompt }) => prompt);
    const cases = [{ "Order ID": "{{answer}}", answer: "Say {{answer}}" }];
    expect(
      scoresOf(
        await awf.evaluate(cases, { goal: ["Say {{orderId}}", "Say {{Order ID}}"], expect: "Answer" }),
      ),
    ).toEqual({
      "goal 1": 1,
      "goal 2": 1,
    });
  });

  it.each([
    [{ goal: "{{n}}", expect: "party" }, 'Did you mean "parity"?'],
    [{ expect: "parity" }, 'needs the input "goal"'],
    [{ goal: "Is it odd?", expect: "parity" }, "the same input for every case"],
    [{ goal: "{{n}} {{parity}}", expect: "parity" }, "would show it the expected answer"],
    [{ goal: "{{number}}", expect: "parity" }, "has no such column"],
    [{ goal: "{{n}}", expect: "parity", sample: 1, failUnder: 1 }, "A sample cannot show"],
    [{ goal: "{{n}}", judge: "Good.", field: "a" }, "sees the whole answer"],
    [{ goal: "{{n}}" }, "nothing to score against"],
    [{ goal: "{{n}}", expect: "parity", scorer: "number" }, "item 1: the expected answer is not one number"],
    [{ goal: "{{n}}", expect: "parity", scorer: "exat" }, 'Did you mean "exact"?'],
    [
      { goal: "{{n}}", expect: "parity", workflow: ["agent", "hiv"] },
      'The variant hiv: There is no workflow "hiv"',
    ],
    [{ goal: "{{n}}", expect: "parity", out: "report.txt" }, "must end in"],
    [{ goal: Array(5).fill("{{n}}"), model: Array(5).fill("m1"), expect: "parity" }, "can have 20 variants"],
  ])("are checked with %j before anything is spent", async (options, message) => {
    const { awf, server } = await setUp();
    await expect(awf.evaluate(casesOf(2), options)).rejects.toThrow(message);
    expect([server.requests, await awf.runs()]).toEqual([[], []]);
  });
});

describe("a variant", () => {
  const paying = ({ body }) =>
    body.messages.at(-1).role === "tool"
      ? body.messages.at(-1).content
      : { toolCalls: [{ name: "pay", args: { what: 1 } }] };
  const CASES = [{ goal: "Pay.", answer: "Paid." }];

  it("calls a tool with effects only if that is allowed, and otherwise its replacement", async () => {
    const [pay, log] = logging("pay");
    const { awf } = await setUp(paying);
    const evaluate = (options) =>
      awf.evaluate(CASES, {
        workflow: acting([{ ...pay, approval: options.allowTools ? undefined : "required" }]),
        expect: "answer",
        ...options,
      });
    await expect(evaluate({})).rejects.toMatchObject({
      code: "refused",
      message: expect.stringContaining("could call pay"),
    });
    await expect(evaluate({ replaceTools: { pey: "Paid." } })).rejects.toThrow('Did you mean "pay"?');
    expect(scoresOf(await evaluate({ replaceTools: { pay: "Paid." } }))).toEqual({ act: 1 });
    expect(
      (await evaluate({ replaceTools: { pay: ({ what }) => `Paid ${what}.` } })).cases[0].trials.act.output,
    ).toBe("Paid 1.");
    expect(log).toEqual([]);
    expect((await evaluate({ allowTools: "p*" })).effects).toEqual([{ tool: "pay", calls: 1 }]);
  });

  it("sees no memory, and leaves none", async () => {
    const awf = runtime({ cwd: folder(HANDBOOK), docs: ["docs"] });
    await awf.addMemory("A failed charge is retried nine times.", { importance: 5 });
    const cases = ["How often is a failed charge retried?", "How often is a charge retried?"].map((goal) => ({
      goal,
      answer: "three times",
    }));
    const result = await awf.evaluate(cases, {
      workflow: "supervisor",
      expect: "answer",
      scorer: "contains",
    });
    expect(result).toMatchObject({ status: "done", variants: [{ score: 1 }], effects: [] });
    expect(JSON.stringify(result)).not.toContain("nine");
    expect([await awf.memory(), await awf.history(result.thread)]).toMatchObject([[{ uses: 0 }], []]);
  });

  it("is never run with the code of another that has the same name", async () => {
    const saying = (word, name = "say") =>
      defineWorkflow({
        name,
        input: { goal: "string" },
        state: { out: "string" },
        output: "out",
        start: "go",
        nodes: { go: { code: () => word, writes: "out", next: "done" } },
      });
    const evaluate = (...workflow) => runtime().evaluate(CASES, { workflow, expect: "answer" });
    await expect(evaluate(saying("Paid."), saying("No."))).rejects.toThrow(
      "Give each of their workflows its own name",
    );
    expect(scoresOf(await evaluate(saying("Paid."), saying("No.", "deny")))).toEqual({ say: 1, deny: 0 });
  });

  it("takes the time of its longest path, and not the sum of its calls", async () => {
    const { awf } = await setUp(() => new Promise((resolve) => setTimeout(resolve, 50, "Paid.")));
    const result = await awf.evaluate([{ tasks: ["a", "b", "c"], answer: "x" }], {
      workflow: "parallel",
      expect: "answer",
    });
    const { calls } = await awf.calls(result.run, { kind: "model" });
    expect(result.variants[0].seconds! * 1000).toBeGreaterThan(45);
    expect(result.variants[0].seconds! * 1000).toBeLessThan(calls.reduce((sum, { ms }) => sum + ms!, 0) - 90);
  });
});

describe("the scores", () => {
  it("of a judge are called model-judged, count against the cap, and are left out where it fails", async () => {
    const verdict = (prompt) =>
      prompt.includes('"n":3')
        ? "Hm."
        : JSON.stringify({ reason: "Seen.", score: prompt.includes("judge:\nEven") });
    const { awf, server } = await setUp(({ prompt, body }) =>
      body.model === "gpt-4o" ? verdict(body.messages[1].content) : parityOf(prompt),
    );
    const options = {
      workflow: agent({ system: "Say." }),
      goal: GOALS[0],
      judge: "It says {{even}}.",
      judgeModel: "gpt-4o",
    };
    const result = await awf.evaluate(casesOf(4), options);
    expect(result).toMatchObject({
      scorer: "judge",
      judge: { model: "gpt-4o" },
      usage: { calls: 9 },
      variants: [{ score: 2 / 3, cases: 3, notDone: 0, calls: 1 }],
    });
    expect(result.judge!.usd! + 4 * result.variants[0].usd!).toBeCloseTo(result.usage.usd!, 10);
    expect(result.cases.map(({ trials }) => trials.agent.reason)).toEqual([
      "Seen.",
      "Seen.",
      "Seen.",
      expect.stringContaining("judge"),
    ]);
    expect(server.requests.some(({ prompt }) => prompt.includes("It says {{even}}."))).toBe(true);
    expect((await awf.evaluate(casesOf(3), { ...options, caps: { maxCalls: 5 } })).cases).toHaveLength(2);
  });

  it("of a function must be from 0 to 1", async () => {
    const { awf } = await setUp();
    const result = await awf.evaluate(casesOf(2), {
      goal: "{{n}}",
      scorer: (_output, _expected, { n }) => n * 7,
    });
    expect(result.cases.map(({ trials }) => trials.agent)).toMatchObject([
      { score: 0 },
      { score: null, reason: expect.stringContaining("and not 7") },
    ]);
  });

  it("are written as JSON, as a table of the variants, and as a table of the cases", async () => {
    const cwd = folder();
    const { awf } = await setUp(undefined, { cwd });
    const { run, variants } = await awf.evaluate(casesOf(2), {
      goal: GOALS,
      expect: "parity",
      out: "out/report.json",
      outCases: "cases.jsonl",
    });
    await awf.evaluate(casesOf(2), { goal: GOALS, expect: "parity", out: "report.csv" });
    const read = (file) => readFileSync(join(cwd, file), "utf8");
    expect(JSON.parse(read("out/report.json"))).toMatchObject({ run, status: "done", variants });
    expect(read("report.csv")).toMatch(
      /^\ufeffname,scorer,score,low,high,.*\r\ngoal 1,exact,1,.*\r\ngoal 2,exact,0.5,.*,-0.5,/,
    );
    expect(JSON.parse(read("cases.jsonl").split("\n")[1])).toMatchObject({
      n: 1,
      expected: "odd",
      changed: true,
      "goal 2: output": "Even",
      "goal 2: score": 0,
    });
  });
});
