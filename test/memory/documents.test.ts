import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { agent, defineWorkflow, supervisor } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { column, docx, paragraph, pdf, pptx, xlsx } from "../files/make-documents.mjs";
import { workspace } from "../support/command.js";
import { folder, runtime } from "../support/scratch.js";

const OFFICE = {
  "docs/report.pdf": pdf([column(["Welcome."]), "", column(["The warranty lasts seven years."])]),
  "docs/terms.docx": docx(paragraph("Notice", "Heading1") + paragraph("Tenants give sixty days.")),
  "docs/pitch.pptx": pptx([{ title: "Hello" }, { title: "Plan", notes: "Mention the llamas." }]),
  "docs/sales.xlsx": xlsx({
    May: [["Sales report"], ["city", "day"], ["Oslo", new Date("2026-05-02")], ["Rome", 3]],
  }),
  "docs/page.html": "<script>track()</script><h1>Parking</h1><p>Bicycles go in the yard.</p>",
  "docs/notes.md": "Plants need water.",
  "docs/scan.pdf": pdf([""]),
  "docs/old.doc": "\0",
  "docs/photo.png": "\0",
  "docs/~$terms.docx": "\0",
};
const SKIPPED = [
  expect.stringMatching(/^Part of .*report.pdf was not read: page 2 has no text/),
  expect.stringMatching(/^Cannot read .*scan.pdf: it has no text, and may be a scan/),
  expect.stringMatching(/old.doc: .*\.doc files.* as \.docx\.$/),
  expect.stringMatching(/photo.png: .png files are not read here/),
];

function expectSkipped(warnings) {
  expect(warnings).toEqual(expect.arrayContaining(SKIPPED));
  expect(warnings).toHaveLength(SKIPPED.length);
}

const oneNode = (node, input = {}) =>
  defineWorkflow({
    name: "one",
    input,
    state: { out: "string" },
    output: "out",
    start: "only",
    nodes: { only: { ...node, writes: "out", next: "done" } },
  });

/** Runs a workflow that returns what it got for an input of this format. */
async function received(awf, format, given) {
  const type =
    format === "files" ? { type: "array", items: { type: "string" }, format } : { type: "string", format };
  const result = await awf.run(oneNode({ code: ({ given }) => JSON.stringify(given) }, { given: type }), {
    given,
  });
  return { items: JSON.parse(result.output), warnings: result.warnings };
}

