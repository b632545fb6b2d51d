import { once } from "node:events";
import { createServer } from "node:http";
import { CancelTaskRequest, GetTaskRequest, ListTasksRequest, SendMessageRequest, Task } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import OpenAI from "openai";
import { describe, expect, it } from "vitest";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { endpoint, never, refusal } from "../support/endpoint.js";
import { httpServer, soon } from "../support/mcp.js";
import { gate, runtime, storeAt } from "../support/scratch.js";

const TOKEN = "a-token-of-some-length";
const AUTH = { authorization: `Bearer ${TOKEN}` };
const FILES = {
  "workflows/order.yaml": `
name: order
description: Takes an order.
input: { dish: string }
state: { size: string, sure: string, out: string }
output: out
start: size
nodes:
  size: { ask: "What size of {{dish}}?", writes: size, next: [{ when: { field: dish, is: cake }, to: check }, note] }
  check: { ask: "Sure?", writes: sure, next: note }
  note: { set: { out: "One {{size}} {{dish}}" }, next: done }`,
  "workflows/sum.yaml": `
name: sum
input: { goal: string }
state: { out: number }
output: out
permissions: { ask: [calculator] }
start: add
nodes: { add: { tool: calculator, args: { expression: "{{goal}}" }, writes: out, next: done } }`,
};

async function served() {
  const { open, opened } = gate();
  const model = await endpoint(async ({ prompt }) => {
    if (prompt.includes("slow")) await opened;
    return prompt.includes("broken") ? refusal("no", 401) : `Heard: ${prompt}`;
  });
  const space = workspace(FILES, { AWF_BASE_URL: model.baseUrl, AWF_SERVER_TOKEN: TOKEN });
  const serve = async (...flags) => {
    const server = await httpServer(space, ["--publish", "agent,order,sum", "--max-calls", "5", ...flags]);
    return { ...server, origin: server.url.origin };
  };
  return {
    ...(await serve()),
    serve,
    model,
    open,
    home: space.home,
    awf: runtime({ home: space.home, cwd: space.cwd }),
  };
}

const user = (content) => ({ role: "user" as const, content });

