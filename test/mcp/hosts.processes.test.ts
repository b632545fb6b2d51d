/** What real hosts do to a server, each against the built command. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { echo, overStdio, refused, slowEndpoint, soon, TASKS } from "../support/mcp.js";
import { folder, HANDBOOK } from "../support/scratch.js";

const request = (name, args, id = 1) =>
  JSON.stringify({ jsonrpc: "2.0", id, method: "tools/call", params: { name, arguments: args } });

describe("a run that takes longer than a call may", () => {
  it("answers in time with its id and the work so far, goes on, and is joined by the same start", async () => {
    const model = await slowEndpoint();
    const { client, call } = await overStdio(workspace({}, model.env));
    expect(client.getInstructions()).toContain("(45 by default)");
    const { run } = await call("parallel", { ...TASKS, waitSeconds: 0 });

    const progress: any[] = [];
    const again = await soon(async () => {
      const reply = await call(
        "parallel",
        { waitSeconds: 0.3, ...TASKS },
        { onprogress: (note) => progress.push(note) },
      );
      expect(reply.progress).toMatch(/1 of 2 ended/);
      return reply;
    });
    expect(again).toMatchObject({
      run,
      status: "running",
      isError: false,
      next: expect.stringContaining(`run_wait {"run":"${run}"}`),
    });
    expect(again.text).toMatch(/^running.*run_wait.*The work so far.*Did quick/s);
    expect(progress[0]).toMatchObject({ progress: 1, message: expect.stringContaining(run) });

    const notes: any[] = [];
    client.fallbackNotificationHandler = async ({ params }) => void notes.push(params);
    await client.subscribeResource({ uri: `awf://runs/${run}` });
    model.open();
    expect(await call("run_wait", { run })).toMatchObject({ run, status: "done" });
    expect(notes).toEqual(
      expect.arrayContaining([
        { uri: `awf://runs/${run}` },
        expect.objectContaining({ data: expect.stringContaining("done") }),
      ]),
    );
    expect(model.requests).toHaveLength(2);
    expect((await call("parallel", TASKS)).run).not.toBe(run);
  });

  it("outlives a host's time-out, and a later repeat gets its result for nothing", async () => {
    const model = await slowEndpoint();
    const space = workspace({}, model.env);
    const { call } = await overStdio(space);
    const cut = new AbortController();
    const first = call("parallel", TASKS, { signal: cut.signal });
    await soon(() => expect(model.requests).toHaveLength(2));
    cut.abort();
    await expect(first).rejects.toThrow(/abort/);
    await call("calculator", { expression: "1" });
    model.open();
    await soon(async () => expect((await call("run_list")).text).toMatch(/^done/));
    expect(await call("parallel", TASKS)).toMatchObject({
      status: "done",
      text: expect.stringContaining("no new one was started"),
    });
    expect(model.requests).toHaveLength(2);
  });

  it("ends at run_cancel, and run_resume pays for the rest", async () => {
    const model = await slowEndpoint();
    const { call } = await overStdio(workspace({}, model.env), ["--wait-seconds", "0"]);
    const { run } = await call("parallel", TASKS);
    await soon(async () => expect((await call("run_wait", { run })).usage.calls).toBe(1));
    await soon(() => expect(model.requests).toHaveLength(2));
    expect(await call("run_cancel", { run })).toMatchObject({
      status: "cancelled",
      next: expect.stringContaining("run_resume"),
    });
    await soon(() => expect(model.requests.filter(({ dropped }) => dropped)).toHaveLength(1));
    expect((await call("run_wait", { run })).status).toBe("cancelled");
    expect((await call("run_resume", { run })).status).toBe("running");
    model.open();
    expect(await call("run_wait", { run, waitSeconds: 30 })).toMatchObject({
      status: "done",
      usage: { calls: 2, attempts: 3 },
    });
  });

  it("is picked up by run_wait after the host was killed", async () => {
    const model = await slowEndpoint();
    const space = workspace({}, model.env);
    const first = await overStdio(space, ["--wait-seconds", "0"]);
    const { run } = await first.call("parallel", TASKS);
    await soon(async () => expect((await first.call("run_wait", { run })).usage.calls).toBe(1));
    process.kill(first.transport.pid, "SIGKILL");
    model.open();
    expect(await (await overStdio(space)).call("run_wait", { run })).toMatchObject({
      status: "done",
      usage: { calls: 2 },
    });
    expect(model.requests.filter(({ prompt }) => prompt.includes("quick"))).toHaveLength(1);
  });

  it("keeps a form open past the call, and takes it away when a person answers elsewhere", async () => {
    const spec = {
      name: "q",
      state: { say: "string" },
      output: "say",
      start: "a",
      nodes: { a: { ask: "Well?", writes: "say", next: "done" } },
    };
    const forms: { signal: AbortSignal; answer: (reply) => void }[] = [];
    const space = workspace();
    const { call } = await overStdio(space, [], {
      elicit: (_, signal) => new Promise((answer) => forms.push({ signal, answer })),
    });
    const ask = async (count) => {
      const { run } = await call("workflow_run", { spec, waitSeconds: 0 });
      await soon(() => expect(forms).toHaveLength(count));
      return call("run_wait", { run, waitSeconds: 0 });
    };
    const first = await ask(1);
    expect(first).toMatchObject({ status: "waiting", next: expect.stringContaining("The host is asking") });
    forms[0].answer({ action: "accept", content: { answer: "Yes" } });
    expect((await call("run_wait", { run: first.run })).output).toBe("Yes");

    const second = await ask(2);
    await space.awf(["answer", second.waiting[0].id, "No"]);
    expect((await call("run_wait", { run: second.run })).output).toBe("No");
    expect(forms[1].signal.aborted).toBe(true);
  });
});

it("keeps the protocol clean of what a tool logs, and exits despite its timer", async () => {
  const space = workspace();
  writeFileSync(
    join(space.home, "noisy.mjs"),
    `import { writeSync } from "node:fs";
     import { stdout } from "node:process";
     import { defineTool } from "awf";
     import { z } from "zod";
     const shout = () => (console.log("a"), process.stdout.write("b"), stdout.write("c"), writeSync(process.stdout.fd, "d"));
     shout();
     setInterval(() => {}, 1000);
     export const noisy = defineTool({ name: "noisy", description: "", input: z.object({}), run: () => (shout(), Promise.reject(new Error("left")), "ok") });`,
  );
  const { child, ended } = space.start(["serve"], { AWF_TOOLS: join(space.home, "noisy.mjs") });
  const spec = {
    name: "n",
    state: { out: "string" },
    output: "out",
    start: "a",
    nodes: { a: { tool: "noisy", writes: "out", next: "done" } },
  };
  child.stdin.end(request("workflow_run", { spec }));
  const { code, json, stderr } = await ended;
  expect(code).toBe(0);
  expect(json().result.structuredContent.output).toBe("ok");
  expect(stderr).toMatch(/(a\nbcd){2}/);
});

it("emits no schema that a host would drop", async () => {
  const input = JSON.stringify({
    goal: { $schema: "https://json-schema.org/draft/2020-12/schema", type: ["string", "null"] },
    list: { type: "array" },
    tuple: { type: "array", prefixItems: [{ type: "string" }] },
    either: { oneOf: [{ const: "a" }, { type: "array" }] },
    shape: {
      type: "object",
      properties: { default: { $ref: "#/$defs/n" } },
      $defs: { n: { type: "array" } },
    },
  });
  const space = workspace({ "workflows/odd.yaml": echo("odd", input), "vault/a.md": "" });
  const { tools } = await (
    await overStdio(space, ["--toolsets", "all", "--vault", "vault", "--vault-write"])
  ).client.listTools();
  const plain = await (await overStdio(space)).client.listTools();
  const check = ({ properties = {}, items, anyOf = [], ...type }: any): void => {
    expect(["type", "description", "enum", "default", "maximum", "required"]).toEqual(
      expect.arrayContaining(Object.keys(type)),
    );
    expect(typeof (type.type ?? "")).toBe("string");
    expect(type.type === "array", "only arrays have items, and all of them do").toBe(items !== undefined);
    for (const inner of [...Object.values(properties), ...anyOf, ...(items ? [items] : [])]) check(inner);
  };
  expect(plain.tools.at(-1)?.inputSchema.properties).toMatchObject({
    shape: { properties: { default: { items: {} } } },
  });
  for (const { inputSchema } of [...tools, ...plain.tools]) {
    expect(Object.keys(inputSchema)).not.toContain("anyOf");
    check(inputSchema);
  }
});

it("decodes JSON text where the schema wants something else, and leaves text alone", async () => {
  const input = '{ goal: string, list: "string[]", count: number, on: boolean }';
  const files = Object.fromEntries(
    ["goal", "list", "count", "on"].map((field) => [`workflows/${field}s.yaml`, echo(field, input, field)]),
  );
  const { call } = await overStdio(workspace(files));
  const args = { goal: '["a"]', list: '["1", "[2]"]', count: "3", on: "false", thread: "", maxUsd: null };
  const [goal, list, count, on] = await Promise.all(
    ["goals", "lists", "counts", "ons"].map(async (name) => (await call(name, args)).output),
  );
  expect({ goal, list, count, on }).toEqual({ goal: '["a"]', list: ["1", "[2]"], count: 3, on: false });
  expect((await call("lists", { ...args, list: "[draft] one" })).output).toEqual(["[draft] one"]);
  expect(await call("lists", { ...args, list: '["cut off' })).toMatchObject(refused(/Bad list/));
  expect(
    (
      await call("workflow_run", {
        workflow: "lists",
        input: JSON.stringify({ ...args, thread: undefined, maxUsd: undefined }),
      })
    ).output,
  ).toEqual(["1", "[2]"]);
  expect(
    (await call("pipeline", { goal: "A line.", agents: '["writer", {"name": "x", "system": "Echo."}]' }))
      .usage.calls,
  ).toBe(2);
});

it("gives the status first and a page of a long result, and the rest on request", async () => {
  const { call } = await overStdio(workspace({ "workflows/say.yaml": echo("say") }));
  const goal = "é文😀 ".repeat(20_000);
  const first = await call("say", { goal });
  expect(Object.keys(first.structuredContent)[0]).toBe("status");
  expect(first.text).toMatch(/^done.*25 pages.*run_output/s);
  for (const part of [first.text, JSON.stringify(first.structuredContent)])
    expect(Buffer.byteLength(part)).toBeLessThan(9000);
  let whole = first.output;
  for (let page = 2; page <= first.pages; page++)
    whole += (await call("run_output", { run: first.run, page })).structuredContent.text;
  expect(whole).toBe(goal);
  expect(await call("run_output", { run: first.run, page: 26 })).toMatchObject(refused(/has 25 pages/));
});

it("has 40 tools for sixty workflows, and runs the rest through one", async () => {
  const all = [`a-${"long".repeat(15)}`, ...Array.from({ length: 59 }, (_, index) => `job-${index + 10}`)];
  const { call, names } = await overStdio(
    workspace(Object.fromEntries(all.map((name) => [`workflows/${name}.yaml`, echo(name)]))),
  );
  expect((await names()).filter((name) => /^\w{1,40}$/.test(name))).toHaveLength(40);
  expect(await names()).toHaveLength(40);
  for (const workflow of [all[0], all[59]])
    expect((await call("workflow_run", { workflow, input: { goal: "hi" } })).output).toBe("hi");
});

it("works from the root folder, with ~ in its settings", async () => {
  const home = folder(HANDBOOK);
  const environment = { PATH: "", HOME: home, AWF_HOME: "~/data", AWF_DOCS: "~/docs" };
  const { call } = await overStdio({ cwd: "/", environment } as any, ["--allow-dir", "~"]);
  expect((await call("supervisor", { goal: "How often is a charge retried?" })).output).toContain(
    "three times",
  );
  expect((await call("agent", { goal: "plants", files: ["~/docs/office.txt"] })).output).toContain("Mondays");
});

describe("when stdin closes", () => {
  it("answers what is open, saves the run and exits", async () => {
    const model = await slowEndpoint();
    const space = workspace({}, model.env);
    const { child, ended } = space.start(["serve"]);
    child.stdin.end(request("parallel", { ...TASKS, waitSeconds: 1 }));
    const { code, json } = await ended;
    const { run, status } = json().result.structuredContent;
    expect(code).toBe(0);
    expect(status).toBe("running");
    expect((await space.awf(["show", run, "--json"])).json()).toMatchObject({
      status: "interrupted",
      code: "closed",
    });
    model.open();
    expect((await (await overStdio(space)).call("run_wait", { run })).status).toBe("done");
  });

  it.each(["\n", "\r\n", ""])("answers a line that ends in %j", async (ending) => {
    const { child, ended } = workspace().start(["serve"]);
    child.stdin.end(`not JSON\n${request("supervisor", { goal: "What is a budget?" })}${ending}`);
    expect((await ended).json()).toMatchObject({ id: 1, result: { structuredContent: { status: "done" } } });
  });
});

it("shares one run of a thread among five copies", async () => {
  const model = await slowEndpoint();
  const space = workspace({}, model.env);
  const copies = await Promise.all(Array.from({ length: 5 }, () => overStdio(space)));
  const started = await Promise.all(
    copies.map(({ call }) => call("parallel", { ...TASKS, thread: "t", waitSeconds: 0 })),
  );
  model.open();
  const ended = await Promise.all(copies.map(({ call }) => call("parallel", { ...TASKS, thread: "t" })));
  expect(new Set([...started, ...ended].map(({ run }) => run)).size).toBe(1);
  expect(ended.map(({ status }) => status)).toEqual(Array(5).fill("done"));
  expect(model.requests).toHaveLength(2);
});

it("names the cause and the fix where SQLite was built for another Node", async () => {
  const preload = join(
    folder({
      "other.cjs": `process.dlopen = (_, file) => {
        throw Object.assign(new Error("The module '" + file + "' was compiled against a different Node.js version using NODE_MODULE_VERSION 137."), { code: "ERR_DLOPEN_FAILED" });
      };`,
    }),
    "other.cjs",
  );
  const { call, names } = await overStdio(workspace({}, { NODE_OPTIONS: `--require ${preload}` }));
  expect(await names()).toHaveLength(26);
  expect(await call("agent", { goal: "x" })).toMatchObject(
    refused(/built for another Node.*awf install.*npm rebuild/),
  );
});
