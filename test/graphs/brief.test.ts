import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineTool } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { column, pdf } from "../files/make-documents.mjs";
import { endpoint } from "../support/endpoint.js";
import { folder, HANDBOOK, runtime } from "../support/scratch.js";

const goal = "How often does billing retry a failed charge?";
const TRUE = { source: "docs/retries.md:3", quote: "three times", text: "It retries three times." };
const INVENTED = { source: "made-up.md:999", quote: "", text: "It retries forever." };

/** A model that gives these lists of findings in turn, and then keeps to the last. */
function finding(answers, { notes = "Notes.", nextStep = "Tell support." } = {}) {
  let count = 0;
  return scriptedModel(({ messages: [{ content }] }) => {
    if (content.includes('"proposal"')) return { json: { proposal: "finish", instruction: "" } };
    if (!content.includes('"findings"')) return notes;
    return { json: { findings: answers[Math.min(count++, answers.length - 1)], nextStep } };
  });
}

async function brief(model, options = {}) {
  const awf = runtime({ cwd: folder(HANDBOOK), docs: "docs", model });
  const result = await awf.run("supervisor", { goal }, options);
  const facts = async () => (await awf.memory()).map(({ text }) => text);
  return { awf, result, facts };
}

const repairsIn = (model) => model.requests.filter(({ prompt }) => prompt.includes("fail the check"));

