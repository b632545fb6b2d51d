import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { runtime } from "../support/scratch.js";

const RUNS = Number(process.env.PROPERTY_RUNS ?? 90);
const SEED = Number(process.env.PROPERTY_SEED ?? 1);

type Pick = <T>(...choices: T[]) => T;
const picker =
  (gen): Pick =>
  (...choices) =>
    choices[gen(fc.nat, { max: 59 }) % choices.length];

const agent = (prompt, more = {}) => ({ agent: { system: "Work." }, prompt, ...more });
const LIMITS = { maxBytes: { text: 500 }, maxResultBytes: 2000 };
const lookUp = defineTool({
  name: "look_up",
  description: "",
  input: z.object({}),
  effect: "none",
  run: () => "x".repeat(9000),
});

/** Valid by construction: a route that spends nothing leads forwards. A plain one has no guards. */
function randomWorkflow(pick: Pick, depth: number, isPlain: boolean) {
  const names = ["a", "b", "c", "d"].slice(0, pick(1, 2, 3, isPlain ? 3 : 4));
  const child = () => ({ call: randomWorkflow(pick, depth - 1, isPlain) });
  const leaves = [
    () => agent("{{goal}} {{text}} {{log}}"),
    () => agent("{{text}}", { tools: [lookUp], maxTurns: pick(1, 2, 3), ...pick({}, LIMITS) }),
    ...(depth > 0 ? [child] : []),
  ];
  const leaf = () => pick(...leaves)();
  const kinds = [
    () => ({ ...leaf(), writes: "text" }),
    () => ({ ...leaf(), appends: "log" }),
    () => agent("{{text}}", { writes: ["choice", "list"], tools: pick([], [lookUp]), maxTurns: 2 }),
    () => ({ map: "words", each: leaf(), writes: "results" }),
    () => ({ parallel: { one: { ...leaf(), writes: "text" }, two: leaf() } }),
    () => ({ set: { text: "{{text}} and again {{text}}" } }),
    ...(isPlain
      ? []
      : [
          () => ({
            map: pick("list", "log"),
            each: agent("{{item}}"),
            maxItems: pick(2, 5),
            writes: "results",
          }),
          () => ({ tool: lookUp, args: {}, writes: pick("text", "choice") }),
          () => ({ ask: "{{text}}?", writes: "text" }),
          () => ({
            set: pick<object>({ log: null }, { text: "{{log}} {{list}}" }, { choice: "{{text}}" }),
            add: { list: "{{text}}" },
          }),
          () => ({
            parallel: { one: agent("", { returns: z.number() }), two: { ...leaf(), writes: "text" } },
            set: { choice: "{{text}}" },
          }),
        ]),
  ];
  const guard = () =>
    pick<object>(
      { field: "choice", is: pick("again", "on") },
      { not: { field: "choice", is: "on" } },
      { field: "log", length: { lt: 2 } },
      { field: "text", empty: pick(true, false) },
      { field: "log.length", is: 0 },
      { field: "text", is: "start" },
      { any: [{ left: "x", gt: 1 }, { same: ["text", "goal"] }] },
    );

  const nodes = names.map((name, index) => {
    const later = [...names.slice(index + 1), "done", "exhausted", "failed"];
    const spending = () => ({
      to: pick(...names),
      spend: pick("x", "y"),
      ...(!isPlain && pick(true, false) && { when: guard() }),
    });
    const route = () =>
      isPlain || pick(true, false)
        ? spending()
        : { to: pick(...later), when: guard(), set: pick({}, { text: "start" }) };
    const routes = (last) => [...Array.from({ length: pick(0, 1, 2) }, route), last];
    const node: any = { ...pick(...kinds)(), next: routes(later[0]) };
    if ((!isPlain || node.agent) && pick(true, false)) {
      node.onError = routes(pick(...later));
      if (isPlain) Object.assign(node, { prompt: "You may fail", maxBytes: {} });
    }
    if (!isPlain && pick(true, false, false)) node.when = guard();
    return [name, node];
  });

  return defineWorkflow({
    name: `level${depth}`,
    input: { goal: "string", words: "string[]" },
    state: {
      text: z.string().default("start"),
      log: "string[]",
      choice: z.enum(["again", "on"]),
      list: z.array(z.string()).max(3),
      results: z.array(z.any()),
    },
    output: ["text", "goal"],
    budgets: { x: pick(0, 1, 2), y: pick(0, 1) },
    start: "a",
    nodes: Object.fromEntries(nodes),
  });
}

const input = { goal: "Finish now.", words: ["p", "q"] };
const wantsJson = ({ messages }) => messages[0].content.includes("schema");
const toolCall = { toolCalls: [{ name: "look_up", args: {} }] };

