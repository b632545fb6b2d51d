import { DynamicTool, tool } from "@langchain/core/tools";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { acting, calling } from "../support/acting.js";
import { runtime } from "../support/scratch.js";

describe("LangChain's tools", () => {
  const schemas = [
    z.object({ n: z.number() }),
    z3.object({ n: z3.number() }),
    { type: "object", properties: { n: { type: "number" } } },
  ];

  it.each(schemas)("work with a schema of each kind (%#)", async (schema) => {
    const double = tool(({ n }: any, { context }: any) => `${n * 2} for ${context.data}`, {
      name: "double",
      schema: schema as any,
    });
    const awf = runtime({
      model: calling([
        ["double", { n: 2 }],
        ["double", { n: "x" }],
      ]),
      tools: [double],
    });
    expect((await awf.run(acting([double]), {}, { data: "Ana" })).output).toMatch(
      /^4 for Ana \| Error: .*did not match/,
    );
    expect((await awf.tools()).tools.at(-1)).toMatchObject({
      effect: "once",
      input: { properties: { n: { type: "number" } } },
    });
  });

  it("are not left to match a slow pattern", async () => {
    const schema = { type: "object", properties: { text: { type: "string", pattern: "^([a-z]+ ?)+$" } } };
    const say = tool(() => "said", { name: "say", schema: schema as any, metadata: { effect: "none" } });
    const model = calling([
      ["say", { text: "two words" }],
      ["say", { text: `${"many words ".repeat(9)}.` }],
    ]);
    expect((await runtime({ model }).run(acting([say]), {})).output).toMatch(/^said \| Error: .*took longer/);
  });

  it("take their conduct from their metadata", async () => {
    const shout = new DynamicTool({
      name: "shout",
      description: "",
      func: async (text) => `${text}!`,
      metadata: { approval: "required" },
    });
    const awf = runtime({ model: calling([["shout", { input: "hi" }]]) });
    const { waiting } = await awf.run(acting([shout]), {});
    expect((await awf.approve(waiting[0].id)).output).toBe("hi!");
  });
});
