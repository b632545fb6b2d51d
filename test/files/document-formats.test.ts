import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { textOf } from "../../src/files/documents/extracted.js";
import { headerRowOf } from "../../src/files/documents/header-row.js";
import { DocumentReader } from "../../src/files/documents/reader.js";
import { placedPassagesOf } from "../../src/memory/chunking.js";
import { folder } from "../support/scratch.js";
import { chinese, column, docx, paragraph, pdf, pptx, run, xlsx, zip } from "./make-documents.mjs";

function readerOf(files, limits = {}) {
  const [cwd, reader] = [folder(files), new DocumentReader({ limits })];
  onTestFinished(() => reader.close());
  return (name) => reader.read(join(cwd, name));
}
const text = async (name, content) => textOf(await readerOf({ [name]: content })(name));

describe("a PDF", () => {
  it("gives one column after the other, and joins a word that a line's end broke", async () => {
    const page = column(["Left starts a sen-", "tence here."]) + "\n" + column(["Right is", "second."], 320);
    expect(await text("a.pdf", pdf([page]))).toBe(
      "--- page 1 ---\nLeft starts a sentence here.\nRight is\nsecond.",
    );
  });

  it("gives Chinese that needs a character map, with no break inside a word", async () => {
    expect(await text("a.pdf", pdf([chinese(["退款需要五个工", "作日"])]))).toBe(
      "--- page 1 ---\n退款需要五个工作日",
    );
  });

  it("keeps a heading apart from the line below it", async () => {
    const page = "BT /Latin 20 Tf 50 750 Td (Fees) Tj /Latin 10 Tf 0 -20 Td (Ten euros.) Tj ET";
    expect(await text("a.pdf", pdf([page]))).toBe("--- page 1 ---\nFees\n\nTen euros.");
  });

  it("keeps a footnote's mark apart from a number, and gives what was typed into a form", async () => {
    const page = "BT /Latin 10 Tf 50 750 Td (Total 453) Tj /Latin 6 Tf 4 Ts (2) Tj ET";
    const annotations = "<</Subtype/Widget/FT/Tx/T(Name)/V(Ana)/Rect[0 0 99 20]>>";
    expect(await text("a.pdf", pdf([page], { annotations }))).toBe("--- page 1 ---\nTotal 453^2\nName: Ana");
  });
});

it("gives a Word file's headings, tables and footnotes, with tracked changes accepted", async () => {
  const changed = `<w:p>${run("Notice is ")}<w:del><w:r><w:delText>30</w:delText></w:r></w:del><w:ins>${run("60")}</w:ins>
    ${run(" days.")}<w:r><w:footnoteReference w:id="1"/></w:r></w:p>`;
  const moved = `<w:p><w:moveFrom>${run("Old spot.")}</w:moveFrom><w:moveTo>${run("New spot.")}</w:moveTo></w:p>`;
  const row = (...cells) => `<w:tr>${cells.map((cell) => `<w:tc>${paragraph(cell)}</w:tc>`).join("")}</w:tr>`;
  const body = `${paragraph("Terms", "Heading1")}${changed}${moved}<w:tbl>${row("Plan", "Fee")}${row("Gold", "9")}</w:tbl>`;
  expect(await text("a.docx", docx(body, "Calendar days."))).toBe(
    "# Terms\n\nNotice is 60 days.[1]\n\nNew spot.\n\n| Plan | Fee |\n| Gold | 9 |\n\n# Footnotes\n\n 1. Calendar days.",
  );
});

it("gives the fields and ruby text of a Word file, and names its equations", async () => {
  const raised = `<w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:t>6</w:t></w:r>`;
  const ruby = `<w:r><w:ruby><w:rt>${run("とう")}</w:rt><w:rubyBase>${run("東")}</w:rubyBase></w:ruby></w:r>`;
  const body = `<w:p><w:fldSimple w:instr="REF a">${run("10")}</w:fldSimple>${raised}${ruby}<m:oMath xmlns:m="m"/></w:p>`;
  expect(await readerOf({ "a.docx": docx(body) })("a.docx")).toMatchObject({
    parts: [{ text: "10^6東" }],
    omitted: "its equations",
  });
});

