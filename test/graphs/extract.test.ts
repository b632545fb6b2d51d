import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { strFromU8, unzipSync } from "fflate";
import readWorkbook from "read-excel-file/node";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineWorkflow, extract } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { column, pdf, xlsx } from "../files/make-documents.mjs";
import { workspace } from "../support/command.js";
import { overStdio, soon } from "../support/mcp.js";
import { folder, runtime } from "../support/scratch.js";

const TICKETS = 'id,2024,text\n007, a ,"Charged twice, help"\n008,b,It crashes\n009,c,It crashes\n';
const schema = "topic: billing|bug";
const byTopic = ({ prompt }) => ({ json: { topic: prompt.includes("Charged") ? "billing" : "bug" } });

function setUp(files = {}, reply: any = byTopic, options = {}) {
  const [cwd, model] = [folder({ "in.csv": TICKETS, ...files }), scriptedModel(reply)];
  const read = (name) => readFileSync(join(cwd, name), "utf8").replace("\ufeff", "").replaceAll("\r\n", "\n");
  return { cwd, model, read, awf: runtime({ cwd, model, ...options }) };
}

describe("extract", () => {
  it("adds typed fields to the input's columns, and pays once for rows that look the same", async () => {
    const { awf, model, read, cwd } = setUp();
    const result = await awf.run(
      extract({ schema, columns: ["text"] }),
      { items: "in.csv" },
      { out: "out.csv" },
    );
    expect(read("out.csv")).toBe(
      'id,2024,text,topic,error\n007," a ","Charged twice, help",billing,\n008,b,It crashes,bug,\n009,c,It crashes,bug,\n',
    );
    expect(result).toMatchObject({
      status: "done",
      table: { file: join(cwd, "out.csv"), rows: 3, failed: 0 },
    });
    expect(result.output?.[2]).toEqual({
      id: "009",
      2024: "c",
      text: "It crashes",
      topic: "bug",
      error: null,
    });
    expect(model.requests.map(({ prompt }) => prompt.split("\n").at(-1))).toEqual([
      "text: Charged twice, help",
      "text: It crashes",
    ]);
    expect((await awf.replay(result.run)).matches).toBe(true);
  });

  it("keeps a column that has a field's name, and marks a row that fails or has no text", async () => {
    const { awf, read } = setUp({ "t.csv": "topic,error,text\nx,e,Charged\ny,,bad\nz,,\n" }, (request) =>
      request.messages[1].content.includes("bad") ? "prose" : byTopic(request),
    );
    const result = await awf.run(
      extract({ schema, columns: ["text"] }),
      { items: "t.csv" },
      { out: "out.csv" },
    );
    expect(result.status).toBe("partial");
    expect(read("out.csv").split("\n")).toEqual([
      "topic,error,text,extracted_topic,extracted_error",
      "x,e,Charged,billing,",
      expect.stringMatching(/^y,,bad,,The reply of extractor cannot be used/),
      "z,,,,It has no text to read.",
      "",
    ]);
  });

  it("writes the whole table at a cap, and a resume pays only for the marked rows", async () => {
    const { awf, model, read } = setUp();
    const stopped = await awf.run(
      extract({ schema }),
      { items: "in.csv" },
      { out: "out.csv", caps: { maxCalls: 2 } },
    );
    expect(stopped).toMatchObject({ status: "exhausted", table: { rows: 3, failed: 1 } });
    expect(read("out.csv")).toContain("009,c,It crashes,,It did not run: the cap was reached.");
    expect(await awf.resume(stopped.run, { caps: { maxCalls: 3 } })).toMatchObject({
      status: "done",
      table: { failed: 0 },
    });
    expect(model.requests).toHaveLength(3);
  });

  it("writes the whole table when an account stops it, too", async () => {
    const { awf, read } = setUp();
    await awf.setAccount("small", { maxCalls: 1, per: "total" });
    const result = await awf.run(
      extract({ schema }),
      { items: "in.csv" },
      { out: "out.csv", account: "small" },
    );
    expect(result).toMatchObject({ code: "account", table: { rows: 3, failed: 2 } });
    expect(read("out.csv")).toMatch(/billing,\n008,.*not finished.*\n009,.*not finished/);
  });

  it("leaves an earlier table alone if the run fails", async () => {
    const { awf, read, cwd } = setUp({ "out.csv": "earlier" }, () => "prose");
    expect((await awf.run(extract({ schema }), { items: "in.csv" }, { out: "out.csv" })).status).toBe(
      "failed",
    );
    expect([read("out.csv"), readdirSync(cwd)]).toEqual(["earlier", ["in.csv", "out.csv"]]);
  });

  it.each([
    [{}, { out: "./in.csv" }, "never overwritten"],
    [{ columns: ["txet"] }, {}, 'no column "txet". Did you mean "text"?'],
    [{}, { sheet: "May" }, "not a workbook"],
    [{}, { encoding: "excel" }, "name of an encoding"],
  ])("refuses %j with %j before anything is spent", async (options, context, message) => {
    const { awf, model } = setUp();
    await expect(awf.run(extract({ schema, ...options }), { items: "in.csv" }, context)).rejects.toThrow(
      message,
    );
    expect(model.requests).toEqual([]);
  });

  it("gives many rows for a document, and a row for one that cannot be read", async () => {
    const files = {
      "d/a.pdf": pdf([column(["Tea 2, milk 3"])]),
      "d/b.md": "Nothing",
      "d/scan.pdf": pdf([""]),
    };
    const lines = [
      { name: "Tea", price: 2 },
      { name: "milk", price: 3 },
    ];
    const { awf } = setUp(files, ({ prompt }) => ({ json: { result: prompt.includes("Tea") ? lines : [] } }));
    const { output } = await awf.run(extract({ schema: "name, price: number", many: true }), { items: "d" });
    expect(output).toEqual([
      ...lines.map((line) => ({ file: "a.pdf", ...line, error: null })),
      { file: "b.md", name: null, price: null, error: null },
      {
        file: "scan.pdf",
        name: null,
        price: null,
        error: expect.stringMatching(/^Cannot read scan.pdf: it has no text/),
      },
    ]);
  });

  it("merges a long item's parts, and asks the model only where they disagree", async () => {
    const filler = "Nothing here matters. ".repeat(200);
    const files = {
      "d/agree.md": `By Ana. ${filler} Total 9.`,
      "d/differ.md": `By Ben. Total 4. ${filler} Total 7.`,
    };
    const { awf, model } = setUp(
      files,
      ({ prompt }) => {
        if (prompt.includes("as a whole")) return { json: { author: "Ben", total: 7 } };
        const [author = null, total] = [/By (\w+)/.exec(prompt)?.[1], /Total (\d)/.exec(prompt)?.[1]];
        return { json: { author, total: total ? Number(total) : null } };
      },
      { contextTokens: 4000, maxOutputTokens: 500 },
    );
    const workflow = extract({ schema: "author, total: number" });
    const { output, usage } = await awf.run(workflow, { items: "d" });
    expect(output).toEqual([
      { file: "agree.md", author: "Ana", total: 9, error: null },
      { file: "differ.md", author: "Ben", total: 7, error: null },
    ]);
    const settling = model.requests.filter(({ prompt }) => prompt.includes("as a whole"));
    expect(settling.map(({ prompt }) => prompt.split("differ.md\n")[1])).toEqual([
      expect.stringMatching(/"total":4.*"total":7/s),
    ]);
    expect(usage.calls).toBeLessThanOrEqual((await awf.plan(workflow, { items: "d" })).calls);
  });

  it("reads every sheet of a workbook, or the chosen one", async () => {
    const { awf } = setUp({
      "b.xlsx": xlsx({
        May: [["text"], ["Charged"]],
        June: [
          ["id", "text"],
          [1, "Slow"],
        ],
      }),
    });
    const rows = async (context) => (await awf.run(extract({ schema }), { items: "b.xlsx" }, context)).output;
    expect(await rows({})).toEqual([
      { sheet: "May", text: "Charged", id: null, topic: "billing", error: null },
      { sheet: "June", text: "Slow", id: "1", topic: "bug", error: null },
    ]);
    expect(await rows({ sheet: "june" })).toEqual([{ id: "1", text: "Slow", topic: "bug", error: null }]);
  });

  it("asks about each document, since the model sees its name", async () => {
    const { awf, model } = setUp({ "d/a.md": "Same", "d/b.md": "Same" });
    await awf.run(extract({ schema }), { items: "d" });
    expect(model.requests).toHaveLength(2);
  });

  it("refuses a few items whose keys would make a huge table", async () => {
    const wide = Object.fromEntries(Array.from({ length: 1200 }, (_, n) => [`k${n}`, 1]));
    const items = [wide, ...Array(1200).fill({ k0: 1 })];
    await expect(setUp().awf.run(extract({ schema }), { items })).rejects.toThrow("Give them the same keys");
  });

  it("lets a sample replace only the table of another sample", async () => {
    const { awf, read } = setUp();
    const run = (context) =>
      awf.run(extract({ schema }), { items: "in.csv" }, { out: "out.csv", ...context });
    await run({ sample: 1 });
    expect((await run({ sample: 2 })).table?.rows).toBe(2);
    await run({});
    expect((await run({ sample: 1 })).warnings).toEqual([expect.stringContaining("is not written")]);
    expect(read("out.csv").trim().split("\n")).toHaveLength(4);
  });

  it("reuses the last run on the same file, although another came between", async () => {
    const { awf, model } = setUp({ "other.csv": "text\nSlow" });
    for (const items of ["in.csv", "other.csv", "in.csv", "other.csv"])
      await awf.run(extract({ schema }), { items }, { reuse: "last" });
    expect(model.requests).toHaveLength(4);
  });

  it("can be called by another workflow", async () => {
    const parent = defineWorkflow({
      name: "parent",
      input: { list: z.array(z.unknown()) },
      state: { rows: z.array(z.unknown()) },
      output: "rows",
      start: "label",
      nodes: {
        label: { call: extract({ schema }), args: { items: "{{list}}" }, writes: "rows", next: "done" },
      },
    });
    const { awf } = setUp();
    const input = { list: [{ n: 1, text: "Charged" }] };
    expect((await awf.run(parent, input)).output).toEqual([
      { n: 1, text: "Charged", topic: "billing", error: null },
    ]);
    expect((await awf.plan(parent, input)).calls).toBe(2);
  });
});