/** Every step of the log is a declared route, and starts where the one before it in its workflow ended. */
function expectDeclared(spec, route) {
  const positions = new Map();
  for (const { within = "", from, to, error } of route) {
    const own = within
      .split("/")
      .filter(Boolean)
      .reduce((outer, name) => {
        const work = outer.nodes?.[name] ?? outer.parallel[name];
        return work.call ?? work;
      }, spec);
    expect(own.nodes[from][error ? "onError" : "next"].map((declared) => declared.to)).toContain(to);
    // A child that failed starts again at its next call.
    expect(within ? [own.start, positions.get(within)] : [positions.get("") ?? own.start]).toContain(from);
    positions.set(within, to);
  }
}

describe("a random workflow", () => {
  it("ends, takes declared edges only and stays within its plan, whatever the model replies", {
    timeout: RUNS * 1000,
  }, async () => {
    let pick: Pick;
    const model = scriptedModel((request) => {
      if (request.tools.length > 0 && pick(true, true, false)) return toolCall;
      const looping = { json: { choice: "again", list: ["r", "s", "t"] } };
      const bad = pick<any>(
        "",
        "done",
        new Error("down"),
        `{"list":${"[".repeat(7000)}${"]".repeat(7000)}}`,
        toolCall,
        {
          json: { choice: "elsewhere", list: ["1", "2", "3", "4"] },
        },
      );
      return pick(
        bad,
        ...(wantsJson(request)
          ? [looping, looping, { json: { choice: "on", list: [] } }]
          : ["short", '"'.repeat(3000)]),
      );
    });
    const awf = runtime({ model, contextTokens: 10_000_000, prices: { scripted: { input: 1, output: 3 } } });
    const seen = { statuses: new Set(), nested: 0, calls: 0 };

    const property = fc.asyncProperty(fc.noShrink(fc.gen()), async (gen) => {
      pick = picker(gen);
      const workflow = randomWorkflow(pick, 2, false);
      const plan = await awf.plan(workflow, input as never);
      let result = await awf.run(workflow, input as never);
      while (result.waiting.length > 0) result = await awf.answer(result.waiting[0].id, "again");
      const { status, code, usage, route } = result;
      const requests = model.requests.splice(0);
      // The plan counts a token for every byte, and so does this.
      const bytes = requests
        .flatMap(({ messages }) => messages)
        .reduce((sum, { content }) => sum + content.length, 0);
      expect(["done", "partial", "exhausted", "failed"]).toContain(status);
      expect(code).not.toBe("internal");
      expectDeclared(workflow.spec, route);
      expect(usage.attempts).toBe(requests.length);
      expect(usage.calls).toBeLessThanOrEqual(plan.calls);
      if (usage.attempts === usage.calls) expect(bytes + usage.outputTokens).toBeLessThanOrEqual(plan.tokens);
      expect(usage.usd).toBeLessThanOrEqual(plan.usd);
      seen.statuses.add(status);
      seen.nested += Number(route.some(({ within }) => within));
      seen.calls += usage.calls;
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS, unbiased: true });
    expect(seen.statuses.size).toBe(4);
    expect(seen.nested).toBeGreaterThan(RUNS / 20);
    expect(seen.calls).toBeGreaterThan(2 * RUNS);
  });

  it("with no guards can reach its plan exactly", { timeout: RUNS * 1000 }, async () => {
    // The model takes every turn and every repair. What is left to choose is which steps fail.
    let [script, decisions] = [[] as boolean[], 0];
    const model = scriptedModel((request) => {
      if (request.tools.length > 0) return toolCall;
      const isRepair = request.prompt.startsWith("That reply");
      if (wantsJson(request) && !isRepair) return "prose";
      if (request.messages[1].content === "You may fail" && script[decisions++]) return "";
      return isRepair ? { json: { choice: "on", list: [] } } : "text";
    });
    const awf = runtime({ model });

    const property = fc.asyncProperty(fc.noShrink(fc.gen()), async (gen) => {
      const workflow = randomWorkflow(picker(gen), 1, true);
      const { calls } = await awf.plan(workflow, input as never);
      fc.pre(calls <= 14);
      let most = 0;
      for (const scripts = [[] as boolean[]]; scripts.length > 0 && most < calls; ) {
        [script, decisions] = [scripts.shift(), 0];
        most = Math.max(most, (await awf.run(workflow, input as never)).usage.calls);
        for (let index = script.length; index < decisions; index++) {
          scripts.push([...script, ...Array(index - script.length).fill(false), true]);
        }
      }
      expect(most).toBe(calls);
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS / 3, unbiased: true });
  });
});