it("keeps a chart's values under their labels, and names a slide that is a picture", async () => {
  const point = (index, value) => `<c:pt idx="${index}"><c:v>${value}</c:v></c:pt>`;
  const file = zip({
    "ppt/presentation.xml": `<p:sldId r:id="a"/><p:sldId r:id="b"/>`,
    "ppt/_rels/presentation.xml.rels": `<Relationship Id="a" Target="a.xml"/><Relationship Id="b" Target="b.xml"/>`,
    "ppt/a.xml": "<p:sld/>",
    "ppt/_rels/a.xml.rels": `<Relationship Type="x/chart" Target="chart.xml"/>`,
    "ppt/chart.xml": `<c:ser><c:cat>${point(0, "Q1")}${point(1, "Q2")}</c:cat><c:val>${point(1, 7)}</c:val></c:ser>`,
    "ppt/b.xml": "<p:pic/>",
  });
  expect(await readerOf({ "a.pptx": file })("a.pptx")).toMatchObject({
    parts: [{ text: "|  | Q1 | Q2 |\n|  |  | 7 |" }, { text: "" }],
    omitted: "slide 2 has only pictures",
  });
});

it("gives slides in the order of the show, with their notes", async () => {
  const slides = [{ title: "Q&amp;A", text: "Ask away", notes: "Smile" }, { title: "End" }];
  expect(await text("a.pptx", pptx(slides))).toBe(
    "--- slide 1 ---\n# Q&A\n\nAsk away\n\nSpeaker notes: Smile\n\n--- slide 2 ---\n# End",
  );
});

it("gives a workbook's dates as dates, and its numbers as Excel shows them", async () => {
  const dates = ["2026-03-01", "2026-03-01T09:30Z", "1899-12-31T13:30Z"].map((date) => new Date(date));
  expect(
    await text(
      "a.xlsx",
      xlsx({ May: [dates, [0.1 + 0.2, 1700000000000000123n, null, false, 0, { padded: 7 }]] }),
    ),
  ).toBe(
    "--- sheet May ---\n| 2026-03-01 | 2026-03-01 09:30:00 | 37:30:00 |\n| 0.3 | 1700000000000000123 |  | false | 0 | 00007 |",
  );
});

it.each([
  [
    "<nav>Home</nav><script>track()</script><h2>Fees</h2><p>See <a href='/x'>this</a>.</p>",
    "## Fees\n\nSee this.",
  ],
  ["<body><div>Menu</div><main><p>Only this</p></main></body>", "Only this"],
  ["<table><tr><td rowspan=2>A<td>1<tr><td><p>2<p>3</table>", "| A | 1 |\n| A | 2 3 |"],
  ["<table><tr><td><h1>News</h1><td>Body</table>", "# News\n\nBody"],
  ["<p>10<sup>6</sup> at <s>30</s>25</p><p># of seats</p>", "10^6 at ~~30~~25\n\n # of seats"],
  ["<h2><button>Why?</button></h2><div role=tabpanel hidden>So.</div>", "## Why?\n\nSo."],
  ["<table><form><tr><td>A<td>1</tr></form></table>", "| A | 1 |"],
  [
    "<table><thead><tr><th>A<th>B<tbody><tr><th>1<td>2<tr><th>3<td>4</table>",
    "| A | B |\n| 1 | 2 |\n| 3 | 4 |",
  ],
  [Buffer.from("<meta charset=windows-1252><p>caf\xe9 \x80", "latin1"), "café €"],
])("gives the content of a web page (case %#)", async (html, expected) => {
  expect(await text("a.html", html)).toBe(expected);
});

