import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { describe, expect, it, onTestFinished } from "vitest";
import { BIN, workspace } from "../support/command.js";
import {
  echo,
  httpServer,
  IN_HOME,
  type Offers,
  overStdio,
  PAYING,
  sampled,
  slowEndpoint,
  soon,
  TASKS,
} from "../support/mcp.js";
import { folder, HANDBOOK } from "../support/scratch.js";

const VERSION = "2026-07-28";
const APPROVE = { action: "accept", content: { approve: true } };
const ASKING = `name: order
state: { size: { enum: [small, large] } }
output: size
start: choose
nodes: { choose: { ask: "Which size?", writes: size, next: done } }`;

async function pinned(space, over: string, { roots, sample, elicit }: Offers = {}, flags: string[] = []) {
  const capabilities = { roots: roots && {}, sampling: sample && {}, elicitation: elicit && {} };
  const client = new Client(
    { name: "test", version: "1" },
    { capabilities, versionNegotiation: { mode: { pin: VERSION } } },
  );
  const { signal } = new AbortController();
  if (roots)
    client.setRequestHandler("roots/list", () => ({
      roots: roots.map((root) => ({ uri: pathToFileURL(root).href })),
    }));
  if (sample) client.setRequestHandler("sampling/createMessage", ({ params }) => sample(params, signal));
  if (elicit) client.setRequestHandler("elicitation/create", ({ params }) => elicit(params, signal));
  const command = {
    command: process.execPath,
    args: [BIN, "serve", ...flags],
    cwd: space.cwd,
    env: space.environment,
  };
  await client.connect(
    over === "http"
      ? new StreamableHTTPClientTransport((await httpServer(space, flags)).url)
      : new StdioClientTransport(command),
  );
  onTestFinished(() => client.close());
  const call = async (name: string, args = {}) => {
    const reply: any = await client.callTool({ name, arguments: args });
    return { ...reply, ...reply.structuredContent, text: reply.content[0].text };
  };
  return { client, call };
}

const metaOf = (capabilities) => ({
  "io.modelcontextprotocol/protocolVersion": VERSION,
  "io.modelcontextprotocol/clientCapabilities": capabilities,
});

/** Sends single requests as the revision's text describes them, and returns each one's result or error. */
const byHand =
  (url: URL, capabilities = {}) =>
  async (method: string, params) => {
    const headers = {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": VERSION,
      "mcp-method": method,
      "mcp-name": params.name ?? params.taskId,
    };
    const body = JSON.stringify({
      jsonrpc: "2.0",
      id: 1,
      method,
      params: { ...params, _meta: metaOf(capabilities) },
    });
    const { result, error } = (await (await fetch(url, { method: "POST", headers, body })).json()) as any;
    return result ?? { error };
  };

