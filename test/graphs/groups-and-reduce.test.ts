import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineWorkflow, mapReduce, mapResults, reduce } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { workspace } from "../support/command.js";
import { folder, runtime } from "../support/scratch.js";

const prompts = { mapPrompt: "map {item}", reducePrompt: "reduce {results}" };
const marksIn = (text) => [...new Set<string>(text.match(/<\d+>/g))].sort().join("");
const padded = (text) => `${text} ${"x".repeat(300)}`;
const SMALL = { contextTokens: 4000, maxOutputTokens: 200 };
const CITIES = `city,n\n${Array.from({ length: 40 }, (_, n) => `${["Oslo", "Oslo", "Rome", ""][n % 4]},${n}`).join("\n")}`;
const marks = (test) => marksIn(Array.from({ length: 40 }, (_, n) => (test(n) ? `<${n}>` : "")).join(""));

/** Maps a row to a mark with its number, and reduces to the marks that it was given. */
const marking = () =>
  scriptedModel(({ prompt }) =>
    prompt.startsWith("map") ? padded(`<${/n: (\d+)/.exec(prompt)?.[1]}>`) : marksIn(prompt),
  );

describe("map-reduce", () => {
  it("reduces each value of a column apart, in a tree, with counts from code", async () => {
    const awf = runtime({ cwd: folder({ "t.csv": CITIES }), model: marking(), ...SMALL });
    const workflow = mapReduce({ ...prompts, groupBy: "city" });
    const plan = await awf.plan(workflow, { items: "t.csv" });
    const { output, route, usage } = await awf.run(workflow, { items: "t.csv" });
    expect(output).toEqual([
      { group: "Oslo", count: 20, summary: marks((n) => n % 4 < 2), error: null },
      { group: "", count: 10, summary: marks((n) => n % 4 === 3), error: null },
      { group: "Rome", count: 10, summary: marks((n) => n % 4 === 2), error: null },
    ]);
    expect(route.map(({ to }) => to)).toContain("combine");
    expect(usage.calls).toBeLessThanOrEqual(plan.calls);
    expect(plan.nodes.find(({ node }) => node === "reduce")?.calls).toBe(3);
  });

  it("groups by a field that it extracts, and writes its items as a table", async () => {
    const model = scriptedModel(({ prompt }) =>
      prompt.startsWith("map")
        ? { json: { parity: /[02468]$/.test(prompt) ? "even" : "odd" } }
        : prompt.split("\n", 2).join(" "),
    );
    const cwd = folder({ "t.csv": "n\n1\n2\n3" });
    const workflow = mapReduce({ ...prompts, schema: "parity: even|odd", groupBy: "parity" });
    const { output } = await runtime({ cwd, model }).run(workflow, { items: "t.csv" }, { out: "out.jsonl" });
    expect(output).toMatchObject([
      { group: "odd", count: 2, summary: expect.stringMatching(/: odd They come from 2 items/) },
      { group: "even", count: 1 },
    ]);
    expect(readFileSync(join(cwd, "out.jsonl"), "utf8")).toContain(
      '{"n":"2","parity":"even","error":null}\n',
    );
  });

  it("says under a cap which groups rest on only some of their items", async () => {
    const awf = runtime({ cwd: folder({ "t.csv": "city,n\nOslo,1\nOslo,2\nOslo,3" }), model: marking() });
    const { status, output } = await awf.run(
      mapReduce({ ...prompts, groupBy: "city" }),
      { items: "t.csv" },
      { caps: { maxCalls: 3 } },
    );
    expect([status, output]).toEqual([
      "exhausted",
      [{ group: "Oslo", count: 3, summary: "<1><2>", error: "This rests on only 2 of its 3 items." }],
    ]);
  });

  it("counts a long item in one group, although its parts differ", async () => {
    const model = scriptedModel(({ prompt }) =>
      prompt.startsWith("map") ? { json: { kind: prompt.includes("tea") ? "a" : "b" } } : "So.",
    );
    const items = [`tea ${"word ".repeat(1500)}`, "milk"];
    const { output } = await runtime({ model, ...SMALL }).run(
      mapReduce({ ...prompts, schema: "kind: a|b", groupBy: "kind" }),
      { items },
    );
    expect(output).toMatchObject([{ group: "b", count: 2 }]);
  });

  it("writes a table with no groups too, and makes the same requests as without one", async () => {
    const [cwd, model] = [folder({ "t.csv": "city,n\nOslo,1" }), marking()];
    const awf = runtime({ cwd, model });
    await awf.run(mapReduce(prompts), { items: "t.csv" });
    const { usage } = await awf.run(
      mapReduce(prompts),
      { items: "t.csv" },
      { out: "out.tsv", reuse: "last" },
    );
    expect(usage.calls).toBe(0);
    expect(readFileSync(join(cwd, "out.tsv"), "utf8")).toMatch(
      /^\ufeffcity\tn\tresult\terror\r\nOslo\t1\t<1> x+\t\r\n$/,
    );
  });

  it("refuses a column that is not there, and a list as the group", async () => {
    const awf = runtime({ cwd: folder({ "t.csv": CITIES }) });
    await expect(awf.run(mapReduce({ groupBy: "town" }), { items: "t.csv" })).rejects.toThrow(
      'no column "town"',
    );
    expect(() => mapReduce({ schema: "tags: string[]", groupBy: "tags" })).toThrow("only one group");
  });
});

