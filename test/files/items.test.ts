import { symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { DocumentReader } from "../../src/files/documents/reader.js";
import { readFiles, readItems } from "../../src/files/items.js";
import { folder } from "../support/scratch.js";

const at = (cwd) => ({ cwd, reader: new DocumentReader(), warn() {} });
const read = async (given, files = {}) =>
  (await readItems(given, at(folder(files)))).map(({ name, text }) => ({ name, text }));
const file = (name, content) => read(name, { [name]: content });

describe("items", () => {
  const notes = {
    "n/b.md": "B",
    "n/a/é.txt": "\ufeffÉ\r\n1\r\n",
    "n/.hidden": "x",
    "n/blank.md": "\n",
    "n/a.png": "\0",
    "n/b.md.result.md": "x",
  };

  it("are a folder's or a glob's text files, by name", async () => {
    expect(await read("n", notes)).toEqual([
      { name: "a/é.txt", text: "É\n1" },
      { name: "b.md", text: "B" },
    ]);
    expect(await read("n/**/*.md", notes)).toEqual([{ name: "b.md", text: "B" }]);
    expect(await read("[1] notes", { "[1] notes/a.md": "A" })).toEqual([{ name: "a.md", text: "A" }]);
  });

  it("are the elements of an array, given in code, as text or in a file", async () => {
    const expected = [
      { name: "item 1", text: "a" },
      { name: "item 2", text: '{"b":1}' },
      { name: "item 3", text: "0" },
    ];
    const json = '["a", {"b": 1}, 0]';
    expect(await read(JSON.parse(json))).toEqual(expected);
    expect(await read(json)).toEqual(expected);
    expect(await file("a.JSON", `\ufeff${json}`)).toEqual(expected);
  });

  it("are the lines of a text or JSON Lines file, by their number there", async () => {
    expect(await file("a.txt", "one\r\n\r\n two \r\n")).toEqual([
      { name: "line 1", text: "one" },
      { name: "line 3", text: "two" },
    ]);
    expect(await file("a.jsonl", '"one"\n\n{"n": 2}')).toEqual([
      { name: "line 1", text: "one" },
      { name: "line 3", text: '{"n":2}' },
    ]);
  });

  it.each([
    'name,note\nAna,"tea, hot"\nBén,"two\nlines"\n',
    '\ufeffname;note\r\nAna;tea, hot\r\nBén;"two\r\nlines"\r\n',
    'sep=;\nname;note\nAna;tea, hot\nBén;"two\nlines"',
    '\n,\n"name",note,\nAna ,"tea, hot",\n,,\nBén,"two\nlines",\n\n',
    'name\tnote\nAna\ttea, hot\nBén\t"two\nlines"',
    'My export\nname,note\nAna,"tea, hot"\nBén,"two\nlines"',
    'Drinks, in May\n\nname;note\nAna;tea, hot\nBén;"two\nlines"',
    '```csv\nname,note\nAna,"tea, hot"\nBén,"two\nlines"\n```',
    'My export,\n,\nname,note\nAna,"tea, hot"\nBén,"two\nlines"',
    Buffer.from('\ufeffname\tnote\r\nAna\t"tea, hot"\r\nBén\t"two\nlines"', "utf16le"),
  ])("are the rows of the same table, saved in another way (case %#)", async (csv) => {
    expect((await file("a.csv", csv)).map(({ text }) => text)).toEqual([
      "name: Ana\nnote: tea, hot",
      "name: Bén\nnote: two\nlines",
    ]);
  });

  it.each([
    ["a.csv", "name,note\nAna,tea,hot\nBen,milk,cold", /row 2: column 3 has a value/],
    ["a.csv", "name\nSmith,John\nDoe,Jane", /row 2: column 2 has a value/],
    ["a.csv", "text\nhello, world\nso, long", /row 2: column 2 has a value/],
    ["a.tsv", 'a\tb\tc\n1\t"x\n2\t27"\tz', /row 2: a quotation mark joins it/],
    ["a.csv", 'name,note\nAna,"tea\nBen,milk', /row 2: .*quotation marks/],
    ["a.csv", "name,note\n", /no items/],
    ["a.json", '{"items": []}', /must hold a JSON array/],
    ["a.jsonl", "1\n{oops", /a.jsonl, line 2, is not valid JSON/],
    ["a.json", "[".repeat(100_000) + "]".repeat(100_000), /nests too deeply/],
    ["a.txt", Buffer.from("caf\xe9", "latin1"), /a.txt: it is not UTF-8/],
    ["a.txt", "x\n".repeat(100_001), /more items than the limit of 100,000/],
  ])("name what is wrong with %s (case %#)", async (name, content, message) => {
    await expect(file(name, content)).rejects.toThrow(message);
  });

  it("name a path with nothing at it", async () => {
    await expect(read("nowhere")).rejects.toThrow(/no folder or file .*nowhere/);
    await expect(read("*.md")).rejects.toThrow("no items in *.md");
  });

  it("are refused by size before they are read", async () => {
    const cwd = folder({ "n/big.md": "" });
    truncateSync(join(cwd, "n/big.md"), 11 * 1024 * 1024);
    await expect(readItems("n", at(cwd))).rejects.toThrow("big.md is larger than the limit of 10 MB");
  });
});

it.each([
  ["long.csv", `a,b\n${"1,2\n".repeat(100_001)}"`],
  ["long.jsonl", `${"1\n".repeat(100_001)}{`],
])("stops reading %s at the limit, before the fault at its end", async (name, text) => {
  await expect(readItems(name, at(folder({ [name]: text })))).rejects.toThrow(/limit of 100,000/);
});

it.each([
  ["a.tsv", "name\tsize, w, h\nbolt\t1, 2, 3", ["name: bolt\nsize, w, h: 1, 2, 3"]],
  ["a.csv", 'text\n"a; b"\n"c; d"', ["text: a; b", "text: c; d"]],
  ["a.csv", ",text\n0,hello", ["index: 0\ntext: hello"]],
  [
    "a.tsv",
    'n\ttext\n1\t"Wide\n2\t"Great" is kind\n3\t27"\n4\t"a ""b"""',
    ['n: 1\ntext: "Wide', 'n: 2\ntext: "Great" is kind', 'n: 3\ntext: 27"', 'n: 4\ntext: a "b"'],
  ],
  [
    "a.jsonl",
    '{"a": [{"id": 1700000000000000123}], "b": "1700000000000000123"}',
    ['{"a":[{"id":1700000000000000123}],"b":"1700000000000000123"}'],
  ],
  ["a.txt", Buffer.from("\ufeffid\ttext\r\n1\ttea", "utf16le"), ["id: 1\ntext: tea"]],
  ["a.txt", "id\ttext\n1\ttea", ["id\ttext", "1\ttea"]],
])("reads the table %s of %j", async (name, text, texts) => {
  expect((await readItems(name, at(folder({ [name]: text })))).map((item) => item.text)).toEqual(texts);
});

it("reads a table in the encoding that is named, and says what it skipped above the header", async () => {
  const warnings: string[] = [];
  const cwd = folder({ "a.csv": Buffer.from("Menu\nname;price\ncaf\xe9;2 \x80", "latin1") });
  const place = { ...at(cwd), encoding: "windows-1252", warn: (message) => warnings.push(message) };
  expect(await readItems("a.csv", place)).toEqual([
    { name: "row 3", title: "", text: "name: café\nprice: 2 €" },
  ]);
  expect(warnings).toEqual(['a.csv: row 2 names the columns, so the text above it was skipped: "Menu"']);
  await expect(readItems("a.csv", at(cwd))).rejects.toThrow("--encoding windows-1252");
});

it("takes the images whose ending a glob names", async () => {
  const cwd = folder({ "a.md": "Words", "b.png": Buffer.from("iVBORw0KGgoA", "base64") });
  const names = async (glob) => (await readFiles(glob, at(cwd))).map(({ name }) => name);
  expect(await names("*.{png,md}")).toEqual(["a.md", "b.png"]);
  expect(await names("*")).toEqual(["a.md"]);
});

describe("a link", () => {
  const notes = { "notes/a.md": "A", "notes/sub/b.md": "B", "other/c.md": "C" };

  it("to a parent folder does not repeat its files", async () => {
    const cwd = folder(notes);
    symlinkSync(join(cwd, "notes"), join(cwd, "notes/sub/up"));
    for (const given of ["notes", "notes/**/*.md"])
      expect((await readItems(given, at(cwd))).map(({ name }) => name)).toEqual(["a.md", "sub/b.md"]);
    expect((await readFiles(["notes", "notes/sub/up/a.md"], at(cwd))).map(({ text }) => text)).toEqual([
      "A",
      "B",
    ]);
  });

  it("to a file or folder elsewhere is followed once", async () => {
    const cwd = folder(notes);
    symlinkSync(join(cwd, "other"), join(cwd, "notes/more"));
    symlinkSync(join(cwd, "other/c.md"), join(cwd, "notes/z.md"));
    symlinkSync(join(cwd, "notes/sub/b.md"), join(cwd, "notes/alias.md"));
    symlinkSync(join(cwd, "gone"), join(cwd, "notes/broken.md"));
    expect((await readItems("notes", at(cwd))).map(({ name }) => name)).toEqual([
      "a.md",
      "more/c.md",
      "sub/b.md",
    ]);
  });
});

describe("a list that is read in pieces", () => {
  const PIECE = 512 * 1024;
  const rows = 'é😀,"two\r\n""lines"""\r\n,\r\nlast,row\r\n';

  it("gives the same rows wherever a piece ends", async () => {
    for (let shift = 0; shift <= Buffer.byteLength(rows); shift++) {
      const padding = "x".repeat(PIECE - "a,b\r\n\r\n".length - shift);
      expect((await file("a.csv", `a,b\r\n${padding}\r\n${rows}`)).slice(1)).toEqual([
        { name: "row 3", text: 'a: é😀\nb: two\n"lines"' },
        { name: "row 5", text: "a: last\nb: row" },
      ]);
    }
  });

  it("gives the same lines wherever a piece ends", async () => {
    for (let shift = 0; shift <= 12; shift++) {
      expect((await file("a.txt", `${"x".repeat(PIECE - shift)}\r\né😀\r\n\r\nlast`)).slice(1)).toEqual([
        { name: "line 2", text: "é😀" },
        { name: "line 4", text: "last" },
      ]);
    }
  });

  it("gives the elements that JSON.parse finds in an array", async () => {
    const leaf = fc.oneof(fc.integer(), fc.string({ unit: fc.constantFrom(...Array.from('"\\,[]{}a')) }));
    const element = fc.record({ a: fc.array(fc.oneof(leaf, fc.record({ b: leaf }))) });
    const same = fc.asyncProperty(fc.array(element, { minLength: 1 }), fc.nat(2), async (list, indent) => {
      expect(await read(JSON.stringify(list, null, indent))).toEqual(await read(list));
    });
    await fc.assert(same, { seed: 16, numRuns: 100 });
  });

  it.each(["[1,]", "[,1]", "[1 2]", "[1] 2", "[1}", '["a]'])("refuses the array %s", async (json) => {
    await expect(file("a.json", json)).rejects.toThrow("not valid JSON");
  });
});
