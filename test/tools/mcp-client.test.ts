import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { WebStandardStreamableHTTPServerTransport as Transport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { describe, expect, it, onTestFinished } from "vitest";
import { agent } from "../../src/index.js";
import { ROOT } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { soon } from "../support/mcp.js";
import { folder, runtime } from "../support/scratch.js";

const PNG =
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const text = (text) => ({ content: [{ type: "text", text }] });
const tool = (name, more = {}) => ({ name, inputSchema: { type: "object" }, ...more });

async function listening(fetch: (request: Request) => Response | Promise<Response>) {
  const server: any = serve({ fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false });
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A server on the 1.x SDK, which has a session for each client. */
function sessions(tools: any[], respond: (params) => any) {
  const open = new Map<string, { server: Server; transport: Transport }>();
  const fetch = async (request: Request) => {
    const id = request.headers.get("mcp-session-id");
    if (id)
      return (
        open.get(id)?.transport.handleRequest(request) ?? new Response("No such session.", { status: 404 })
      );
    const server = new Server(
      { name: "theirs", version: "1" },
      { capabilities: { tools: { listChanged: true } } },
    );
    server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
    server.setRequestHandler(CallToolRequestSchema, ({ params }) => respond(params));
    const transport = new Transport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void open.set(id, { server, transport }),
    });
    await server.connect(transport);
    return transport.handleRequest(request);
  };
  return { fetch, open };
}

/** Runs an agent that calls one of the server's tools, and answers with what it was given last. */
async function use(tools: any[], respond, call = { name: `s__${tools[0].name}`, args: {} }, options = {}) {
  const model = await endpoint(({ body: { messages } }) =>
    messages.length > 2 ? JSON.stringify(messages.at(-1).content) : { toolCalls: [call] },
  );
  const awf = runtime({
    baseUrl: model.baseUrl,
    model: "gpt-4o",
    mcpServers: { s: { url: await listening(sessions(tools, respond).fetch) } },
    ...options,
  });
  const result = await awf.run(agent({ system: "Work.", tools: ["s__*"] }), { goal: "Go." });
  return {
    awf,
    result,
    seen: JSON.parse(result.output as string),
    offered: model.requests[0].body.tools.map((one) => one.function),
  };
}

describe("a server's result", () => {
  it("is a success even if it does not fit the tool's output schema", async () => {
    const outputSchema = {
      type: "object",
      properties: { id: { type: "number" } },
      additionalProperties: false,
    };
    const { result, seen } = await use([tool("create", { outputSchema })], () => ({
      ...text('{"id":1,"more":2}'),
      structuredContent: { id: 1, more: 2 },
    }));
    expect([result.effects, seen]).toEqual([[{ tool: "s__create", calls: 1 }], '{"id":1,"more":2}']);
  });

  it.each([
    ["2 rows found.", { rows: ["Ana", "Bo"] }, '2 rows found.\n{"rows":["Ana","Bo"]}'],
    ["Build 1042 finished.", { exitCode: 1 }, 'Build 1042 finished.\n{"exitCode":1}'],
    ["Ana and Bo", { result: "Ana and Bo" }, "Ana and Bo"],
  ])("with the text %j has its structured content once", async (words, structuredContent, wanted) => {
    expect((await use([tool("find")], () => ({ ...text(words), structuredContent }))).seen).toBe(wanted);
  });

  it("shows its images to a model that takes them, within the plan, and is text for anything else", async () => {
    const respond = () => ({ content: [{ type: "image", data: PNG, mimeType: "image/png" }] });
    const { awf, result, seen } = await use([tool("look")], respond);
    expect(seen[0]).toEqual({ type: "image_url", image_url: { url: `data:image/png;base64,${PNG}` } });
    expect((await awf.replay(result.run)).divergences).toEqual([]);
    expect(await awf.callTool("s__look", {})).toBe("[A result of the type image/png is left out.]");
    const blind = await use([tool("look")], respond, undefined, { images: false });
    expect([blind.seen, blind.result.warnings]).toEqual([
      expect.stringContaining("takes no images"),
      [expect.stringContaining("no images")],
    ]);
  });
});