describe("a user's own workflow", () => {
  const own = (reducing) =>
    defineWorkflow({
      name: "own",
      input: { items: z.array(z.object({ city: z.string(), n: z.int(), isBig: z.boolean().optional() })) },
      state: { results: mapResults(), answer: z.string() },
      output: "answer",
      start: "each",
      nodes: {
        each: {
          map: "items",
          each: { agent: { system: "" }, prompt: "map n: {{item.n}}" },
          save: true,
          writes: "results",
          next: "join",
        },
        join: { ...reducing, args: { results: "{{results}}" }, writes: "answer", next: "done" },
      },
    });
  const byValue = own({ call: reduce({ reducePrompt: prompts.reducePrompt }) });

  it.each([
    ["a value", byValue],
    ["a name", own({ call: "reduce", options: { reducePrompt: prompts.reducePrompt } })],
  ])("takes typed rows from a file, and calls the tree reduce as %s", async (_, workflow) => {
    const awf = runtime({ cwd: folder({ "t.csv": CITIES }), model: marking(), ...SMALL });
    const input = { items: "t.csv" } as never;
    const plan = await awf.plan(workflow, input);
    const { output, usage } = await awf.run(workflow, input);
    expect(output).toBe(marks(() => true));
    expect(usage.calls).toBeGreaterThan(42);
    expect(usage.calls).toBeLessThanOrEqual(plan.calls);
  });

  it("reduces plain texts of any length", async () => {
    const awf = runtime({ model: marking(), ...SMALL });
    const input = { results: ["<1>", `<2> ${"word ".repeat(3000)} <3>`] };
    const workflow = reduce({ reducePrompt: prompts.reducePrompt });
    expect((await awf.run(workflow, input)).output).toBe("<1><2><3>");
  });

  it("gets each cell as its field's type, and writes its own table", async () => {
    const cwd = folder({ "t.csv": "City,N,Is big,note\n007,2,yes,x\nRome,3,," });
    const awf = runtime({ cwd, model: marking() });
    const { run } = await awf.run(byValue, { items: "t.csv" } as never, { out: "out.csv" });
    expect((await awf.state(run, "each")).fields.items).toEqual([
      { city: "007", n: 2, isBig: true, note: "x" },
      { city: "Rome", n: 3 },
    ]);
    expect(readFileSync(join(cwd, "out.csv"), "utf8")).toMatch(
      /City,N,Is big,note,result,error\r\n007,2,yes,x,<2> /,
    );
  });

  it.each([
    ["city,n\nOslo,1\nRome,many", /t.csv, row 3: n: .*number.* It has "many"/],
    ["city,n\nOslo,1700000000000000123", /row 2: n: .* It has "1700000000000000123"/],
    ["city\nOslo", /t.csv has no column "n"/],
  ])("names the cell of %j that does not fit", async (csv, message) => {
    await expect(
      runtime({ cwd: folder({ "t.csv": csv }) }).run(byValue, { items: "t.csv" } as never),
    ).rejects.toThrow(message);
  });

  it("takes the table through its flag, and JSON with all of its digits", async () => {
    const yaml = `name: echo
input: { items: { type: array, items: { type: object, properties: { n: { type: number } } } } }
output: items
start: end
nodes: { end: { next: done } }`;
    const { awf } = workspace({ "echo.yaml": yaml, "t.csv": "n\n1.5" });
    const output = async (items) =>
      (await awf(["run", "-w", "echo.yaml", "--items", items, "--json"])).json().output;
    expect(await output("t.csv")).toEqual([{ n: 1.5 }]);
    expect(await output('[{"id":1700000000000000123}]')).toEqual([{ id: "1700000000000000123" }]);
  });
});
