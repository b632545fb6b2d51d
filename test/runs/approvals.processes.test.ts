import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { describe, expect, it, onTestFinished } from "vitest";
import { nextOf } from "../support/acting.js";
import { BIN, ROOT, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";

it("the support swarm refunds once, after a restart, however many processes approve at once", async () => {
  const { launch } = workspace();
  const service = (...args) =>
    launch(process.execPath, [join(ROOT, "examples/apps/support-swarm.mjs"), ...args]).ended;
  const { stdout } = await service("ask", "Order A-17 came broken");
  const [, id] = /WAITING (\w+) refund \{"order":"A-17","cents":4200\}/.exec(stdout) ?? [];
  expect(stdout).not.toContain("REFUND");

  const ends = await Promise.all([1, 2, 3].map(() => service("approve", id)));
  const [winner, ...others] = ends.toSorted((a, b) => a.code - b.code);
  expect(winner.stdout).toMatch(/^REFUND 4200 cents for A-17 to customer-7.*\ndone: Your \$42/);
  expect(others).toMatchObject(
    Array(2).fill({ code: 1, stdout: "", stderr: expect.stringContaining("approved by support lead at") }),
  );
});

const MODULE = `
import { appendFileSync } from "node:fs";
import { defineTool } from "awf";
import { z } from "zod";

export const pay = defineTool({
  name: "pay",
  description: "Pays.",
  input: z.object({ cents: z.number() }),
  effect: process.env.EFFECT,
  approval: "required",
  run({ cents }, { idempotencyKey }) {
    appendFileSync("paid", idempotencyKey + "\\n");
    if (process.env.DIE) process.kill(process.pid, "SIGKILL");
    return "paid " + cents;
  },
});`;

async function shop(env = {}, calls: [string, any][] = [["pay", { cents: 5 }]]) {
  const { baseUrl } = await endpoint(({ body }) => nextOf([calls], body.messages));
  const space = workspace(
    { "tools.ts": MODULE, "awf.yaml": "tools: ./tools.ts" },
    { AWF_BASE_URL: baseUrl, ...env },
  );
  await space.awf(["trust"]);
  const file = join(space.cwd, "paid");
  const start = async () =>
    (await space.awf(["run", "Pay", "-w", "agent", "--tools", "pay", "--json"])).json();
  return {
    ...space,
    start,
    paid: () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []),
  };
}

describe("a process that is killed between a tool's effect and its stored result", () => {
  it("leaves the outcome to a person", async () => {
    const { awf, start, paid } = await shop();
    const { run, waiting } = await start();
    await awf(["approve", waiting[0].id], { DIE: "1" });
    const resumed = await awf(["resume", run, "--json"]);
    expect(resumed.code).toBe(4);
    expect(resumed.json().code).toBe("unknown_outcome");
    const { stdout } = await awf([
      "resolve",
      resumed.json().waiting[0].id,
      "--done",
      "--result",
      '"by hand"',
    ]);
    expect(stdout).toBe("by hand\n");
    expect(paid()).toHaveLength(1);
  });

  it("repeats a call that is safe to repeat, with the same key", async () => {
    const { awf, start, paid } = await shop({ EFFECT: "idempotent" });
    const { run, waiting } = await start();
    await awf(["approve", waiting[0].id], { DIE: "1" });
    expect((await awf(["resume", run])).stdout).toBe("paid 5\n");
    expect(paid()).toEqual([paid()[0], paid()[0]]);
  });
});

it("two processes that decide two calls of one run at once lose neither", async () => {
  const { awf, start, paid } = await shop({}, [
    ["pay", { cents: 1 }],
    ["pay", { cents: 2 }],
  ]);
  const { run, waiting } = await start();
  await Promise.all([
    awf(["approve", waiting[1].id]),
    awf(["deny", waiting[0].id, "Too small", "--by", "Ana"]),
  ]);
  expect((await awf(["show", run, "--json"])).json()).toMatchObject({
    status: "done",
    output: expect.stringMatching(/Too small \| paid 2$/),
  });
  expect(paid()).toHaveLength(1);
  expect((await awf(["approvals", "--status", "denied"])).stdout).toMatch(
    /denied by Ana +pay \{"cents":1\}\n$/,
  );
});

it("over MCP, only a form that the host shows can approve", async () => {
  const { cwd, environment, paid } = await shop();
  const connect = async (...replies) => {
    const client = new Client(
      { name: "editor", version: "1" },
      { capabilities: replies.length > 0 ? { elicitation: {} } : {} },
    );
    const shown: string[] = [];
    if (replies.length > 0)
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => replies[shown.push(params.message) - 1]);
    await client.connect(
      new StdioClientTransport({ command: process.execPath, args: [BIN, "serve"], cwd, env: environment }),
    );
    onTestFinished(() => client.close());
    const call = (): Promise<any> =>
      client.callTool({ name: "agent", arguments: { goal: "Pay", tools: ["pay"] } });
    return { client, shown, call };
  };

  const plain = await connect();
  expect(
    (await plain.client.listTools()).tools.filter(({ name }) => /pay|approve|deny|resolve|answer/.test(name)),
  ).toEqual([]);
  expect((await plain.call()).content[0].text).toMatch(/^waiting.*awf approve \w{12}/s);

  const { shown, call } = await connect(
    { action: "cancel" },
    { action: "accept", content: { approve: false } },
    { action: "accept", content: { approve: true } },
  );
  expect((await call()).structuredContent.status).toBe("waiting");
  expect((await call()).structuredContent.output).toContain("denied");
  expect(paid()).toEqual([]);
  expect((await call()).structuredContent.output).toBe("paid 5");
  expect(paid()).toHaveLength(1);
  expect(shown[2]).toBe('awf wants to call: pay {"cents":5}');

  // A cancel does not wait for a form that nobody answers.
  const idle = await connect(new Promise(() => {}));
  const request = { name: "agent", arguments: { goal: "Pay", tools: ["pay"], waitSeconds: 0 } };
  const { run } = (await idle.client.callTool(request)).structuredContent as any;
  await expect.poll(() => idle.shown, { timeout: 10_000 }).toHaveLength(1);
  const cancelled = await idle.client.callTool({ name: "run_cancel", arguments: { run } });
  expect(cancelled.structuredContent).toMatchObject({ status: "cancelled" });
});