describe("the table", () => {
  const RISKY =
    'id,n,day,text\n007,-5,2026-05-01,=1+1\n1700000000000000123,2.5,2026-05-02,"@x\u0001_x0041_\u0085"\n';
  const write = async (out, files: object = { "in.csv": RISKY }) => {
    const space = setUp(files, () => ({ json: { note: "-2+3", tags: ["a", "b"] } }));
    await space.awf.run(
      extract({ schema: "note, tags: string[]" }),
      { items: Object.keys(files)[0] },
      { out },
    );
    return space;
  };

  it("as CSV has no formula", async () => {
    expect((await write("out.csv")).read("out.csv").split("\n")[1]).toBe(
      `007,-5,2026-05-01,"'=1+1","'-2+3",a; b,`,
    );
  });

  it("as a workbook has ids as text, numbers and dates as such, and no formula", async () => {
    const file = readFileSync(join((await write("out.xlsx")).cwd, "out.xlsx"));
    const [{ data }] = await readWorkbook(file);
    expect(data[1]).toEqual(["007", -5, new Date("2026-05-01"), "=1+1", "-2+3", "a; b", null]);
    expect(data[2][0]).toBe("1700000000000000123");
    const parts = unzipSync(file);
    expect(strFromU8(parts["xl/worksheets/sheet1.xml"])).not.toContain("<f>");
    expect(strFromU8(parts["xl/sharedStrings.xml"])).toContain("@x_x0001__x005F_x0041_&#x0085;");
  });

  it("as JSON Lines keeps the input's values, with all of their digits", async () => {
    const { read } = await write("out.jsonl", {
      "in.jsonl": '{"id":1700000000000000123,"meta":{"a":[1]}}\n',
    });
    expect(read("out.jsonl")).toBe(
      '{"id":1700000000000000123,"meta":{"a":[1]},"note":"-2+3","tags":["a","b"],"error":null}\n',
    );
  });

  it("as JSON is one array", async () => {
    expect(JSON.parse((await write("out.json")).read("out.json"))).toMatchObject([
      { id: "007" },
      { n: "2.5" },
    ]);
  });

  it("is refused at the start if a workbook cannot hold a cell", async () => {
    await expect(write("out.xlsx", { "in.csv": `text\n${"x".repeat(40_000)}` })).rejects.toThrow(
      "row 2 has a cell of more than 32,767",
    );
  });
});