describe("the OpenAI-compatible API", () => {
  it("runs a workflow for the openai client, streamed or not, with the conversation that it sends", async () => {
    const { origin, model, awf } = await served();
    const client = new OpenAI({ baseURL: `${origin}/v1`, apiKey: TOKEN });
    const names = (await client.models.list()).data.map(({ id }) => id);
    expect(names).toContain("hive");
    expect(names).toContain("order");
    expect(names).not.toContain("map-reduce");

    const messages: any = [
      { role: "system", content: "Be brief." },
      user("I am Ada."),
      { role: "assistant", content: "Hello." },
      user([{ type: "text", text: "Who am I?" }]),
    ];
    const whole: any = await client.chat.completions.create({
      model: "agent",
      messages,
      temperature: 2,
      awf: { maxCalls: 99 },
    } as any);
    expect(whole.choices).toMatchObject([
      { finish_reason: "stop", message: { content: expect.stringMatching(/Heard: .*Who am I/s) } },
    ]);
    expect(whole.usage).toMatchObject({
      prompt_tokens: model.billed.input,
      completion_tokens: model.billed.output,
    });
    expect(JSON.stringify(model.requests[0].body.messages)).toMatch(/Be brief.*I am Ada.*Hello.*Who am I/);
    expect((await awf.progress(whole.awf.run)).caps).toEqual({ maxCalls: 5 });

    const streamed = await client.chat.completions
      .stream({ model: "agent", messages, stream_options: { include_usage: true } })
      .finalChatCompletion();
    expect(streamed.choices[0].message.content).toEqual(whole.choices[0].message.content);
    expect(streamed.usage).toEqual(whole.usage);

    const ask = async (...said) =>
      (await client.chat.completions.create({ model: "order", messages: said })).choices[0].message;
    const question = await ask(user("soup"));
    expect(question.content).toMatch(/^What size of soup\?/);
    expect((await ask(user("soup"), question, user(" "))).content).toMatch(/is empty.*What size/s);
    expect((await ask(user("soup"), question, user("large"))).content).toBe("One large soup");
    const twice = [user("cake"), await ask(user("cake")), user("small")];
    expect((await ask(...twice)).content).toMatch(/^Sure/m);
    expect((await ask(...twice)).content).toMatch(/^Sure/m);

    await awf.cancel((await awf.runs({ status: "waiting" }))[0].run);
    expect((await ask(...twice)).content).toMatch(/^What size of small/);

    const approval = (await client.chat.completions.create({ model: "sum", messages: [user("1+1")] }))
      .choices[0].message;
    expect((await ask(user("1+1"), approval, user("yes"))).content).toMatch(/needs a person's approval/);
    await awf.approve((await awf.approvals())[0].id);
    expect((await ask(user("1+1"), approval, user("and now?"))).content).toBe("2");
  });

  it("holds a cap at the top of a request, as the Vercel AI SDK sends it, and refuses a misspelt one", async () => {
    const { origin, model } = await served();
    const client = new OpenAI({ baseURL: `${origin}/v1`, apiKey: TOKEN });
    const ask = (more) => client.chat.completions.create({ model: "agent", messages: [user("Hi")], ...more });
    await expect(ask({ maxCalls: 0 })).rejects.toMatchObject({
      status: 422,
      code: "cap",
      error: { awf: { remedy: { raise: ["maxCalls"] } } },
    });
    await expect(ask({ maxCalls: 0, awf: { maxCalls: 3 } })).rejects.toMatchObject({ code: "cap" });
    for (const more of [{ max_calls: 0 }, { caps: { maxCalls: 0 } }, { maxUsd: "1" }])
      await expect(ask(more)).rejects.toMatchObject({ status: 400, code: "bad_input" });
    expect(model.requests).toHaveLength(0);
    expect((await ask({ maxCalls: 1, max_tokens: 5, timeout: "30s" })).choices[0].finish_reason).toBe("stop");
  });

  it("refuses in OpenAI's form, is not retried, and cancels the run of a client that leaves", async () => {
    const { origin, model, awf } = await served();
    const client = new OpenAI({ baseURL: `${origin}/v1`, apiKey: TOKEN });
    const create = (more, options = {}) =>
      client.chat.completions.create({ model: "agent", messages: [user("Hi")], ...more }, options);
    await expect(create({}, { headers: { authorization: "Bearer wrong" } })).rejects.toMatchObject({
      status: 401,
    });
    await expect(create({ model: "agnet" })).rejects.toThrow(/404.*Did you mean "agent"/);
    await expect(create({ model: "workflows/sum.yaml" })).rejects.toThrow(/400.*not a file/);
    await expect(create({ n: 2 })).rejects.toThrow(/400.*one choice/);
    await expect(create({ messages: [user([{ type: "image_url" }])] })).rejects.toThrow(/400.*only text/);
    await expect(create({ awf: { files: ["workflows/sum.yaml"] } })).rejects.toThrow(/400/);
    await expect(create({ messages: [user("broken")] })).rejects.toMatchObject({
      status: 422,
      code: "endpoint",
    });
    expect(model.requests).toHaveLength(1);
    expect(await awf.runs()).toHaveLength(1);

    const stream: any = await create({ messages: [user("slow")], stream: true });
    await soon(() => expect(model.requests).toHaveLength(2));
    stream.controller.abort();
    await soon(async () => expect((await awf.runs())[0].status).toBe("cancelled"));
    const statusOf = async (path) => (await fetch(`${origin}/${path}`)).status;
    expect(await statusOf("healthz")).toBe(200);
    expect(await statusOf("readyz")).toBe(200);
    expect(await statusOf("v1/models")).toBe(401);
  });
});

function a2aClient(origin) {
  const fetchImpl = (url, init) => fetch(url, { ...init, headers: { ...init.headers, ...AUTH } });
  return new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] }).createFromUrl(
    origin,
  );
}

const message = (text, more = {}, configuration = {}) =>
  SendMessageRequest.fromJSON({
    message: { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }], ...more },
    configuration,
  });
const plain = (task): any => Task.toJSON(task);

