import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { never } from "../support/endpoint.js";
import { httpServer, overStdio, refused, sampled, slowEndpoint, soon, TASKS } from "../support/mcp.js";

const withTool = (
  run: string,
  top = "",
  more = "",
) => `import { defineTool } from "awf"; import { z } from "zod"; ${top}
  export const odd = defineTool({ name: "odd", description: "Odd.", input: z.object({}), run: ${run}, ${more} });`;
const calling = {
  name: "x",
  state: { out: "string" },
  output: "out",
  start: "a",
  nodes: { a: { tool: "odd", args: {}, writes: "out", next: "done" } },
};

it("starts a new run for a repeat whose file has changed, and joins one that spells its path otherwise", async () => {
  const server = await slowEndpoint();
  const space = workspace({ "a.md": "One." }, server.env);
  const { call } = await overStdio(space, ["--allow-dir", "."]);
  const start = (path) => call("agent", { goal: "slow", files: [path], waitSeconds: 0 });
  const first = await start("a.md");
  expect((await start(pathToFileURL(join(space.cwd, "a.md")).href)).run).toBe(first.run);
  writeFileSync(join(space.cwd, "a.md"), "Two.");
  expect((await start("a.md")).run).not.toBe(first.run);
});

it("does not take a broken connection for an answer that was seen", async () => {
  const server = await slowEndpoint();
  const { url, join } = await httpServer(workspace({}, server.env));
  const { call, transport } = await join();
  const headers = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    "mcp-session-id": transport.sessionId,
  };
  const post = request(url, { method: "POST", headers }).on("error", () => {});
  post.end(
    JSON.stringify({
      jsonrpc: "2.0",
      id: "lost",
      method: "tools/call",
      params: { name: "parallel", arguments: TASKS },
    }),
  );
  await soon(() => expect(server.requests).toHaveLength(2));
  post.destroy();
  await call("run_list");
  server.open();
  await soon(async () => expect((await call("run_list")).text).toMatch(/^done/));
  expect((await call("parallel", TASKS)).status).toBe("done");
  expect(server.requests).toHaveLength(2);
});

it("cancels a run whose resume is still loading its tools", async () => {
  const server = await slowEndpoint();
  const tools = withTool("() => 'x'", "await new Promise((wake) => setTimeout(wake, 1000));");
  const space = workspace({ "t.mjs": tools }, { ...server.env, AWF_TOOLS: "t.mjs" });
  const { run } = (
    await space.awf(["run", "slow", "-w", "agent", "--tools", "odd", "--max-calls", "0", "--json"])
  ).json();
  const { call } = await overStdio(space);
  await call("run_list");
  const resumed = call("run_resume", { run, maxCalls: 5 });
  await new Promise((wake) => setTimeout(wake, 300));
  expect((await call("run_cancel", { run })).status).toBe("cancelled");
  expect((await resumed).status).toBe("cancelled");
});

it("outlives a tool that throws from a timer, and a workflow that never loads", async () => {
  const tools = withTool("() => (setTimeout(() => { throw new Error('late'); }), 'fine')");
  const files = {
    "t.mjs": tools,
    "home/workflows/stuck.mjs": "await new Promise(() => setInterval(() => {}, 1000));",
  };
  const { call } = await overStdio(workspace(files, { AWF_TOOLS: "t.mjs", AWF_HOME: "home" }));
  expect((await call("workflow_run", { spec: calling })).output).toBe("fine");
  expect((await call("calculator", { expression: "6*7" }, { timeout: 5000 })).text).toContain("42");
});

