import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { checkReply } from "../../src/nodes/citations/check.js";
import { containsQuote } from "../../src/spec/run/quotes.js";
import { scriptedModel } from "../../src/testing.js";
import { column, pdf } from "../files/make-documents.mjs";
import { folder, runtime } from "../support/scratch.js";

const SOURCE = "https://wiki.example/leave";
const wiki = defineTool({
  name: "wiki",
  description: "Searches the wiki.",
  input: z.object({}),
  effect: "none",
  run: () => [{ source: SOURCE, text: "Staff get 25 days of leave." }],
});

function answering(type, keys = {}) {
  return defineWorkflow({
    name: "answering",
    input: { goal: z.string() },
    state: { answer: type },
    output: "answer",
    start: "search",
    nodes: {
      search: { tool: wiki, args: {}, next: "reply" },
      reply: {
        agent: { system: "Answer." },
        prompt: "{{goal}}",
        cites: true,
        writes: "answer",
        next: "done",
        ...keys,
      },
    },
  });
}

const ask = (workflow, replies, input = {}, options = {}) =>
  runtime({ model: scriptedModel(replies), ...options }).run(workflow, { goal: "Leave?", ...input });

describe("an agent that cites", () => {
  it("is shown the passages of the user's tool, and may cite them in text", async () => {
    const model = scriptedModel([`25 days. [${SOURCE}]`]);
    const result = await runtime({ model }).run(answering(z.string()), { goal: "Leave?" });
    expect(model.requests[0].prompt).toContain("Staff get 25 days of leave.");
    expect(result).toMatchObject({ status: "done", sources: [{ source: SOURCE }] });
  });

  it("has code decide whether a claim is unsupported", async () => {
    const claim = z.object({ source: z.string(), quote: z.string(), unsupported: z.boolean() });
    const reply = ({ messages: [{ content }] }) => {
      const asked = content.includes('"unsupported"') && { unsupported: false };
      return { json: { answer: { source: SOURCE, quote: "5 days", ...asked } } };
    };
    expect(await ask(answering(claim), [reply, reply])).toMatchObject({
      status: "partial",
      output: { source: "", quote: "", unsupported: true },
    });
  });

  it.each([
    ["Days of leave: 25.", "done"],
    ["Days of leave.", "partial"],
  ])("may use the words of a field's description, but not only those: %s", async (text, status) => {
    const claim = z.object({ source: z.string(), text: z.string().describe("Days of leave") });
    const reply = { json: { answer: { source: SOURCE, text } } };
    expect((await ask(answering(claim), [reply, reply])).status).toBe(status);
  });

  it("keeps its first reply, without the invented source, if the repair fails", async () => {
    const result = await ask(answering(z.string()), ["30 days. [Smith 2020]", ""]);
    expect(result).toMatchObject({ status: "partial", output: "30 days." });
  });

  it("only loses the invented source with filter", async () => {
    const result = await ask(answering(z.string(), { cites: "filter" }), ["30 days, says hr.pdf, page 2."]);
    expect(result).toMatchObject({ status: "done", output: "30 days, says (source removed)." });
  });

  it("keeps brackets that are no citation", async () => {
    const text = `Read rows[0] or \`[1]\`, and tick [x] when done. [${SOURCE}]`;
    expect(await ask(answering(z.string()), [text])).toMatchObject({ status: "done", output: text });
  });

  it("cites a given PDF by its page", async () => {
    const cwd = folder({ "hr.pdf": pdf([column(["Welcome."]), column(["Interns get 10 days."])]) });
    const replies = ["10 days. [hr.pdf, page 5]", "10 days. [hr.pdf, page 2]"];
    expect(await ask(answering(z.string()), replies, { files: ["hr.pdf"] }, { cwd })).toMatchObject({
      status: "done",
      sources: [{ file: "hr.pdf", place: "page 2", text: "Interns get 10 days." }],
    });
  });

  it("has its repair counted by the plan", async () => {
    const calls = async (cites) =>
      (await runtime().plan(answering(z.string(), { cites }), { goal: "Leave?" })).calls;
    expect([await calls(true), await calls("filter")]).toEqual([2, 1]);
  });
});

describe("the check of prose", () => {
  const passages = [
    { source: "docs/hr.pdf, page 3", text: "Staff get 25 days of paid leave. 员工每年有二十五天假期。" },
    { source: "docs/hr.pdf, page 4", text: "Interns get 10 days." },
    { source: "terms.docx, section Notice period", text: "Ninety days." },
    { source: "memory #1", text: "- Refunds take a week. [refunds.pdf]" },
  ];
  const check = (text) => checkReply(text, { type: "string" }, { passages, given: "", invented: [] });

  it.each([
    "It waits [1, 2, 4].",
    "- [ ]",
    "Ninety days [about three months].",
    "The staff's leave isn't the interns' leave. [hr.pdf, page 3]",
    "Use [Node.js, Deno] or call response.text() on db.example.com:5432.",
    "```\nconst names = [first]\n```",
    "25 days. [docs/hr.pdf, pages 3-4]",
    "25 days. [hr.pdf, page 3, hr.pdf, page 4]",
    "25 days. [Source: ./docs/hr.pdf, p. 3]",
    "See page 3 of hr.pdf, and terms.docx, section Notice period.",
    'They get "25 days of paid leave". [hr.pdf, page 3]',
  ])("passes %j", (text) => {
    expect(check(text)).toMatchObject({ value: text, faults: [] });
  });

  it.each([
    ["As [Smith 2020] shows, it is so.", "As shows, it is so."],
    ["See page 99 of hr.pdf.", "See (source removed)."],
    ["See terms.docx, section Secret.", "See (source removed)."],
    ["25 days. [hr.pdf, pages 3-9]", "25 days."],
    ["See refunds.pdf.", "See (source removed)."],
    [`See https://a.example/${"a".repeat(40_000)}.`, "See (source removed)."],
  ])("removes the source of case %#", (text, value) => {
    expect(check(text)).toMatchObject({ value, faults: [{ fault: "mention" }] });
  });

  it("drops the source that a stored brief has, and does not blame the model", () => {
    expect(check("A week. [refunds.pdf]")).toMatchObject({ value: "A week.", faults: [] });
  });

  it.each(['"30 days of paid leave"', "‘you may leave at will’", "「员工每年有三十天假期」"])(
    "fails the false quotation %s",
    (quote) => {
      expect(check(`${quote} [hr.pdf, page 3]`)).toMatchObject({ faults: [{ fault: "quote" }], sources: [] });
    },
  );
});

it.each([
  ["due in 1.5 days", "5 days", false],
  ["up to 10,000 rows", "up to 10", false],
  ["in 2024, 5 people left", "5 people left", true],
  ["It’s **due** in\n15 days", "it's due in 15 DAYS", true],
  ["通知期为\n九十天", "通知期为九十天", true],
  ["See [the guide](guide.md) first", "the guide first", true],
  ["due in 15 days", "5 days", false],
  ["due in 15 days", "due in 1", false],
  ["rooms 1 2", "rooms 12", false],
])("in %j, finds the quotation %j: %s", (text, quote, isFound) => {
  expect(containsQuote(text, quote)).toBe(isFound);
});
