import { describe, expect, it } from "vitest";
import { z } from "zod";
import { BUILT_IN } from "../../src/graphs/all.js";
import { defineWorkflow, mapResults } from "../../src/index.js";
import { mistakeWarnings } from "../../src/spec/check/warnings.js";
import { scriptedModel } from "../../src/testing.js";
import { folder, runtime } from "../support/scratch.js";

const writer = { agent: { system: "" }, prompt: "{{item}}" };
const mapped = (results: unknown, node: object = {}, list: unknown = "string[]") =>
  defineWorkflow({
    name: "w",
    input: { goal: z.string().default("g"), list },
    state: { results },
    output: "results",
    start: "go",
    nodes: { go: { map: "list", each: writer, writes: "results", next: "done", ...node } },
  } as any) as any;
const listOf = (shape: object) => z.array(z.object(shape));
const warningsOf = ({ spec }) => mistakeWarnings(spec).map(({ message }) => message);

describe("the list that a map writes", () => {
  it("holds successes and failures if mapResults declares it", async () => {
    const each = { code: ({ item }) => (item === "b" ? Promise.reject(new Error("no")) : 1) };
    const workflow = mapped(mapResults(z.number(), z.string()), { each });
    expect(warningsOf(workflow)).toEqual([]);
    expect((await runtime().run(workflow, { list: ["a", "b"] })).output).toEqual([
      { item: "a", ok: true, value: 1, error: null },
      { item: "b", ok: false, value: null, error: "The code of go failed: no" },
    ]);
  });

  it.each([
    [listOf({ error: z.string().optional() }), '"error" is null on success, so it must be nullable'],
    [listOf({ title: z.string() }), 'it requires "title"'],
    [z.array(z.strictObject({ ok: z.boolean() })), 'it does not allow "item"'],
    [
      listOf({ value: z.number().nullable() }),
      '"value" has the type string, and is declared as number or null',
    ],
    [mapResults(z.string(), z.number()), '"item" has the type string, and is declared as number'],
  ])("is refused if no run could get past it", (results, why) => {
    expect(() => mapped(results)).toThrow(why);
    // With a way round, the workflow may have worked so far.
    expect(warningsOf(mapped(results, { onError: "done" }))).toEqual([expect.stringContaining(why)]);
  });

  it("gets a warning if only a failure does not fit", () => {
    expect(warningsOf(mapped(listOf({ value: z.string() })))).toEqual([
      expect.stringContaining('"value" is null on failure'),
    ]);
  });
});

describe("a template", () => {
  const prompted = (prompt: string, list?: unknown) =>
    warningsOf(mapped(mapResults(), { each: { ...writer, prompt } }, list));

  it("gets a warning for a path that no item has", () => {
    expect(prompted("{{item.title}}")).toEqual([
      "{{item.title}} is always empty: item has the type string. Use {{item}}.",
    ]);
    expect(prompted("{{item.titel}} {{item.title}} {{item.other}}", listOf({ title: z.string() }))).toEqual([
      '{{item.titel}} is always empty: item has no "titel". Did you mean "title"?',
    ]);
    expect(prompted("{{item.text}} {{item.body}}", { type: "array", format: "items" })).toEqual([
      expect.stringContaining('item has no "body"'),
    ]);
    expect(prompted("{{item.any.thing}}", { type: "array" })).toEqual([]);
  });

  it.each([
    "{{ goal | upper }}",
    "{{goal[0]}}",
    "{{ .goal }}",
    "{{goal}",
    "{{item.first-name}}",
    "{{ goal or 'x' }}",
  ])("gets a warning for %s", (text) =>
    expect(prompted(`Say ${text}\n`)).toEqual([expect.stringContaining(`${text} is not filled in.`)]),
  );

  it.each([
    "{{ goal }}",
    "{{{goal}}}",
    '{{"{{"}} goal | upper }}',
    "{{ user | upper }}",
    '{"a":{"goal":{{goal}}}}',
  ])("gets none for %s", (text) => expect(prompted(text)).toEqual([]));

  it("is reported in an agent's file too, whose instructions are sent as they are", async () => {
    const system = "Help with {{ goal | upper }} and {{ other | upper }}: {{goal}}";
    const model = scriptedModel(["ok"]);
    const awf = runtime({
      home: folder({ "agents/helper.md": `---\ndescription: Helps.\n---\n${system}` }),
      model,
    });
    const workflow = mapped(mapResults(), { each: { agent: "helper", prompt: "{{item}}" } });
    expect((await awf.check(workflow)).warnings).toMatchObject([{ code: "unfilled_placeholder" }]);
    await awf.run(workflow, { list: ["a"] });
    expect(model.requests[0].messages[0].content).toBe(system.replace("{{goal}}", "g"));
  });

  it("is reported with its line by check, and by a run before its first request", async () => {
    const yaml = [
      "name: w",
      "input: { goal: string }",
      "state: { out: string }",
      "output: out",
      "start: go",
      "nodes:",
      "  go:",
      "    agent: writer",
      '    prompt: "{{ goal | upper }}"',
      "    writes: out",
      "    next: done",
    ];
    const awf = runtime({ cwd: folder({ "w.yaml": yaml.join("\n") }), model: scriptedModel(["ok"]) });
    expect(await awf.check("w.yaml")).toMatchObject({
      problems: [],
      warnings: [{ code: "unfilled_placeholder", line: 9 }],
    });
    const events: string[] = [];
    const result = await awf.run("w.yaml", { goal: "g" }, { onEvent: ({ type }) => events.push(type) });
    expect(result).toMatchObject({
      status: "done",
      warnings: [expect.stringContaining("nodes.go.prompt: {{ goal | upper }}")],
    });
    expect(events.slice(0, 2)).toEqual(["start", "warning"]);
  });
});

it.each(Object.keys(BUILT_IN))("finds no mistake in %s", async (name) => {
  expect((await runtime().check(name)).warnings).toBeUndefined();
});