describe("a schema", () => {
  const typeOf = (given) => extract({ schema: given }).spec.nodes.extract.each?.agent?.format?.properties;
  const nullable = (type) => ({ anyOf: [type, { type: "null" }] });

  it("has a short form", () => {
    expect(
      typeOf("name, total: number (with tax, in euros), due: date?, Due to: a b|c[], {{x}}: bool"),
    ).toEqual({
      name: { type: "string" },
      total: { type: "number", description: "with tax, in euros" },
      due: nullable({ type: "string", format: "date" }),
      "Due to": { type: "array", items: { type: "string", enum: ["a b", "c"] } },
      "{{x}}": { type: "boolean" },
    });
    expect(typeOf({ type: ["a", "b"], n: "integer?" })).toEqual({
      type: { type: "string", enum: ["a", "b"] },
      n: nullable({ type: "integer" }),
    });
  });

  it.each([
    ["n: nubmer", 'Did you mean "number"?'],
    ["a|b", "not a name and a type"],
    ["a, a", "twice"],
    ['{"a":', "is not valid JSON"],
    [" ", "must name some fields"],
    [z.string(), "must name some fields"],
    ["fields.json", "give what fields.json holds"],
  ])("is refused if it is %s", (given, message) => {
    expect(() => extract({ schema: given })).toThrow(message);
  });

  it("from zod keeps its refinements", async () => {
    const even = z.object({ n: z.number().refine((n) => n % 2 === 0, "must be even") });
    const { awf } = setUp({}, [{ json: { result: { n: 1 } } }, { json: { result: { n: 2 } } }]);
    expect((await awf.run(extract({ schema: even }), { items: ["x"] })).output).toEqual([
      { text: "x", n: 2, error: null },
    ]);
  });
});

