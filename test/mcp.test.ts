import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { describe, expect, it, onTestFinished } from "vitest";
import { BIN, workspace } from "./support/command.js";
import { folder, HANDBOOK } from "./support/scratch.js";

async function connect(env = {}) {
  const { cwd, environment } = workspace({ ...HANDBOOK, ".env": "KEY=secret" }, env);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(
    new StdioClientTransport({
      command: process.execPath,
      args: [BIN, "serve", "--docs", "docs"],
      cwd,
      env: environment,
    }),
  );
  onTestFinished(() => client.close());
  const call = async (name, args) => {
    const reply: any = await client.callTool({ name, arguments: args });
    return { ...reply, text: reply.content[0].text };
  };
  return { client, call };
}

describe("awf serve", () => {
  it("lists and calls the workflow and the five tools", async () => {
    const { client, call } = await connect();
    const { tools } = await client.listTools();
    expect(tools.map(({ name }) => name)).toEqual([
      "supervisor",
      "map_reduce",
      "swarm",
      "hive",
      "orchestrator",
      "parallel",
      "pipeline",
      "delegate",
      "crew",
      "refine",
      "agent",
      "auto",
      "knowledge_search",
      "calculator",
      "draft_brief",
      "memory_recall",
      "memory_store",
    ]);
    expect(tools[0].inputSchema).toMatchObject({
      required: ["goal"],
      properties: { maxSteps: { default: 8 }, thread: {}, maxUsd: {} },
    });
    expect(JSON.stringify(tools)).not.toMatch(/\$ref|\$schema/);

    const brief = await call("supervisor", { goal: "How often is a charge retried?", thread: "t" });
    expect(brief.structuredContent).toMatchObject({ status: "done", thread: "t", provider: "offline" });
    expect(brief.text).toMatch(/^done · .*three times/s);
    expect((await call("supervisor", { goal: "charge", maxSteps: 1 })).structuredContent.status).toBe(
      "exhausted",
    );
    expect((await call("map_reduce", { items: "docs" })).structuredContent.usage.calls).toBe(3);
    const review = await call("hive", {
      goal: "Judge the retries",
      files: ["docs/retries.md"],
      departments: ["a"],
      waves: 1,
    });
    expect(review.text).toMatch(/2 calls.*## Findings.*three times/s);
    expect((await call("knowledge_search", { query: "plants" })).text).toContain("[docs/office.txt:1]");
    expect((await call("calculator", { expression: "6*7" })).text).toBe("42");
    expect((await call("draft_brief", { goal: "g", findings: [{ text: "f" }] })).text).toContain("- f");
    await call("memory_store", { text: "Ana likes tea", namespace: "ana" });
    expect((await call("memory_recall", { query: "tea", namespace: "ana" })).text).toContain("Ana likes tea");
  });

  it("answers bad calls with the reason, and keeps serving", async () => {
    const { call } = await connect();
    const refusal = (text) => ({ isError: true, text: expect.stringMatching(text) });
    expect(await call("supervisor", { goal: "" })).toMatchObject(refusal(/is empty/));
    expect(await call("supervisor", { goal: "x", out: "y" })).toMatchObject(refusal(/no argument "out"/));
    expect(await call("knowledge_search", { query: "x", docs: [folder(HANDBOOK)] })).toMatchObject(
      refusal(/outside the folders/),
    );
    for (const items of [folder(HANDBOOK), `${folder(HANDBOOK)}/**/*.md`]) {
      expect(await call("map_reduce", { items })).toMatchObject(refusal(/outside the folders/));
    }
    expect(await call("calculator", { expression: "pi" })).toMatchObject(refusal(/is a name/));
    await expect(call("nothing", {})).rejects.toThrow(/no tool "nothing"/);
  });

  it("keeps its own documents, caps and hidden files from a caller", async () => {
    const { call } = await connect({ AWF_MAX_CALLS: "1" });
    expect((await call("knowledge_search", { query: "plants", docs: [] })).text).toContain("Mondays");
    expect((await call("knowledge_search", { query: "KEY", docs: [".env"] })).text).toMatch(/is hidden/);
    expect((await call("map_reduce", { items: ".e*" })).text).toMatch(/is hidden/);
    expect((await call("supervisor", { goal: "x", maxCalls: 99 })).structuredContent.usage.calls).toBe(1);
  });

  it.each(["\n", ""])("answers one piped line ending in %j before it exits", async (ending) => {
    const { child, ended } = workspace().start(["serve"]);
    const params = { name: "supervisor", arguments: { goal: "What is a budget?" } };
    child.stdin.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }) + ending);
    const { code, json } = await ended;
    expect(code).toBe(0);
    expect(json()).toMatchObject({ id: 1, result: { structuredContent: { status: "done" } } });
  });
});