describe("a brief's citations", () => {
  it("name the page of a PDF that has the answer, offline", async () => {
    const pages = ["This is a lease.", "The rent is 900 euros.", "The notice period is ninety days."];
    const cwd = folder({ "lease.pdf": pdf(pages.map((page) => column([page]))) });
    const result = await runtime({ cwd, docs: "." }).run("supervisor", {
      goal: "What is the notice period?",
    });
    expect(result.output).toContain("- The notice period is ninety days. [lease.pdf, page 3]");
    expect(result).toMatchObject({ status: "done", sources: [{ file: "lease.pdf", place: "page 3" }] });
  });

  it("are data in the result, with the line of the quotation", async () => {
    const model = finding([[{ ...TRUE, quote: "waits twice as long" }]]);
    const { result } = await brief(model);
    expect(result.sources).toEqual([
      {
        source: "docs/retries.md:4",
        file: "docs/retries.md",
        line: 4,
        quote: "waits twice as long",
        text: expect.stringContaining("retries a failed charge three times"),
      },
    ]);
    expect(repairsIn(model)).toEqual([]);
  });

  it("are chosen from the passages' ids, in the schema that the endpoint gets", async () => {
    const schemas: any[] = [];
    const { baseUrl } = await endpoint(({ body }) => {
      const schema = body.response_format?.json_schema.schema;
      if (!schema) return "Notes.";
      if (!schema.properties.findings) return JSON.stringify({ proposal: "finish", instruction: "" });
      schemas.push(schema.properties.findings.items.properties);
      return JSON.stringify({ findings: [TRUE], nextStep: "" });
    });
    const awf = runtime({
      cwd: folder(HANDBOOK),
      docs: "docs",
      baseUrl,
      model: "gpt-4o-mini",
      apiKey: "key",
    });
    expect((await awf.run("supervisor", { goal })).status).toBe("done");
    expect(schemas.map(({ source }) => source.enum)).toEqual([
      ["docs/retries.md:3", "docs/retries.md:8", "none"],
    ]);
  });

  it("have a sentence of their passage as the quotation, where the server has a grammar", async () => {
    const variants: any[] = [];
    const { baseUrl } = await endpoint(
      ({ body }) => {
        const schema = body.response_format?.json_schema.schema;
        if (!schema) return "Notes.";
        if (!schema.properties.findings) return JSON.stringify({ proposal: "finish", instruction: "" });
        variants.push(...schema.properties.findings.items.anyOf.map(({ properties }) => properties));
        const [{ source, quote }] = variants;
        return JSON.stringify({
          findings: [{ source: source.enum[0], quote: quote.enum[1], text: "So." }],
          nextStep: "",
        });
      },
      {
        "/v1/models": { data: [{ id: "tiny", owned_by: "llamacpp" }] },
        "/props": {
          default_generation_settings: { n_ctx: 16_000 },
          chat_template_caps: { supports_tool_calls: true },
        },
      },
    );
    const awf = runtime({ cwd: folder(HANDBOOK), docs: "docs", baseUrl, model: "tiny" });
    expect(await awf.run("supervisor", { goal })).toMatchObject({
      status: "done",
      sources: [{ source: "docs/retries.md:4", quote: expect.stringContaining("waits twice as long") }],
    });
    expect(variants.map(({ source }) => source.enum)).toEqual([
      ["docs/retries.md:3"],
      ["docs/retries.md:8"],
      ["none"],
    ]);
  });

  it("are repaired once, and the run is then done", async () => {
    const model = finding([[INVENTED], [TRUE]]);
    const { result, facts } = await brief(model);
    expect(result).toMatchObject({ status: "done", failures: [] });
    expect(await facts()).toEqual([result.output]);
    expect(repairsIn(model)).toHaveLength(1);
  });

  it.each([
    ["an invented file", INVENTED],
    ["a line outside the passages", { ...INVENTED, source: "docs/retries.md:99" }],
    ["a file that was not retrieved", { ...INVENTED, source: "docs/office.txt:1" }],
    ["a false quotation", { ...INVENTED, source: TRUE.source, quote: "retries forever" }],
    ["the quotation of another passage", { ...INVENTED, source: TRUE.source, quote: "the review queue" }],
    ["no source beside findings that have one", { ...INVENTED, source: "none" }],
  ])("are marked as unsupported and not stored, for %s", async (_, wrong) => {
    const model = finding([[TRUE, wrong]]);
    const { result, facts } = await brief(model);
    expect(result).toMatchObject({
      status: "partial",
      reason: "1 claim is unsupported.",
      failures: [{ node: "executor", code: "unsupported" }],
      sources: [{ source: TRUE.source }],
    });
    expect(result.output).toContain(
      "- It retries three times. [docs/retries.md:3]\n- It retries forever. (unsupported)\n",
    );
    const [fact] = await facts();
    expect(fact).toContain("three times");
    expect(fact).not.toContain("forever");
    expect(repairsIn(model)).toHaveLength(1);
  });

  it("give the quotation in place of a text that is about another passage", async () => {
    const misplaced = { ...TRUE, text: "The charge goes to the review queue." };
    const { result } = await brief(finding([[misplaced]]));
    expect(result).toMatchObject({
      status: "partial",
      failures: [{ message: expect.stringContaining("review queue") }],
    });
    expect(result.output).toContain("## Findings\n\n- three times [docs/retries.md:3]\n\n");
  });

  it("give the quotation in place of a text that repeats the schema's description", async () => {
    const echo = { ...TRUE, text: "<p>A few words, copied exactly from that passage</p>" };
    const { result, facts } = await brief(finding([[echo]]));
    expect(result.status).toBe("partial");
    expect(result.output).toContain("## Findings\n\n- three times [docs/retries.md:3]\n\n");
    expect((await facts()).join()).not.toContain("copied exactly");
  });

  it("do not keep a claim because the repair drops its source", async () => {
    const { result, facts } = await brief(finding([[INVENTED], [{ ...INVENTED, source: "none" }]]));
    expect(result.output).toContain("have no answer");
    expect(result.output).not.toContain("forever");
    expect(await facts()).toEqual([]);
  });

  it("are laid out by the user's own draft_brief", async () => {
    const own = defineTool({
      name: "draft_brief",
      description: "",
      input: z.object({ findings: z.array(z.strictObject({ text: z.string(), source: z.string() })) }),
      effect: "none",
      run: ({ findings }) => findings.map(({ source }) => source).join(),
    });
    const awf = runtime({ cwd: folder(HANDBOOK), docs: "docs", model: finding([[TRUE]]), tools: [own] });
    expect((await awf.run("supervisor", { goal })).output).toBe(TRUE.source);
  });

  it("come from the notes if the findings cannot be read", async () => {
    const notes = `- It retries three times [${TRUE.source}].\n- It retries forever [made-up.md:9]`;
    const { result } = await brief(finding([[]], { notes }));
    expect(result.output).toContain(
      `- It retries three times [${TRUE.source}]\n- It retries forever (unsupported)`,
    );
    expect(result.sources).toMatchObject([{ source: TRUE.source }]);
  });

  it("are absent where the documents have no answer, and the brief says so", async () => {
    const { result, facts } = await brief(finding([[{ source: "none", quote: "", text: "Not covered." }]]));
    expect(result.status).toBe("done");
    expect(result.output).toContain("The documents that were searched have no answer to this.");
    expect(await facts()).toEqual([]);
  });

  it("still hold after a resume and in a fork", async () => {
    const model = finding([[TRUE]]);
    const { awf, result } = await brief(model, { caps: { maxCalls: 2 } });
    expect(result.status).toBe("exhausted");
    const expected = { status: "done", sources: [{ source: TRUE.source }] };
    expect(await awf.resume(result.run, { caps: { maxCalls: 9 } })).toMatchObject(expected);
    expect(model.requests).toHaveLength(4);
    expect(await awf.fork(result.run, "executor")).toMatchObject(expected);
  });

  it("never include an invented source, wherever the model puts it", async () => {
    const invented = fc.constantFrom(
      "madeup.md:999",
      "madeup.pdf, page 7",
      "docs/madeup.docx",
      "https://madeup.example/report",
      "src/madeup.ts:12",
      "www.madeup.example/report",
      "madeup.odt, page 9",
      "page 9 of madeup.pdf",
    );
    const wrap = fc.constantFrom(
      "[$]",
      "($)",
      "see $.",
      "[$]; more",
      "`$`",
      "[docs/retries.md:3; $]",
      "**$**",
    );
    const mention = fc
      .tuple(invented, wrap)
      .map(([source, form]) => `It retries ${form.replace("$", source)}`);
    const text = fc.oneof(fc.constant("It retries."), mention);
    const one = fc.record({
      source: fc.oneof(invented, fc.constant(TRUE.source)),
      quote: fc.constant(""),
      text,
    });
    const property = fc.asyncProperty(
      fc.array(one, { minLength: 1, maxLength: 3 }),
      text,
      text,
      async (findings, notes, nextStep) => {
        const { result, facts } = await brief(finding([findings], { notes, nextStep }));
        expect(result.output).toContain("# Brief");
        expect(JSON.stringify([result.output, result.sources, await facts()])).not.toContain("madeup");
      },
    );
    await fc.assert(property, { seed: 18, numRuns: 25 });
  });
});