it("is one command, with its schema in a file", async () => {
  const { awf, cwd } = workspace({ "in.csv": TICKETS, "fields.yaml": "topic: [billing, bug]\n" });
  const args = ["run", "Label", "-w", "extract", "--items", "in.csv", "--schema", "fields.yaml"];
  const sample = await awf([...args, "--sample", "2"]);
  expect(sample.stdout.trim().split("\n")).toHaveLength(3);
  expect(sample.stderr).toMatch(/sample of 2 of 3 items. All of them would take about \d+ tokens \(/);
  expect(await awf([...args, "--reuse", "last", "--out", "new/out.csv"])).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringMatching(/1 call,.*Wrote 3 rows to .*out.csv/s),
  });
  expect(existsSync(join(cwd, "new/out.csv"))).toBe(true);
});

it("is an MCP tool, which reads a schema's file only where it may and writes nothing", async () => {
  const space = workspace({ "in.csv": TICKETS, "fields.yaml": "topic: [billing, bug]\n" });
  const { call } = await overStdio(space, ["--allow-dir", space.cwd]);
  const { output, sample } = await call("extract", { items: "in.csv", schema: "fields.yaml", sample: 1 });
  expect({ output, sample }).toMatchObject({ output: [{ topic: "bug" }], sample: { size: 1, total: 3 } });
  const outside = join(folder(), "fields.yaml");
  writeFileSync(outside, "topic: string");
  expect((await call("extract", { items: "in.csv", schema: outside })).text).toContain("outside the folders");
  expect((await call("extract", { items: "in.csv", out: "out.csv" })).text).toContain('no argument "out"');
});

it("keeps the digits of a long number in a message to the server", async () => {
  const { child, output } = workspace().start(["serve"]);
  const params = '{"name":"extract","arguments":{"items":[{"id":1700000000000000123}]}}';
  child.stdin.end(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":${params}}\n`);
  await soon(() => expect(output.stdout).toContain('"id":"1700000000000000123"'));
});
