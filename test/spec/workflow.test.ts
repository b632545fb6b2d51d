import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { check, defineWorkflow } from "../../src/index.js";
import { toSpec } from "../../src/spec/check/check.js";
import { escapeTemplate, render, renderJson, templateOf } from "../../src/spec/data/template.js";
import { evaluateGuard } from "../../src/spec/guards.js";
import { hopOf, maxSteps, transitions } from "../../src/spec/transition.js";
import { isTerminal } from "../../src/spec/traverse.js";

const refine = {
  name: "refine",
  input: { goal: "string" },
  state: { draft: "string", approved: "boolean" },
  output: "draft",
  budgets: { revisions: 2 },
  start: "write",
  nodes: {
    write: { agent: "writer", prompt: "{{goal}}", writes: ["draft"], next: "review" },
    review: {
      agent: "critic",
      prompt: "{{draft}}",
      writes: ["approved"],
      next: [
        { when: { field: "approved", is: true }, to: "done" },
        { spend: "revisions", to: "write" },
        { to: "exhausted" },
      ],
    },
  },
} as const;

const withReview = (change) => ({
  ...refine,
  nodes: { ...refine.nodes, review: { ...refine.nodes.review, ...change } },
});

describe("templates", () => {
  it("substitutes once, so braces and dollars in a value stay text", () => {
    expect(render("{{a}} {{b}}", { a: "{{b}} $& $1", b: "x" })).toBe("{{b}} $& $1 x");
  });

  it("render any text that was made literal as it was", () => {
    const text = fc.string({ unit: fc.constantFrom("{", "}", "{{", "}}", '"', "a", " ", '{{"{{"}}') });
    const same = fc.property(text, (given) => {
      expect(
        [escapeTemplate(given), templateOf(given, () => undefined)].map((template) =>
          render(template, { a: "!" }),
        ),
      ).toEqual([given, given]);
    });
    fc.assert(same, { seed: 1, numRuns: 2000 });
  });

  it("follows dotted paths, and renders unset and inherited names as nothing", () => {
    expect(render("{{a.b.0}}|{{c}}|{{a.constructor}}", { a: { b: [7] } })).toBe("7||");
  });

  it("keeps the type of an argument that is exactly one field", () => {
    expect(renderJson({ n: "{{n}}", text: "n={{n}}", deep: ["{{list}}"] }, { n: 3, list: [1] })).toEqual({
      n: 3,
      text: "n=3",
      deep: [[1]],
    });
  });
});

describe("guards", () => {
  const scope = { n: 3, word: "a", twin: "a", list: [1, 2], blank: " ", deep: { ok: false } };
  it.each([
    [{ field: "n", is: 3 }, true],
    [{ field: "n", is: "3" }, false],
    [{ field: "deep.ok", is: false }, true],
    [{ field: "unset", is: false }, false],
    [{ field: "unset", is: null }, true],
    [{ field: "word", in: ["a", "b"] }, true],
    [{ field: "n", gt: 2, lt: 3 }, false],
    [{ field: "unset", lt: 1 }, false],
    [{ field: "blank", empty: true }, true],
    [{ field: "deep.ok", empty: true }, false],
    [{ field: "list", length: 2 }, true],
    [{ field: "list", length: { gt: 2 } }, false],
    [{ same: ["word", "twin"] }, true],
    [{ left: "some" }, true],
    [{ left: "none" }, false],
    [{ left: "some", gt: 1 }, false],
    [{ all: [{ left: "some" }, { not: { left: "none" } }] }, true],
    [{ any: [{ left: "none" }] }, false],
  ])("%j is %s", (guard, expected) => {
    expect(evaluateGuard(guard as never, scope, { some: 1, none: 0 })).toBe(expected);
  });
});

describe("transition", () => {
  const routes = toSpec(refine).nodes.review.next;
  const transition = (from, routes, scope, left) => {
    const [taken] = transitions(routes, scope, left);
    return { hop: hopOf(from, taken, scope), left: taken.left };
  };

  it("takes the first match, and spends only on the route taken", () => {
    expect(transition("review", routes, { approved: true }, { revisions: 2 })).toEqual({
      hop: { from: "review", to: "done", why: "approved is true" },
      left: { revisions: 2 },
    });
    expect(transition("review", routes, {}, { revisions: 2 }).left).toEqual({ revisions: 1 });
  });

  it("passes over a route whose budget is empty, and says so", () => {
    expect(transition("review", routes, {}, { revisions: 0 }).hop).toMatchObject({
      to: "exhausted",
      why: "the budget revisions is spent",
    });
  });

  it("ends within maxSteps for any spec that passes check, whatever its guards see", () => {
    const target = fc.constantFrom("a", "b", "c", "done");
    const route = fc.record(
      { to: target, spend: fc.constantFrom("x", "y"), when: fc.constant({ field: "flag", is: true }) },
      { requiredKeys: ["to"] },
    );
    const conditional = fc.array(
      route.filter((r) => "spend" in r || "when" in r),
      { maxLength: 3 },
    );
    const node = fc.tuple(conditional, target).map(([first, to]) => ({ next: [...first, { to }] }));
    const specs = fc
      .record({ a: node, b: node, c: node })
      .map((nodes) => ({
        name: "w",
        state: { flag: { type: "boolean", default: false } },
        output: "flag",
        budgets: { x: 2, y: 3 },
        start: "a",
        nodes,
      }))
      .filter((spec) => check(spec).length === 0);
    const ends = fc.property(specs, fc.infiniteStream(fc.boolean()), (data, flags) => {
      const spec = toSpec(data);
      let [at, left] = [spec.start, spec.budgets];
      for (let step = 0; step < maxSteps(spec) && !isTerminal(at); step++) {
        const next = transition(at, spec.nodes[at].next, { flag: flags.next().value }, left);
        [at, left] = [next.hop.to, next.left];
      }
      expect(at).toBe("done");
    });
    fc.assert(ends, { seed: 1, numRuns: 60 });
  });
});