it("refuses a caller's pattern, and a list of paths for items, and leaves settings out of a folder", async () => {
  const { call } = await overStdio(workspace({ "n/a.md": "Apples are red.", "n/config.yaml": "key: hush" }), [
    "--allow-dir",
    "n",
  ]);
  const evil = { type: "string", pattern: "^(a+)+$" };
  const inner = { ...calling, input: { goal: evil } };
  for (const spec of [
    inner,
    { ...calling, nodes: { a: { call: inner, args: { goal: "a" }, writes: "out", next: "done" } } },
  ])
    expect(await call("workflow_plan", { spec })).toMatchObject(refused(/not accept a pattern/));
  expect(
    await call("agent", { goal: "a", schema: { type: "object", properties: { a: evil } } }),
  ).toMatchObject(refused(/not accept a pattern/));
  expect(await call("map_reduce", { goal: "Sum up", items: ["a.md"] })).toMatchObject(
    refused(/look like paths/),
  );
  const { status, output } = await call("map_reduce", { goal: "Sum up", items: "n" });
  expect(status).toBe("done");
  expect(output).toMatch(/Apples/);
  expect(output).not.toMatch(/hush/);
});

it("names tools and the operator, and not commands that would pass its ceilings", async () => {
  const { call } = await overStdio(workspace(), ["--max-calls", "1"]);
  const { text, next } = await call("parallel", TASKS);
  expect(text).not.toContain("awf resume");
  expect(next).toContain("only its operator");
  expect(await call("run_wait", { run: "none" })).toMatchObject(refused(/with run_list/));
  const lent = await overStdio(workspace(), ["--max-usd", "1"], { sample: () => sampled("Hi.") });
  expect(await lent.call("agent", { goal: "Hi" })).toMatchObject(refused(/prices set host.*operator/s));
});

it("answers in time when nobody fills the form for a direct call", async () => {
  const space = workspace({ "awf.yaml": "permissions: { ask: [calculator] }" });
  const { call } = await overStdio(space, ["--wait-seconds", "1"], { elicit: never });
  expect(await call("calculator", { expression: "1" })).toMatchObject(refused(/needs a person's approval/));
});

it("takes no client's word for its roots where a token is set, even on loopback", async () => {
  const token = "a-long-and-secret-token";
  const space = workspace({ "a.md": "One." }, { AWF_SERVER_TOKEN: token });
  const { call } = await (await httpServer(space)).join(
    { roots: [space.cwd] },
    { requestInit: { headers: { authorization: `Bearer ${token}` } } },
  );
  expect(await call("agent", { goal: "Read", files: ["a.md"] })).toMatchObject(
    refused(/outside the folders/),
  );
});

it("refuses a spec that is too large to check, and goes on serving", async () => {
  const { call } = await overStdio(workspace({}, { NODE_OPTIONS: "--max-old-space-size=512" }));
  const keys = (count) => Array.from({ length: count }, (_, index) => `k${index}`);
  const fields = Object.fromEntries(keys(600).map((key) => [key, "string"]));
  for (const [spec, message] of [
    [keys(30_000).join(": 1\n"), /limit of 10,000 keys/],
    ["[".repeat(900_000), /limit is 200 levels/],
    [`# ${"x".repeat(2_000_000)}`, /at most 1 MB of YAML/],
    [{ ...calling, description: keys(30_000) }, /at most 20,000 parts/],
    [{ name: "x", input: fields, output: "k0", start: "a", nodes: { a: { next: "done" } } }, /500 fields/],
  ] as const)
    expect(await call("workflow_plan", { spec })).toMatchObject(refused(message));
  expect((await call("calculator", { expression: "6*7" })).text).toContain("42");
});

it("refuses a template that repeats a large value, and a glob that is slow to match", async () => {
  const { call } = await overStdio(workspace({ [`n/${"a".repeat(200)}`]: "A" }), ["--allow-dir", "n"]);
  const nodes = { a: { set: { out: "{{goal}}".repeat(5000) }, next: "done" } };
  const spec = { ...calling, input: { goal: "string" }, nodes };
  expect((await call("workflow_run", { spec, input: { goal: "x".repeat(1_000_000) } })).text).toMatch(
    /repeats {{goal}} beyond the limit/,
  );
  expect(await call("map_reduce", { goal: "Sum up", items: `n/${"*a".repeat(12)}*b` })).toMatchObject(
    refused(/Finding the files took longer/),
  );
});
