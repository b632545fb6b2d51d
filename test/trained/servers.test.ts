// What awf must get right about real servers, whatever their model replies.
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { agent, defineTool } from "../../src/index.js";
import { workspace } from "../support/command.js";
import { runtime } from "../support/scratch.js";
import { recording, TARGETS } from "./servers.js";

const asking = agent({ system: "Answer in one short sentence.", tools: [] });
/** These models have a token for every digit, which no count of words can foresee. */
const digits = (count) => `${7n ** BigInt(2 * count)}`.slice(0, count);

describe.each(Object.keys(TARGETS))("%s", (target: any) => {
  // A small model sometimes rambles until its reply is cut off, which doctor rightly reports as a failure.
  it("passes awf doctor, which gets the window from the server and takes the model as free", {
    retry: 2,
  }, async () => {
    const { awf } = workspace({}, (await recording(target)).env);
    const { checks } = (await awf(["doctor", "--json"])).json();
    // Anthropic's API has the schema in the prompt alone, which a small model may not follow.
    const mayFail = (name) => target.includes("Anthropic") && name.includes("structured");
    expect(checks.filter(({ ok, name }) => !ok && !mayFail(name))).toEqual([]);
    expect(checks.at(-1).detail).toMatch(/context window is [\d,]+ tokens, according to its server/);
    expect((await awf(["prices", "--json"])).json().models).toMatchObject([{ source: "local", input: 0 }]);
  });

  it.each([false, true])("never has a reply at its limit pass for whole, with stream %s", async (stream) => {
    const awf = runtime({ env: (await recording(target)).env, maxOutputTokens: 4, stream });
    expect(await awf.run(asking, { goal: "Name the seven days of the week." })).toMatchObject({
      status: "exhausted",
      code: "cut_off",
    });
  });

  it("refuses a prompt far beyond the window at no cost", async () => {
    const { env, replies } = await recording(target);
    const awf = runtime({ env });
    await awf.plan(asking, { goal: "Hello." });
    const [{ contextTokens }] = await awf.models();
    const messages = [{ role: "user" as const, content: "word ".repeat(2 * contextTokens!) }];
    const { code, reason } = await awf.run(asking, { goal: "Hello.", messages });
    expect({ code, reason, replies }).toEqual({
      code: "rejected",
      reason: expect.stringMatching(/OLLAMA_CONTEXT_LENGTH|--ctx-size/),
      replies: [],
    });
  });

  it.for([false, true])(
    "pays a refund once, after its approval, with stream %s",
    async (stream, { skip }) => {
      const paid: unknown[] = [];
      const refund = defineTool({
        name: "refund",
        description: "Pays an order back.",
        input: z.object({ order: z.coerce.string() }),
        approval: "required",
        run: (args) => `The order ${paid.push(args) && args.order} is paid back.`,
      });
      const awf = runtime({
        env: (await recording(target)).env,
        stream,
        temperature: 0,
        maxOutputTokens: 200,
      });
      const shop = agent({
        system: "You work in a shop. Use your tools, then answer briefly.",
        tools: [refund],
      });
      const { waiting } = await awf.run(shop, { goal: "Call refund for the order 1042." });
      expect(paid).toEqual([]);
      if (waiting.length === 0) return skip("The model did not call the tool.");
      const { effects, usage } = await awf.approve(waiting[0].id);
      expect({ paid, effects }).toEqual({
        paid: [{ order: "1042" }],
        effects: [{ tool: "refund", calls: 1 }],
      });
      expect(usage.calls).toBeGreaterThan(1);
    },
  );
});

describe("Ollama, which cuts a prompt without a word", () => {
  const told = {
    code: "rejected",
    reason: expect.stringMatching(/4,096 tokens.*dropped.*OLLAMA_CONTEXT_LENGTH/),
  };

  it("has a message that it shortened named as the cause", async () => {
    const awf = runtime({ env: (await recording("Ollama")).env, maxOutputTokens: 300, temperature: 0 });
    expect(
      await awf.run(asking, { goal: `${digits(4200)}\n\nWhat is the capital of France?` }),
    ).toMatchObject(told);
  });

  it("has an earlier message that it dropped named as the cause", async () => {
    const awf = runtime({ env: (await recording("Ollama")).env, maxOutputTokens: 300, temperature: 0 });
    const messages = [
      { role: "user" as const, content: digits(4200) },
      { role: "assistant" as const, content: "I see." },
    ];
    expect(await awf.run(asking, { goal: "What is the capital of France?", messages })).toMatchObject(told);
  });
});

it("a map on a small window holds a token cap, as the server counts tokens", async () => {
  const { env, replies } = await recording("Ollama");
  const items = Array.from({ length: 40 }, (_, index) => `Order ${digits(100)}${index} came late.`);
  const { code } = await runtime({ env }).run("map-reduce", { items }, { caps: { maxTokens: 3000 } });
  const billed = replies.reduce((sum, { input, output }) => sum + input + output, 0);
  expect({ code, isSpent: billed > 0, isHeld: billed <= 3000 }).toEqual({
    code: "cap",
    isSpent: true,
    isHeld: true,
  });
});
