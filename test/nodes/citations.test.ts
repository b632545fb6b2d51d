import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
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

it.each([
  ["It’s **due** in\n15 days", "it's due in 15 DAYS", true],
  ["通知期为\n九十天", "通知期为九十天", true],
  ["See [the guide](guide.md) first", "the guide first", true],
  ["due in 15 days", "5 days", false],
  ["due in 15 days", "due in 1", false],
  ["rooms 1 2", "rooms 12", false],
])("in %j, finds the quotation %j: %s", (text, quote, isFound) => {
  expect(containsQuote(text, quote)).toBe(isFound);
});
