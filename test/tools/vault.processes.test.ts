import { appendFileSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { withProperty } from "../../src/files/frontmatter.js";
import { agent, mapReduce, supervisor } from "../../src/index.js";
import { calling } from "../support/acting.js";
import { ROOT, workspace } from "../support/command.js";
import { folder, runtime } from "../support/scratch.js";

const NOTE = `---
# Kept by hand
created: 2024-01-05
status:   draft  # for now
up: "[[Café plans]]"
tags: # two
  - a
  - b
empty:
---
# Plan

Buy a kettle.
`;

function vault(files = {}, more = {}) {
  const path = folder({ ".obsidian/app.json": "{}", ...files });
  const awf = runtime({ vault: path, vaultWrite: true, ...more });
  const call = async (name, args) => String(await awf.callTool(`vault_${name}`, args));
  return { awf, path, call, read: (name) => readFileSync(join(path, name), "utf8") };
}

describe.each([
  ["plain", (text) => text],
  ["Windows", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
])("in a %s note", (_, saved) => {
  it.each([
    ["status", "done", "status:   draft", "status: done"],
    ["status", ["x"], "status:   draft  # for now", "status:  # for now\n  - x"],
    ["created", "2025-02-03", "2024-01-05", "2025-02-03"],
    ["up", "[[Other]]", "Café plans", "Other"],
    ["tags", ["c"], "  - a\n  - b", "  - c"],
    ["tags", null, "tags: # two\n  - a\n  - b\n", ""],
    ["empty", 5, "empty:", "empty: 5"],
    ["new", "a: b\n---", "empty:\n", 'empty:\nnew: "a: b\\n---"\n'],
  ])("setting %s to %j changes only that property's bytes", async (name, value, before, after) => {
    const { call, read } = vault({ "a.md": saved(NOTE) });
    await call("set_property", { path: "a.md", name, value });
    expect(read("a.md")).toBe(saved(NOTE.replace(before, after)));
  });

  it("reading and searching give the same, and edits keep the line endings", async () => {
    const name = "Café/計画.md";
    const { call, read } = vault({ [name.normalize("NFD")]: saved(NOTE), "b.md": saved("One\nTwo") });
    const text = await call("read", { path: name });
    expect(text.replace(/version .+\)/, "version)")).toBe(`${name} (version)\n\n${NOTE}`);
    expect(await call("read", { path: "[[計画|the plan]]" })).toEqual(text);
    expect(await call("search", { query: "kettles" })).toBe(`[${name}:13] Plan\nBuy a kettle.`);
    await call("write", { path: name, content: "A\nB\n", version: /version (.+)\)/.exec(text)?.[1] });
    await call("append", { path: "b", content: "Three\nFour" });
    await call("set_property", { path: "b", name: "n", value: 1 });
    expect(read(name.normalize("NFD"))).toEqual(saved("A\nB\n"));
    expect(read("b.md")).toEqual(saved("---\nn: 1\n---\nOne\nTwo\nThree\nFour\n"));
  });
});

it("any property can be set, and the others and the body stay", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a1 :#-[]{}\"'\n\\é&*".split("")), maxLength: 8 });
  const name = fc.oneof(fc.constantFrom("status", "tags", "empty", "up"), text.filter(Boolean));
  const properties = (note) => parse(note.split(/^---$/m)[1]);
  const property = fc.property(
    fc.array(fc.tuple(name, fc.oneof(text, fc.integer(), fc.boolean(), fc.array(text))), { maxLength: 4 }),
    (changes) => {
      const note = changes.reduce((before, [key, value]) => withProperty(before, key, value), NOTE);
      expect(properties(note)).toEqual({ ...properties(NOTE), ...Object.fromEntries(changes) });
      expect(note).toMatch(/^---\n# Kept by hand\ncreated: 2024-01-05\n.*---\n# Plan\n\nBuy a kettle.\n$/s);
    },
  );
  fc.assert(property, { seed: 6, numRuns: 400 });
});

describe("a note", () => {
  it("is not overwritten by default, nor after it has changed since it was read", async () => {
    const { call, path, read } = vault({ "a.md": "mine" });
    const version = /version (.+)\)/.exec(await call("read", { path: "a" }))?.[1];
    appendFileSync(join(path, "a.md"), " and more");
    await expect(call("write", { path: "a.md", content: "x" })).rejects.toThrow("exists");
    await expect(call("write", { path: "a.md", content: "x", version })).rejects.toThrow(
      "has changed since it was read",
    );
    expect(read("a.md")).toBe("mine and more");
    expect(readdirSync(path)).toEqual([".obsidian", "a.md"]);
  });

  it("with broken frontmatter is read with a warning, and keeps its bytes", async () => {
    const text = "---\ntitle: a: b\n---\nBody";
    const { call, read } = vault({ "a.md": text });
    expect(await call("read", { path: "a.md" })).toMatch(
      /Warning: its frontmatter is broken: line 2.*Body$/s,
    );
    await expect(call("set_property", { path: "a.md", name: "n", value: 1 })).rejects.toThrow("broken");
    expect(read("a.md")).toBe(text);
  });

  it("is at most 5 MB", async () => {
    const { call, path } = vault({
      "full.md": "x".repeat(5 * 2 ** 20),
      "over.md": "x".repeat(5 * 2 ** 20 + 1),
    });
    for (const [name, args] of [
      ["append", { path: "full", content: "x" }],
      ["read", { path: "over" }],
      ["write", { path: "new", content: "é".repeat(3e6) }],
    ])
      await expect(call(name, args)).rejects.toThrow("limit of 5 MB");
    expect(readdirSync(path)).toHaveLength(3);
  });
});

