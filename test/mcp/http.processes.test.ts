import { request } from "node:http";
import { text } from "node:stream/consumers";
import { Client as Client2, StreamableHTTPClientTransport as Http2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { describe, expect, it, onTestFinished } from "vitest";
import { BIN, workspace } from "../support/command.js";
import { never } from "../support/endpoint.js";
import { connect, httpServer, refused, sampled, slowEndpoint, soon, TASKS } from "../support/mcp.js";
import { folder, HANDBOOK } from "../support/scratch.js";

const TOKEN = "a-long-and-secret-token";
const INITIALIZE = {
  method: "initialize",
  params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "t", version: "1" } },
};

function send(url: URL, headers = {}, message: object = INITIALIZE, method = "POST") {
  const usual = { "content-type": "application/json", accept: "application/json, text/event-stream" };
  return new Promise<any>((resolve, reject) => {
    request(url, { method, headers: { ...usual, ...headers } }, (response) =>
      resolve(
        text(response).then((body) => ({ status: response.statusCode, headers: response.headers, body })),
      ),
    )
      .on("error", reject)
      .end(method === "POST" ? JSON.stringify({ jsonrpc: "2.0", id: 1, ...message }) : undefined);
  });
}

describe("clients", () => {
  it("of both transports run workflows side by side, and lose none", async () => {
    const { url, join } = await httpServer(workspace(), ["--path", "/a/b"]);
    expect(url.href).toMatch(/^http:\/\/127.0.0.1:\d+\/a\/b$/);
    const clients = await Promise.all([
      connect(new SSEClientTransport(new URL("/sse", url))),
      ...Array.from({ length: 7 }, () => join()),
    ]);
    const goals = Array.from({ length: 40 }, (_, index) => `Item ${index} is here.`);
    const results = await Promise.all(goals.map((goal, index) => clients[index % 8].call("agent", { goal })));
    expect(results.map(({ output }) => output)).toEqual(goals.map((goal) => `- ${goal}`));
  });

  it("of the 2.x SDK run a workflow over stdio and over HTTP", async () => {
    const space = workspace();
    const stdio = new Stdio2({
      command: process.execPath,
      args: [BIN, "serve"],
      cwd: space.cwd,
      env: space.environment,
    });
    for (const transport of [stdio, new Http2((await httpServer(space)).url)]) {
      const client = new Client2({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
      await client.connect(transport);
      onTestFinished(() => client.close());
      expect((await client.listTools()).tools).toHaveLength(26);
      const reply = await client.callTool({ name: "supervisor", arguments: { goal: "What is a budget?" } });
      expect(reply.structuredContent).toMatchObject({ status: "done" });
    }
  });

  it("join each other's start only on a thread, and a run outlives its client", async () => {
    const model = await slowEndpoint();
    const { join } = await httpServer(workspace({}, model.env), ["--wait-seconds", "0"]);
    const [a, b] = [await join(), await join()];
    const runs = async (args) =>
      (await Promise.all([a, b].map(({ call }) => call("parallel", args)))).map(({ run }) => run);
    expect(new Set(await runs(TASKS)).size).toBe(2);
    const [run, same] = await runs({ ...TASKS, thread: "t" });
    expect(same).toBe(run);
    await Promise.all([a, b].map(({ transport }) => transport.terminateSession()));
    model.open();
    expect(await (await join()).call("run_wait", { run, waitSeconds: 30 })).toMatchObject({
      status: "done",
      usage: { attempts: 2 },
    });
  });

  it("lend each their own model, and another can take over from one that has gone", async () => {
    const { join } = await httpServer(workspace());
    let asked = 0;
    const [silent, other, plain] = [
      await join({ sample: () => (asked++, never()) }),
      await join({ sample: () => sampled("Mine.") }),
      await join(),
    ];
    const { run } = await silent.call("agent", { goal: "Hi.", waitSeconds: 0 });
    expect((await other.call("agent", { goal: "Hi." })).output).toBe("Mine.");
    await soon(() => expect(asked).toBe(1));
    await silent.transport.terminateSession();
    await soon(async () =>
      expect(await plain.call("run_wait", { run })).toMatchObject({ status: "interrupted", code: "missing" }),
    );
    expect(await other.call("run_wait", { run })).toMatchObject({ status: "done", output: "Mine." });
  });

  it("are asked on their next call if they keep no stream open", async () => {
    const { join } = await httpServer(workspace());
    const withoutStream = (url, init) =>
      init.method === "GET" ? Promise.resolve(new Response(null, { status: 405 })) : fetch(url, init);
    const { call } = await join({ sample: () => sampled("Late.") }, { fetch: withoutStream });
    const { run } = await call("pipeline", { goal: "Hi.", agents: ["writer", "writer"], waitSeconds: 0 });
    expect((await call("run_wait", { run })).output).toBe("Late.");
  });

  it("get an answer when the server is stopped", async () => {
    const model = await slowEndpoint();
    const { join, child, ended } = await httpServer(workspace({}, model.env));
    const reply = (await join()).call("parallel", TASKS);
    await soon(() => expect(model.requests).toHaveLength(2));
    child.kill("SIGTERM");
    expect((await reply).status).toBe("interrupted");
    expect((await ended).code).toBe(0);
  });

  it("get 404 once they have been idle too long", async () => {
    const { url } = await httpServer(workspace(), ["--idle-seconds", "0.2"]);
    const id = { "mcp-session-id": (await send(url)).headers["mcp-session-id"] };
    await new Promise((resolve) => setTimeout(resolve, 1000));
    expect(await send(url, id, { method: "ping" })).toMatchObject({
      status: 404,
      body: expect.stringContaining("Initialize again"),
    });
    expect((await send(url, {}, { method: "ping" })).status).toBe(400);
    expect((await send(new URL("/messages?sessionId=x", url))).status).toBe(404);
  });
});

describe("the guard", () => {
  it("turns away other hosts, other pages and large bodies, on every path", async () => {
    const page = "https://app.example";
    const { url } = await httpServer(workspace(), ["--allow-origin", page]);
    const statusWith = async (headers, path = "/mcp", message?) =>
      (await send(new URL(path, url), headers, message)).status;
    for (const path of ["/mcp", "/sse", "/messages"]) {
      for (const headers of [
        { host: "rebound.example" },
        { host: "localhost.example" },
        { origin: "http://other.example" },
        { origin: "http://localhost:1" },
        { origin: "null" },
      ])
        expect(await statusWith(headers, path)).toBe(403);
    }
    expect(await statusWith({ host: `localhost:${url.port}`, origin: `http://localhost:${url.port}` })).toBe(
      200,
    );
    expect(await send(url, { origin: page }, {}, "OPTIONS")).toMatchObject({
      status: 204,
      headers: { "access-control-allow-origin": page },
    });
    expect(await statusWith({ "content-length": "5000000" })).toBe(413);
  });

  it("needs a token beyond loopback, and then takes no client's word for its roots", async () => {
    const space = workspace({}, { AWF_SERVER_TOKEN: TOKEN });
    for (const flags of [
      ["--host", "0.0.0.0"],
      ["--allow-host", "awf.example"],
    ]) {
      expect(await workspace().awf(["serve", "--http", "--port", "0", ...flags])).toMatchObject({
        code: 2,
        stderr: expect.stringContaining("AWF_SERVER_TOKEN"),
      });
    }
    const { url, join } = await httpServer(space, ["--allow-host", "awf.example", "--toolsets", "health"]);
    const headers = { authorization: `Bearer ${TOKEN}` };
    expect((await send(url, {})).status).toBe(401);
    expect((await send(url, { authorization: "Bearer wrong" })).status).toBe(401);
    expect((await send(url, { ...headers, host: "awf.example" })).status).toBe(200);
    expect((await send(new URL("/sse", url), {}, {}, "GET")).status).toBe(401);

    const root = folder(HANDBOOK);
    const { call } = await join({ roots: [root] }, { requestInit: { headers } });
    expect(await call("map_reduce", { items: root })).toMatchObject(refused(/outside the folders/));
    expect((await call("health")).text).not.toContain(TOKEN);
    const local = await (await httpServer(workspace())).join({ roots: [root] });
    expect((await local.call("map_reduce", { items: root })).status).toBe("done");
  });

  it("names what is wrong with its flags", async () => {
    const space = workspace();
    const { url } = await httpServer(space);
    const complaint = async (flags: string[], where = space) => (await where.awf(["serve", ...flags])).stderr;
    expect(await complaint(["--http", "--port", url.port])).toMatch(/in use/);
    expect(await complaint(["--port", "0"])).toMatch(/--port needs --http/);
    expect(await complaint(["--toolsets", "agent"])).toMatch(/"agents"/);
    expect(await complaint(["--allow-dir", "none"])).toMatch(/no folder/);
    expect(await complaint([], workspace({ ".env": `AWF_SERVER_TOKEN=${TOKEN}` }))).toMatch(/awf trust/);
  });
});