describe("A2A", () => {
  it("runs a skill for the SDK's client, with a stream, a question, an approval and a cancel", async () => {
    const { origin, model, open, awf } = await served();
    const client = await a2aClient(origin);
    expect((await client.getAgentCard()).skills.map(({ id }) => id)).toEqual(["agent", "order", "sum"]);

    const hello = message("Hello");
    const done = plain(await client.sendMessage(hello));
    expect(done).toMatchObject({
      status: { state: "TASK_STATE_COMPLETED" },
      artifacts: [{ parts: [{ text: "Heard: Hello" }] }],
    });
    expect(plain(await client.sendMessage(hello)).id).toEqual(done.id);
    expect(model.requests).toHaveLength(1);

    const events: any[] = [];
    for await (const { payload } of client.sendMessageStream(
      message("slow", { contextId: done.contextId }),
    )) {
      events.push(payload);
      if (payload?.$case === "statusUpdate") open();
    }
    expect(events.map(({ $case }) => $case).join()).toMatch(
      /^task,(statusUpdate,)+artifactUpdate,statusUpdate$/,
    );
    expect(JSON.stringify(model.requests[1].body.messages)).toContain("Heard: Hello");

    const asking = plain(await client.sendMessage(message("tea", { metadata: { skill: "order" } })));
    expect(asking.status).toMatchObject({
      state: "TASK_STATE_INPUT_REQUIRED",
      message: { parts: [{ text: "What size of tea?" }] },
    });
    expect(
      plain(await client.sendMessage(message("small", { taskId: asking.id }))).artifacts[0].parts,
    ).toMatchObject([{ text: "One small tea" }]);

    const cake = plain(await client.sendMessage(message("cake", { metadata: { skill: "order" } })));
    const size = message("small", { taskId: cake.id });
    await client.sendMessage(size);
    expect(plain(await client.sendMessage(size)).status.message.parts).toMatchObject([{ text: "Sure?" }]);

    const held = plain(await client.sendMessage(message("2*3", { metadata: { skill: "sum" } })));
    expect(plain(await client.sendMessage(message("I approve", { taskId: held.id }))).status.state).toBe(
      "TASK_STATE_INPUT_REQUIRED",
    );
    expect(plain(await client.cancelTask(CancelTaskRequest.fromJSON(held))).status.state).toBe(
      "TASK_STATE_CANCELED",
    );

    expect((await client.listTasks(ListTasksRequest.fromJSON({ contextId: done.contextId }))).totalSize).toBe(
      2,
    );
    await expect(client.cancelTask(CancelTaskRequest.fromJSON(done))).rejects.toThrow(/has ended/);
    await expect(client.sendMessage(message("Hi", { metadata: { skill: "hive" } }))).rejects.toThrow(
      /no skill "hive"/,
    );
    const { run } = await awf.run("refine", { goal: "Not published." });
    await expect(client.getTask(GetTaskRequest.fromJSON({ id: run }))).rejects.toThrow(/no task/);

    const old = { jsonrpc: "2.0", id: 1, method: "tasks/get", params: { id: done.id } };
    const post = (headers) => fetch(`${origin}/a2a`, { method: "POST", headers, body: JSON.stringify(old) });
    expect((await (await post(AUTH)).json()).result.status.state).toBe("completed");
    expect((await post({})).status).toBe(401);
  });

  it("holds a cap in a message's metadata, and lists a task behind 1,000 newer runs of other workflows", async () => {
    const { origin, model, awf, home } = await served();
    const rpc = async (method, params) => {
      const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
      return (await (await fetch(`${origin}/a2a`, { method: "POST", headers: AUTH, body })).json()).result;
    };
    const message = { messageId: "m", role: "ROLE_USER", parts: [{ text: "Hi" }], metadata: { maxCalls: 0 } };
    const { task } = await rpc("SendMessage", { message });
    expect(task.metadata.awf).toMatchObject({ code: "cap", remedy: { raise: ["maxCalls"] } });
    expect(model.requests).toHaveLength(0);

    const { run } = await awf.run("refine", { goal: "Not published." });
    const columns =
      "workflow, goal, input_hash, provider, model, options, status, fence, host, pid, lease_until, created_at, updated_at";
    const copy = `INSERT INTO runs (id, thread, ${columns}) SELECT ?, thread, ${columns} FROM runs WHERE id = ?`;
    await storeAt(home).db.write(Array.from({ length: 1000 }, (_, index) => [copy, `copy-${index}`, run]));
    expect(await rpc("ListTasks", {})).toMatchObject({ totalSize: 1, tasks: [{ id: task.id }] });
  });

  it("gives a waiting caller its task when the server stops", async () => {
    const { origin, model, child } = await served();
    const message = { messageId: "m", role: "ROLE_USER", parts: [{ text: "slow" }] };
    const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "SendMessage", params: { message } });
    const response = fetch(`${origin}/a2a`, { method: "POST", headers: AUTH, body });
    await soon(() => expect(model.requests).toHaveLength(1));
    child.kill("SIGTERM");
    expect((await (await response).json()).result.task.id).toMatch(/^[\da-f]{12}$/);
  });

  it("lets one awf call another as a tool, through a question and a restart of the server", async () => {
    const { origin, url, child, ended, serve, model, open } = await served();
    const remoteAgents = { kitchen: { url: origin, headers: { authorization: "Bearer ${KITCHEN}" } } };
    const waiter = scriptedModel(({ messages }) => {
      const last = messages.at(-1)!;
      if (last.role !== "tool")
        return { toolCalls: [{ name: "kitchen", args: { skill: "order", message: "soup" } }] };
      const task = /"task": ?"(\w+)"/.exec(last.content)?.[1];
      return task ? { toolCalls: [{ name: "kitchen", args: { task, message: "large" } }] } : last.content;
    });
    const awf = runtime({ remoteAgents, env: { KITCHEN: TOKEN }, model: waiter });
    expect(await awf.run(acting(["kitchen"]), {})).toMatchObject({
      status: "done",
      output: "One large soup",
      effects: [{ tool: "kitchen", calls: 2 }],
    });
    expect((await awf.tools()).tools.find(({ name }) => name === "kitchen")?.description).toMatch(
      /order: Takes an order/,
    );
    await expect(awf.callTool("kitchen", { message: "broken" })).rejects.toThrow(/ended as failed/);

    const slow = awf.callTool("kitchen", { message: "slow" });
    await soon(() => expect(model.requests).toHaveLength(2));
    child.kill("SIGTERM");
    await ended;
    open();
    await serve("--port", url.port);
    expect(await slow).toBe("Heard: slow");
  });

  it("asks a person where an agent's reply breaks off", async () => {
    const agent = await endpoint(({ url }) =>
      url.includes("card")
        ? {
            raw: {
              name: "x",
              description: "",
              skills: [],
              supportedInterfaces: [
                { url: agent.baseUrl, protocolBinding: "JSONRPC", protocolVersion: "1.0" },
              ],
            },
          }
        : { breakOff: true, usage: [1, 1] },
    );
    const awf = runtime({
      remoteAgents: { shop: agent.baseUrl },
      model: calling([["shop", { message: "Buy it" }]]),
    });
    expect((await awf.run(acting(["shop"]), {})).code).toBe("unknown_outcome");
  });

  it("goes on without an agent that is dead, and sends nothing where a card points elsewhere", async () => {
    const [silent, elsewhere] = [await endpoint(never), await endpoint(() => "")];
    const card = {
      name: "x",
      description: "",
      skills: [],
      supportedInterfaces: [{ url: elsewhere.baseUrl, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    };
    const misleading = await endpoint(() => ({ raw: card }));
    const closed = createServer();
    await once(closed.listen(0, "127.0.0.1"), "listening");
    const gone = `http://127.0.0.1:${(closed.address() as any).port}`;
    closed.close();
    const remoteAgents = {
      silent: silent.baseUrl,
      unused: `${silent.baseUrl}/unused`,
      gone,
      misleading: misleading.baseUrl,
    };
    const awf = runtime({
      remoteAgents,
      model: calling([
        ["gone", { message: "Hi" }],
        ["misleading", { message: "Hi" }],
      ]),
    });
    const { status, output } = await awf.run(acting(["silent", "gone", "misleading"]), {});
    expect(status).toBe("done");
    expect(output).toMatch(/gone failed.*ECONNREFUSED.*not the host in its url/s);
    expect(silent.requests).toMatchObject([{ url: "/v1/.well-known/agent-card.json", dropped: false }]);
    expect(elsewhere.requests).toEqual([]);
  });
});