describe("a vault", () => {
  it("may be a link, but no link in it leads outside", async () => {
    const [real, outside, link] = [
      folder({ "a.md": "inside", ".obsidian/app.json": "" }),
      folder({ "b.md": "secret" }),
      join(folder(), "link"),
    ];
    symlinkSync(real, link);
    symlinkSync(outside, join(real, "out"));
    symlinkSync(join(outside, "b.md"), join(real, "b.md"));
    const { awf, call } = vault({}, { vault: link });
    expect(await call("list", {})).toBe("a.md");
    expect(await call("search", { query: "secret" })).toBe("No passage in 1 note matches.");
    expect(await call("read", { path: "a" })).toContain("inside");
    for (const path of ["b.md", "out/b.md", "../b.md"]) {
      await expect(call("read", { path })).rejects.toThrow("leads out");
      await expect(call("append", { path, content: "x" })).rejects.toThrow("leads out");
    }
    expect((await awf.run(mapReduce(), { goal: "Sum up", items: link })).output).not.toContain("secret");
    expect(readFileSync(join(outside, "b.md"), "utf8")).toBe("secret");
  });

  it("is searched as it is now, by names too", async () => {
    const { call, path } = vault({ "Teapots.md": "Blue ones.", "b.md": "A kettle." });
    expect(await call("search", { query: "teapot" })).toContain("[Teapots.md:1]");
    rmSync(join(path, "b.md"));
    await call("append", { path: "Teapots", content: "No kettle." });
    expect(await call("search", { query: "kettle" })).toBe("[Teapots.md:1]\nBlue ones.\nNo kettle.");
  });

  it("works as docs and as items, without its attachments and settings", async () => {
    const { awf, path } = vault({
      "a.md": NOTE,
      "b.pdf": Buffer.from([0xff]),
      "c.canvas": "{}",
      ".trash/d.md": "A kettle",
    });
    expect((await awf.run(supervisor(), { goal: "What kettle?" }, { docs: path })).output).toContain(
      "a.md:13",
    );
    expect((await awf.run(mapReduce(), { goal: "Sum up", items: path })).usage.calls).toBe(2);
  });

  it("that a run is given stays with it, for the process that approves", async () => {
    const [path, options] = [
      folder(),
      { home: folder(), model: calling([["vault_append", { path: "log", content: "one" }]]) },
    ];
    const { waiting } = await runtime(options).run(
      agent(),
      { goal: "Log" },
      { vault: path, vaultWrite: true, permissions: { ask: ["vault_a*"] } },
    );
    await runtime(options).approve(waiting[0].id);
    expect(readFileSync(join(path, "log.md"), "utf8")).toBe("one\n");
  });

  it("is one of several that an MCP client can read, and write to only with --vault-write", async () => {
    const { start, cwd } = workspace({ "work/a.md": "At work", "home/b.md": "At home" });
    const serve = async (flags, name, args) => {
      const { child, ended } = start(["serve", "--vault", "work", "--vault", "home", ...flags]);
      child.stdin.end(
        JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: args } }),
      );
      const { result, error } = (await ended).json();
      return result?.content[0].text ?? error.message;
    };
    const note = { path: "home: c.md", content: "New" };
    const [listing, reading, writing] = await Promise.all([
      serve([], "vault_list", {}),
      serve([], "vault_read", { path: "b.md" }),
      serve([], "vault_write", note),
    ]);
    expect(listing).toBe("work: a.md\nhome: b.md");
    expect(reading).toContain("At home");
    expect(writing).toContain("no tool");
    await serve(["--vault-write"], "vault_write", note);
    expect(readFileSync(join(cwd, "home/c.md"), "utf8")).toBe("New");
  });
});

it.each([
  ["a:\n  -\n# keep\n", "a: 1\n# keep\n"],
  ["a: [x,\n  y] # keep\n", "a: 1 # keep\n"],
  ["a: | # keep\n  x\n", "a: 1 # keep\n"],
])("the comment in %j stays", (before, after) => {
  expect(withProperty(`---\n${before}b: 2\n---\n`, "a", 1)).toBe(`---\n${after}b: 2\n---\n`);
});

it("an append goes to the note that a read finds", async () => {
  const model = calling(
    ["Plan", "![[Plan#^a]]", "projects/plan.md"].map((path) => ["vault_append", { path, content: path }]),
  );
  const { awf, call, read } = vault({ "Projects/Plan.md": "" }, { model });
  await awf.run(agent(), { goal: "Log" });
  expect(read("Projects/Plan.md")).toBe("Plan\n![[Plan#^a]]\nprojects/plan.md\n");
  expect(await call("list", {})).toBe("Projects/Plan.md");
});

it("two processes that edit one note lose nothing of each other's", async () => {
  const { launch, cwd } = workspace({ "v/a.md": "" });
  const script = (call) =>
    `const awf = (await import("${join(ROOT, "dist/index.js")}")).createRuntime({ vault: "v", vaultWrite: true }); for (let n = 1; n <= 300; n++) await awf.callTool(${call});`;
  const calls = [
    '"vault_append", { path: "a", content: "line" }',
    '"vault_set_property", { path: "a", name: "n", value: n }',
  ];
  await Promise.all(
    calls.map((call) => launch(process.execPath, ["--input-type=module", "-e", script(call)]).ended),
  );
  expect(readFileSync(join(cwd, "v/a.md"), "utf8")).toBe(`---\nn: 300\n---\n${"line\n".repeat(300)}`);
});