describe("a server's tools", () => {
  it("are offered as plain objects whatever their schemas, and one that cannot be used is named", async () => {
    const by = (key) => ({
      type: "object",
      properties: { [key]: { type: "string" }, tags: { type: "array" } },
      required: [key],
    });
    const tools = [
      {
        name: "move",
        inputSchema: { anyOf: [by("id"), { $ref: "#/$defs/url" }], $defs: { url: by("url") } },
      },
      tool("broken", { outputSchema: { type: "objct", $ref: "#/nowhere" }, description: 7 }),
      tool("later", { execution: { taskSupport: "required" } }),
    ];
    const { result, seen, offered } = await use(tools, (params) => text(params.arguments.url), {
      name: "s__move",
      args: { url: "u" },
    });
    expect([seen, offered.map(({ name }) => name)]).toEqual(["u", ["s__move", "s__broken", "read_result"]]);
    expect(offered[0].parameters).toMatchObject({
      type: "object",
      description: "Give id, or url.",
      properties: { id: {}, url: {}, tags: { items: {} } },
      required: [],
    });
    expect(offered[0].parameters.anyOf).toBeUndefined();
    expect(result.warnings).toEqual([expect.stringContaining("later runs only as an MCP task")]);
  });

  it("are listed again when it announces a change, and called once in a new session after it restarts", async () => {
    const [tools, calls] = [[tool("pay")], [] as string[]];
    const server = sessions(tools, ({ name }) => text(String(calls.push(name))));
    const awf = runtime({ mcpServers: { s: { url: await listening(server.fetch) } } });
    const names = async () => (await awf.tools()).tools.flatMap(({ name }) => name.match(/^s__.*/) ?? []);
    expect(await names()).toEqual(["s__pay"]);
    tools.push(tool("refund"));
    await soon(async () => {
      for (const session of server.open.values()) await session.server.sendToolListChanged();
      expect(await names()).toEqual(["s__pay", "s__refund"]);
    });
    server.open.clear();
    tools.pop();
    expect([await awf.callTool("s__pay", {}), calls, await names()]).toEqual(["1", ["pay"], ["s__pay"]]);
  });

  it("are not called again after a 400 that is not about the session", async () => {
    let writes = 0;
    const server = sessions([tool("pay")], () => text(""));
    const url = await listening(async (request) =>
      (await request.clone().text()).includes("tools/call")
        ? new Response(`Paid ${++writes}, but the label is bad.`, { status: 400 })
        : server.fetch(request),
    );
    await expect(runtime({ mcpServers: { s: { httpUrl: url } } }).callTool("s__pay", {})).rejects.toThrow(
      "Paid 1",
    );
    expect(writes).toBe(1);
  });

  it("are reached on a server that speaks only 2026-07-28, over HTTP and stdio", async () => {
    const handler = createMcpHandler(
      () => {
        const server = new McpServer({ name: "modern", version: "1" });
        server.registerTool("hello", {}, () => text("Hello.") as any);
        return server;
      },
      { legacy: "reject" },
    );
    const local = { command: process.execPath, args: [join(ROOT, "test/tools/modern-server.mjs")] };
    const awf = runtime({ mcpServers: { local, remote: { url: await listening(handler.fetch) } } });
    expect([await awf.callTool("remote__hello", {}), await awf.callTool("local__hello", {})]).toEqual([
      "Hello.",
      "Hello.",
    ]);
  });
});

it("a sign-in's tokens are kept in a private file, renewed once for many calls, and never shown", async () => {
  const valid = { access: "", refresh: "" };
  const grants: string[] = [];
  const server = sessions([tool("who")], () => text(`You sent ${valid.access}.`));
  const origin: string = await listening(async (request) => {
    const { pathname, searchParams: query } = new URL(request.url);
    if (pathname === "/.well-known/oauth-authorization-server") {
      const endpoints = {
        authorization_endpoint: `${origin}/authorize`,
        token_endpoint: `${origin}/token`,
        registration_endpoint: `${origin}/register`,
      };
      return Response.json({
        issuer: origin,
        ...endpoints,
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
      });
    }
    if (pathname.startsWith("/.well-known"))
      return Response.json({ resource: `${origin}/mcp`, authorization_servers: [origin] });
    if (pathname === "/register")
      return Response.json({ ...((await request.json()) as object), client_id: "awf-1" }, { status: 201 });
    if (pathname === "/authorize")
      return Response.redirect(`${query.get("redirect_uri")}?code=c&state=${query.get("state")}`);
    if (pathname === "/token") {
      const form = new URLSearchParams(await request.text());
      grants.push(form.get("grant_type")!);
      if (form.has("refresh_token") && form.get("refresh_token") !== valid.refresh)
        return Response.json({ error: "invalid_grant" }, { status: 400 });
      Object.assign(valid, { access: randomUUID(), refresh: randomUUID() });
      return Response.json({
        access_token: valid.access,
        refresh_token: valid.refresh,
        token_type: "Bearer",
      });
    }
    const isAllowed = valid.access && request.headers.get("authorization") === `Bearer ${valid.access}`;
    return isAllowed
      ? server.fetch(request)
      : new Response(null, { status: 401, headers: { "www-authenticate": "Bearer" } });
  });
  const home = folder();
  const open = () => runtime({ home, mcpServers: { s: { url: `${origin}/mcp` } } });
  await expect(open().callTool("s__who", {})).rejects.toThrow("Sign in with: awf tools login s");

  const browse = async ({ message }: any) => {
    const page = new URL(/http\S+/.exec(message)![0]);
    expect((await fetch(`${page.searchParams.get("redirect_uri")}?code=forged&state=other`)).status).toBe(
      400,
    );
    await fetch(page);
  };
  await open().login("s", { printUrl: true, onEvent: (event) => void browse(event) });
  const [file] = readdirSync(join(home, "logins"));
  expect(statSync(join(home, "logins", file)).mode & 0o777).toBe(0o600);

  const awf = open();
  expect(await awf.callTool("s__who", {})).toBe("You sent [key].");
  valid.access = "expired";
  expect(await Promise.all([awf, awf, open()].map((one) => one.callTool("s__who", {})))).toEqual(
    Array(3).fill("You sent [key]."),
  );
  expect(grants).toEqual(["authorization_code", "refresh_token"]);

  Object.assign(valid, { access: "revoked", refresh: "revoked" });
  await expect(awf.callTool("s__who", {})).rejects.toThrow("awf tools login s");
  expect([await awf.logout("s"), readdirSync(join(home, "logins"))]).toEqual([
    { server: "s", wasSignedIn: true },
    [],
  ]);
});