describe("added documents", () => {
  it("are found by their place, and what is skipped is named", async () => {
    const awf = runtime({ cwd: folder(OFFICE) });
    const added = await awf.addDocs("docs");
    expect(added).toMatchObject({ files: 6, read: 6 });
    expectSkipped(added.skipped);
    const found = async (query) => (await awf.searchDocs(query)).passages[0];
    expect(await found("warranty")).toMatchObject({ file: "docs/report.pdf", place: "page 3" });
    expect(await found("tenants")).toMatchObject({ file: "docs/terms.docx", place: "section Notice" });
    expect(await found("llamas")).toMatchObject({ file: "docs/pitch.pptx", place: "slide 2" });
    expect(await found("Oslo")).toMatchObject({ file: "docs/sales.xlsx", place: "sheet May, row 1" });
    expect(await found("bicycles")).toMatchObject({ file: "docs/page.html", place: "section Parking" });
    expect(await found("plants")).toStrictEqual({
      file: "docs/notes.md",
      line: 1,
      heading: "",
      text: "Plants need water.",
    });
    expect(await awf.addDocs()).toMatchObject({ files: 6, read: 0 });
    expectSkipped((await awf.run(supervisor(), { goal: "How long is the warranty?" })).warnings);
  });

  it("do not include a file that cannot be read, and the command fails", async () => {
    const awf = runtime({ cwd: folder(OFFICE) });
    await expect(awf.addDocs("docs/scan.pdf")).rejects.toThrow("may be a scan");
    expect(await awf.docs()).toEqual([]);
    expect(await workspace(OFFICE).awf(["docs", "add", "docs/scan.pdf"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("may be a scan"),
    });
  });
});

describe("the documents of a run", () => {
  it("give a brief that cites a PDF's page", async () => {
    const awf = runtime({ cwd: folder(OFFICE) });
    const { output } = await awf.run(
      supervisor(),
      { goal: "How long does the warranty last?" },
      { docs: ["docs"] },
    );
    expect(output).toContain("The warranty lasts seven years. [docs/report.pdf, page 3]");
  });

  it("are named if they are skipped, although the agent never searches", async () => {
    const awf = runtime({ cwd: folder(OFFICE), model: scriptedModel(["Hello."]) });
    const result = await awf.run(agent({ tools: ["knowledge_search"] }), { goal: "Hi" }, { docs: ["docs"] });
    expectSkipped(result.warnings);
  });

  it("are extracted once for all runtimes on a store, until they change", async () => {
    const [home, cwd] = [folder(), folder({ "docs/a.prn": "Cover\fOtters swim." })];
    let reads = 0;
    const pages = (data) => {
      reads++;
      return String(data)
        .split("\f")
        .map((text, index) => ({ text, place: `page ${index + 1}` }));
    };
    const search = oneNode({ tool: "knowledge_search", args: { query: "otters" } });
    const ask = async () =>
      (await runtime({ home, cwd, readers: { PRN: pages } }).run(search, {}, { docs: ["docs"] })).output;
    expect([await ask(), await ask()]).toEqual(Array(2).fill("[docs/a.prn, page 2]\nOtters swim."));
    expect(reads).toBe(1);
    writeFileSync(join(cwd, "docs/a.prn"), "Otters dive.");
    expect(await ask()).toBe("[docs/a.prn, page 1]\nOtters dive.");
  });

  it("keep the text of a user's reader in a program that lacks it, until the file changes", async () => {
    const [home, cwd] = [folder({}), folder({ "docs/a.prn": "Otters swim.", "docs/b.md": "Seals." })];
    await runtime({ home, cwd, readers: { prn: String } }).addDocs("docs");
    const search = async () => (await runtime({ home, cwd }).searchDocs("otters")).passages;
    expect(await search()).toMatchObject([{ text: "Otters swim." }]);
    writeFileSync(join(cwd, "docs/a.prn"), "Beavers.");
    expect(await search()).toEqual([]);
  });
});

describe("an input", () => {
  it.each([
    ["items", "docs", ""],
    ["files", ["docs"], "docs/"],
  ])("of %s has a folder's documents, one each", async (format, given, prefix) => {
    const { items, warnings } = await received(runtime({ cwd: folder(OFFICE) }), format, given);
    const names = ["notes.md", "page.html", "pitch.pptx", "report.pdf", "sales.xlsx", "terms.docx"];
    expect(items.map(({ name }) => name)).toEqual(names.map((name) => prefix + name));
    expect(items[3].text).toBe("--- page 1 ---\nWelcome.\n\n--- page 3 ---\nThe warranty lasts seven years.");
    expectSkipped(warnings);
  });

  it("of items has a workbook's rows, or a single document whole", async () => {
    const awf = runtime({ cwd: folder(OFFICE) });
    expect(await received(awf, "items", "docs/sales.xlsx")).toEqual({
      items: [
        { name: "row 3", title: "", text: "city: Oslo\nday: 2026-05-02" },
        { name: "row 4", title: "", text: "city: Rome\nday: 3" },
      ],
      warnings: [
        'docs/sales.xlsx, sheet May: row 2 names the columns, so the text above it was skipped: "Sales report"',
      ],
    });
    expect((await received(awf, "items", "docs/terms.docx")).items).toEqual([
      { name: "terms.docx", title: "terms.docx", text: "# Notice\n\nTenants give sixty days." },
    ]);
  });

  it("keeps as they are a text file with an Office extension, and a page that is all markup", async () => {
    const files = { "README.doc": "Plain words.", "app.html": "<script>start()</script>" };
    const { items } = await received(runtime({ cwd: folder(files) }), "files", Object.keys(files));
    expect(items.map(({ text }) => text)).toEqual(Object.values(files));
  });

  it("is refused if it names a file that cannot be read, or a URL", async () => {
    const awf = runtime({ cwd: folder(OFFICE) });
    await expect(received(awf, "files", ["docs/notes.md", "docs/scan.pdf"])).rejects.toThrow("may be a scan");
    const url = "https://example.invalid/a.pdf";
    const advice = `${url} is a URL, and awf does not read URLs. Download it`;
    await expect(received(awf, "items", url)).rejects.toThrow(advice);
    await expect(awf.addDocs(url)).rejects.toThrow(advice);
  });

  it("names a user's reader that fails, and a bad one is refused at once", async () => {
    const readers = { ".pdf": () => Promise.reject(new Error("no OCR licence")) };
    const awf = runtime({ cwd: folder(OFFICE), readers });
    await expect(received(awf, "items", "docs/scan.pdf")).rejects.toThrow(
      "its reader failed (no OCR licence)",
    );
    expect(() => runtime({ readers: { "*.eml": String } })).toThrow('"*.eml" is not an extension');
  });
});

describe("the file tools", () => {
  function toolsOn(write) {
    const path = join(folder(OFFICE), "docs");
    const awf = runtime({
      home: folder({ "config.yaml": JSON.stringify({ roots: { docs: { path, write } } }) }),
    });
    return (tool, args) => awf.run(oneNode({ tool, args }), {});
  }

  it("read and search documents", async () => {
    const call = toolsOn(false);
    expect((await call("file_read", { path: "page.html" })).output).toBe(
      "page.html (its text, which cannot be edited)\n\n# Parking\n\nBicycles go in the yard.",
    );
    const { output } = await call("file_search", { query: "warranty" });
    expect(output).toContain("report.pdf, page 3: The warranty lasts seven years.");
    expect(output).toContain("(Cannot read scan.pdf: it has no text");
  });

  it("give HTML as its source where it can be edited, and write no PDF", async () => {
    const call = toolsOn(true);
    expect((await call("file_read", { path: "page.html" })).output).toContain(OFFICE["docs/page.html"]);
    expect((await call("file_read", { path: "terms.docx" })).output).toContain("Tenants give sixty days.");
    expect((await call("file_write", { path: "new.pdf", content: "x" })).reason).toContain(
      "is not a text file",
    );
  });
});