describe.each(["stdio", "http"])("a client of 2026-07-28 over %s", (over) => {
  it("approves, denies and dismisses a call, answers a typed question, and hears of a new tool", async () => {
    const space = workspace(
      {
        ...PAYING,
        "home/workflows/order.yaml": ASKING,
        "home/config.yaml": "permissions: { ask: [calculator] }",
      },
      IN_HOME,
    );
    const answer = (answer) => ({ action: "accept", content: { answer } });
    const replies = [
      APPROVE,
      { action: "decline" },
      { action: "cancel" },
      answer("huge"),
      answer("large"),
      APPROVE,
    ];
    const forms: any[] = [];
    const { call, client } = await pinned(space, over, { elicit: (form) => replies[forms.push(form) - 1] });
    expect(await call("refund", { amount: 5 })).toMatchObject({
      status: "done",
      output: "Paid 5",
      effects: [{ tool: "pay", calls: 1 }],
    });
    expect(await call("refund", { amount: 6 })).toMatchObject({ status: "failed", effects: [] });
    expect(await call("refund", { amount: 7 })).toMatchObject({
      status: "waiting",
      text: expect.stringContaining("awf approve"),
    });
    expect((await call("order")).output).toBe("large");
    expect((await call("calculator", { expression: "6*7" })).text).toBe("42");
    expect(forms[0].message).toBe('awf wants to call: pay {"amount":5}');
    expect(forms[4]).toMatchObject({
      message: expect.stringMatching(/does not answer.*Which size\?/s),
      requestedSchema: { properties: { answer: { enum: ["small", "large"] } } },
    });

    const changes: unknown[] = [];
    client.setNotificationHandler("notifications/tools/list_changed", (change) => void changes.push(change));
    await client.listen({ toolsListChanged: true });
    writeFileSync(join(space.cwd, "home/workflows/echo.yaml"), echo("echo"));
    await soon(() => expect(changes).not.toEqual([]));
  });

  it("lends its model for more rounds than one call has, and its roots", async () => {
    const docs = folder(HANDBOOK);
    let asked = 0;
    const { call } = await pinned(workspace(), over, {
      roots: [docs],
      sample: () => sampled(`Reply ${++asked}.`),
    });
    let result = await call("parallel", {
      tasks: Array.from({ length: 11 }, (_, n) => `Task ${n}`),
      concurrency: 1,
    });
    expect(result.status).toBe("running");
    result = await call("run_wait", { run: result.run });
    expect([result.status, result.provider, asked]).toEqual(["done", "host", 11]);
    expect((await call("knowledge_search", { query: "plants", docs: [join(docs, "docs")] })).text).toContain(
      "office.txt",
    );
    expect((await call("knowledge_search", { query: "plants", docs: [folder(HANDBOOK)] })).text).toContain(
      "outside the folders",
    );
  });

  it("joins its run when it repeats a call", async () => {
    const model = await slowEndpoint();
    const { call } = await pinned(workspace({}, model.env), over, {}, ["--wait-seconds", "0"]);
    const [first, second] = [await call("parallel", TASKS), await call("parallel", TASKS)];
    expect([first.status, second.run]).toEqual(["running", first.run]);
    model.open();
    expect(await call("run_wait", { run: first.run, waitSeconds: 30 })).toMatchObject({
      status: "done",
      usage: { attempts: 2 },
    });
  });
});

it("a client of 2025 approves the same workflow", async () => {
  const { call } = await overStdio(workspace(PAYING, IN_HOME), [], { elicit: () => APPROVE });
  expect((await call("refund", { amount: 5 })).output).toBe("Paid 5");
});

it("a state is used once, for its own call, and no response counts without one", async () => {
  const send = byHand((await httpServer(workspace(PAYING, IN_HOME))).url, { elicitation: {} });
  const refund = (amount, more = {}) =>
    send("tools/call", { name: "refund", arguments: { amount }, ...more });
  const { requestState, inputRequests } = await refund(5);
  const inputResponses = { [Object.keys(inputRequests)[0]]: APPROVE };
  expect((await refund(5, { inputResponses })).resultType).toBe("input_required");
  expect((await refund(500, { requestState, inputResponses })).error.code).toBe(-32_602);
  expect((await refund(5, { requestState, inputResponses })).structuredContent.effects).toEqual([
    { tool: "pay", calls: 1 },
  ]);
  expect((await refund(5, { requestState, inputResponses })).error.code).toBe(-32_602);
});

it("a long run is a task, which outlives its server", async () => {
  const model = await slowEndpoint();
  const space = workspace({}, model.env);
  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const first = await httpServer(space, ["--wait-seconds", "0"]);
  const { taskId, ...task } = await byHand(first.url, capabilities)("tools/call", {
    name: "parallel",
    arguments: TASKS,
  });
  expect(task).toMatchObject({ resultType: "task", status: "working" });
  await soon(() => expect(model.requests).toHaveLength(2));
  first.child.kill("SIGTERM");
  await first.ended;

  model.open();
  const send = byHand((await httpServer(space)).url, capabilities);
  await soon(async () =>
    expect(await send("tasks/get", { taskId })).toMatchObject({
      status: "completed",
      result: { structuredContent: { run: taskId, status: "done" } },
    }),
  );
});

it("a call that is open when stdin closes is answered", async () => {
  const server = workspace().start(["serve"]);
  const params = { name: "calculator", arguments: { expression: "6*7" }, _meta: metaOf({}) };
  server.child.stdin.end(JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params }));
  expect((await server.ended).json().result).toMatchObject({
    resultType: "complete",
    content: [{ text: "42" }],
  });
});