it("names the cause when a file cannot be read", async () => {
  const encrypted = Buffer.concat([
    Buffer.from("d0cf11e0", "hex"),
    Buffer.from("EncryptedPackage", "utf16le"),
  ]);
  const cases: [string, Buffer | string, string][] = [
    ["scan.pdf", pdf([""]), "it has no text, and may be a scan"],
    ["locked.pdf", pdf([column(["x"])], { isLocked: true }), "it needs a password"],
    ["locked.xlsx", encrypted, "it needs a password"],
    ["cut.docx", docx(paragraph("x")).subarray(0, 99), "it is damaged, or not really DOCX"],
    ["text.pdf", "Hello", "it is damaged, or not really PDF"],
    ["empty.docx", docx(""), "it has no text"],
    ["old.doc", "\0", "awf does not read .doc files. Save it as .docx"],
    ["long.pdf", pdf(["", "", ""]), "it has 3 pages, and the limit is 2"],
    ["long.pptx", pptx([{}, {}, {}]), "it has 3 slides, and the limit is 2"],
    [
      "packed.docx",
      zip({ "word/document.xml": " ".repeat(2 ** 21) }),
      "it unpacks to more than the limit of 1 MB",
    ],
    ["big.pdf", Buffer.alloc(2 ** 21), "it is larger than the limit of 1 MB"],
  ];
  const read = readerOf(Object.fromEntries(cases), { pages: 2, unpackedMb: 1, fileMb: 1 });
  for (const [name, , cause] of cases) await expect(read(name)).rejects.toThrow(`${name}: ${cause}`);
});

it("stops at the limit of time", async () => {
  const read = readerOf({ "a.html": "<p>Hi" }, { seconds: 0.001 });
  await expect(read("a.html")).rejects.toThrow("takes longer than the limit of 0.001 s");
});

it("stops at the limit of memory, and still reads the next file", async () => {
  const read = readerOf(
    { "big.docx": docx("<w:p/>".repeat(3_000_000)), "a.html": "<p>Hi" },
    { memoryMb: 200 },
  );
  await expect(read("big.docx")).rejects.toThrow("takes more memory than the limit of 200 MB");
  expect(textOf(await read("a.html"))).toBe("Hi");
});

it.each([
  [
    [
      ["a", "b"],
      ["1", "2"],
    ],
    0,
  ],
  [[["Title"], [], ["a", "b"], ["x", "y"], ["z", "w"]], 2],
  [
    [
      ["", "a", "b"],
      ["0", "x", "y"],
      ["1", "z", "w"],
    ],
    0,
  ],
  [
    [
      ["a", "b"],
      ["x", "y", "a stray note"],
      ["z", "w"],
    ],
    0,
  ],
  [
    [
      ["Details", "", "Values"],
      ["", "Year", "Ducks"],
      ["", "2019", "120"],
    ],
    1,
  ],
  [
    [
      ["", "2024", "2025"],
      ["Sales", "1", "2"],
      ["Costs", "3", "4"],
    ],
    0,
  ],
  [
    [
      ["a", "b"],
      ["x", "y"],
      ["z", "w", "late"],
      ["u", "v", "late"],
      ["s", "t", "late"],
    ],
    0,
  ],
  [
    [
      ["Made by", "Ana"],
      ["a", "b", "c"],
      ["x", "1", "2"],
      ["y", "3", "4"],
    ],
    1,
  ],
  [
    [
      ["Tickets", "March"],
      ["id", "text", "who"],
      ["1", "a"],
      ["2", "b"],
      ["3", "c"],
    ],
    1,
  ],
])("finds the header of %j", (rows, index) => {
  expect(headerRowOf(rows)).toBe(index);
});

it("gives every passage a place, and loses no heading", () => {
  const parts = [{ text: "Intro\n\n# Alone\n\n# Fees [2026]\n\n## Late\n\nTen euros.\n\n# Last" }];
  const rows = [
    ["name", "note"],
    ["a", "x".repeat(1185)],
    ["b", "y"],
  ];
  expect(placedPassagesOf({ parts, sheets: [{ name: "May", rows }] })).toMatchObject([
    { place: "paragraph 1", text: "Intro\n\n # Alone" },
    { place: "section Late", heading: "Fees [2026] > Late", text: "Ten euros.\n\n # Last" },
    { place: "sheet May, row 1", heading: "" },
    { place: "sheet May, row 2", heading: "| name | note |" },
    { place: "sheet May, row 3", text: "| b | y |" },
  ]);
});

it("names a section by its whole title, also below a line of tildes", () => {
  const parts = [{ text: "# Help\n\n~~~~\n\n## Settings > Billing\n\nPay here." }];
  expect(placedPassagesOf({ parts }).at(-1)?.place).toBe("section Settings > Billing");
});