describe("check", () => {
  it("passes a sound workflow", () => {
    expect(check(refine)).toEqual([]);
  });

  it.each([
    [
      "unbounded_cycle",
      { next: [{ when: { field: "approved", is: true }, to: "done" }, "write"] },
      /write → review → write/,
    ],
    ["unbounded_cycle", { onError: "review" }, /review → review/],
    ["no_last_route", { next: [{ spend: "revisions", to: "write" }] }, /last route/],
    ["unreachable_route", { next: ["done", "failed"] }, /always matches/],
    ["unknown_target", { next: "wrte" }, /no node "wrte". Did you mean "write"/],
    ["unknown_field", { prompt: "{{drat}}" }, /no field "drat"/],
    ["unknown_field", { writes: "goal" }, /input "goal" cannot change/],
    ["unknown_budget", { next: [{ spend: "tries", to: "write" }, "done"] }, /no budget "tries"/],
    ["unknown_key", { promt: "x" }, /promt/],
    ["bad_node", { tool: "calculator" }, /one thing/],
    ["bad_node", { args: {} }, /needs "tool"/],
    ["bad_shape", { when: { field: "draft" } }, /A guard is/],
  ])("reports %s for %j", (code, change, message) => {
    expect(check(withReview(change))).toEqual([
      { code, path: expect.any(Array), message: expect.stringMatching(message) },
    ]);
  });

  it("reports every problem at once, each with its path", () => {
    const problems = check({ ...withReview({ prompt: "{{x}}" }), output: "y", start: "review", budgets: {} });
    expect(problems.map(({ path }) => path.join("."))).toEqual([
      "output",
      "nodes.review.prompt",
      "nodes.review.next.1",
    ]);
  });

  it("refuses deep nesting and circular objects", () => {
    const guard = { not: {} };
    guard.not = guard;
    expect(check(withReview({ when: guard }))).toMatchObject([{ code: "too_large" }]);
  });

  it("accepts the shapes of a swarm, a hive and a delegation", () => {
    const base = { input: { goal: "string" }, output: "reply" };
    const peer = (name, other) => ({
      agent: name,
      prompt: "{{goal}} {{reply}}",
      writes: ["reply", "handoff"],
      set: { active: name },
      next: [
        { when: { field: "handoff", is: "finish" }, to: "done" },
        { spend: "handoffs", to: other },
        "exhausted",
      ],
    });
    const swarm = {
      state: { reply: "string", handoff: "string", active: "string" },
      budgets: { handoffs: 8 },
      nodes: {
        a: { next: [{ when: { field: "active", is: "critic" }, to: "critic" }, "coder"] },
        coder: peer("coder", "critic"),
        critic: peer("critic", "coder"),
      },
    };
    const hive = {
      state: {
        departments: { type: "array", default: [{ role: "cost" }] },
        waves: { type: "array" },
        objections: "string[]",
        reply: "string",
      },
      budgets: { moreWaves: 1 },
      nodes: {
        a: {
          map: "departments",
          each: { agent: { system: "You judge {{item.role}}" }, prompt: "{{goal}} {{objections}}" },
          appends: "waves",
          next: "b",
        },
        b: {
          agent: "critic",
          prompt: "{{waves}}",
          writes: ["objections", "reply"],
          next: [{ when: { field: "objections", empty: false }, spend: "moreWaves", to: "a" }, "done"],
        },
      },
    };
    const delegation = {
      state: { parts: "string[]", results: { type: "array" }, reply: "string" },
      nodes: {
        a: {
          tool: "split",
          args: { goal: "{{goal}}" },
          writes: "parts",
          next: [{ when: { field: "parts", length: { gt: 1 } }, to: "b" }, "c"],
        },
        b: {
          map: "parts",
          each: { agent: "worker", prompt: "{{item}}" },
          maxItems: 8,
          writes: "results",
          next: "c",
        },
        c: { agent: "worker", prompt: "{{goal}} {{results}}", writes: "reply", next: "done" },
      },
    };
    expect(
      [swarm, hive, delegation].flatMap((shape) => check({ name: "w", start: "a", ...base, ...shape })),
    ).toEqual([]);
  });
});

describe("defineWorkflow", () => {
  it("gives one spec for zod objects, zod fields and short types", () => {
    const twin = defineWorkflow({
      ...refine,
      input: z.object({ goal: z.string() }),
      state: { draft: z.string(), approved: z.boolean() },
    } as never);
    expect(twin.spec).toEqual(defineWorkflow(refine as never).spec);
  });

  it("gives a spec that survives JSON, with functions set apart as tools", () => {
    const { spec, tools } = defineWorkflow({
      name: "w",
      state: { n: z.number() },
      output: "n",
      start: "a",
      nodes: { a: { tool: () => 1, writes: "n", next: "done" } },
    });
    expect(toSpec(JSON.parse(JSON.stringify(spec)))).toEqual(spec);
    expect(tools.map(({ name }) => name)).toEqual([spec.nodes.a.tool]);
  });

  it.each([[z.date()], [z.coerce.string()], [z.string().transform(Number)]])(
    "refuses a schema that JSON Schema cannot hold",
    (goal) => {
      expect(() => defineWorkflow({ ...refine, input: { goal } } as never)).toThrow(
        /input.goal has no JSON Schema/,
      );
    },
  );
});
