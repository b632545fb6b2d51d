import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { validatorOf } from "../../src/spec/data/fields.js";
import { asking } from "../support/asking.js";
import { endpoint } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

/** A backtracking engine needs years to find that the patterns below do not match this. */
const SENTENCE = "the quick brown fox jumps over the lazy dog and keeps on running all day.";

async function answering(pattern: RegExp, text: string) {
  const server = await endpoint(() => JSON.stringify({ answer: { text } }));
  const awf = runtime({ baseUrl: server.baseUrl, model: "tiny" });
  const workflow = asking({ answer: z.object({ text: z.string().regex(pattern) }) });
  return { ...server, check: () => awf.check(workflow), run: () => awf.run(workflow, { goal: "Say it." }) };
}

describe("a pattern", () => {
  it("is matched in linear time, and reaches the model as it was written", async () => {
    const { check, run, requests } = await answering(/^([a-z]+ ?)+$/, SENTENCE);
    expect(await check()).toEqual({ checked: ["ask"], problems: [] });
    expect(await run()).toMatchObject({ status: "failed", reason: expect.stringContaining("must match") });
    expect(JSON.stringify(requests[0]?.body)).toContain("^([a-z]+ ?)+$");
  });

  it("with a lookahead still works, and check warns of it", async () => {
    const { check, run } = await answering(/^(?!no)[a-z]+$/, "yes");
    expect(await check()).toMatchObject({
      problems: [],
      warnings: [{ code: "slow_pattern", message: expect.stringContaining("lookahead") }],
    });
    expect(await run()).toMatchObject({ status: "done", output: { text: "yes" } });
  });

  it("with a lookahead refuses a value that takes too long to match", () => {
    const validator = validatorOf({ type: "string", pattern: "^(?!no)([a-z]+ ?)+$" });
    expect(validator.safeParse(SENTENCE).error?.message).toContain("took longer than the limit");
  });

  it.each([
    { type: "array", items: { type: "string", pattern: "^([a-z]+ ?)+$" } },
    {
      type: "array",
      prefixItems: [{ anyOf: [{ type: "null" }, { type: "string", pattern: "^([a-z]+ ?)+$" }] }],
    },
    {
      type: "array",
      items: { $ref: "#/$defs/a" },
      $defs: { a: { type: "string", pattern: "^([a-z]+ ?)+$" } },
    },
  ])("is bounded wherever it is in a type (%#)", (type) => {
    const validator = validatorOf(type as never);
    expect(validator.safeParse([SENTENCE]).success).toBe(false);
    expect(validator.safeParse(["two words"]).success).toBe(true);
  });

  it.each([/^\p{Lu}\p{Ll}+-\d$/u, /^(?!x)\p{Lu}\P{N}+-\d$/u, /^[\p{Script=Latin}]+-\d$/u])(
    "with a Unicode class means that class: %s",
    async (pattern) => {
      expect((await (await answering(pattern, "Émile-1")).run()).status).toBe("done");
      expect((await (await answering(pattern, "p{Lu}p{Ll}-1")).run()).status).toBe("failed");
    },
  );

  it("accepts exactly what JavaScript's own engine does", () => {
    const atom = fc.constantFrom(
      ..."a é . \\s \\S \\w \\W \\d \\b [^a] [\\s\\d] [^\\s] [^] (a|1) \\n \\. / $ ^".split(" "),
    );
    const piece = fc
      .tuple(atom, fc.constantFrom("", "", "*", "+?", "{2}"))
      .map(([one, count]) => `(?:${one})${count}`);
    const text = fc.string({
      unit: fc.constantFrom(...Array.from("aé1 ./\n\r\v\u00a0\u2028\ufeff😀")),
      maxLength: 4,
    });
    const agrees = fc.property(
      fc.array(piece, { maxLength: 3 }),
      fc.array(text, { minLength: 20 }),
      (pieces, texts) => {
        const pattern = `^${pieces.join("")}$`;
        const validator = validatorOf({ type: "string", pattern });
        for (const value of texts)
          expect(validator.safeParse(value).success).toBe(new RegExp(pattern).test(value));
      },
    );
    fc.assert(agrees, { seed: 16, numRuns: 300 });
  });
});
