import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { acting, calling } from "../support/acting.js";
import { ROOT, workspace } from "../support/command.js";
import { alive } from "../support/processes.js";
import { folder, runtime } from "../support/scratch.js";

const node = (script, ...args) => ({ command: process.execPath, args: [join(ROOT, script), ...args] });
const real = (name, ...args) =>
  node(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`, ...args);

function faulty(mode, more = {}) {
  const file = join(folder(), "pids");
  const pids = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);
  return [
    {
      ...node("test/support/faulty-server.mjs", mode),
      env: { PIDS: file, TOKEN: "${TOKEN:-none}" },
      ...more,
    },
    pids,
  ] as const;
}

describe("an agent uses", () => {
  it("server-filesystem and server-everything over stdio, under awf's permissions", async () => {
    const files = folder({ "a.txt": "alpha" });
    const model = calling(
      [
        ["fs__read_text_file", { path: join(files, "a.txt") }],
        ["all__get-sum", { a: 2, b: 3 }],
        ["fs__read_text_file", { path: join(folder({ b: "" }), "b") }],
      ],
      [
        ["fs__write_file", { path: join(files, "b.txt"), content: "beta" }],
        ["fs__move_file", {}],
        ["all__get-env", {}],
      ],
    );
    const mcpServers = {
      fs: real("filesystem", files),
      all: { ...real("everything", "stdio"), env: { TOKEN: "${TOKEN}" } },
    };
    const awf = runtime({
      model,
      mcpServers,
      env: { TOKEN: "a-long-secret" },
      permissions: { ask: ["fs__write*"], deny: ["fs__move*"] },
    });
    const { waiting } = await awf.run(acting(["fs__*", "all__get-sum", "all__get-env"]), {});
    expect(existsSync(join(files, "b.txt"))).toBe(false);
    const { output, effects } = await awf.approve(waiting[0].id);
    expect(output?.split(" | ")).toEqual([
      "alpha",
      "The sum of 2 and 3 is 5.",
      expect.stringContaining("Access denied"),
      expect.stringContaining("Successfully wrote"),
      expect.stringContaining('there is no tool "fs__move_file"'),
      expect.stringContaining('"TOKEN": "[key]"'),
    ]);
    expect(output).not.toContain("VITEST");
    expect(readFileSync(join(files, "b.txt"), "utf8")).toBe("beta");
    expect(effects).toEqual([{ tool: "fs__write_file", calls: 1 }]);
  });

  it.each([
    ["streamableHttp", "mcp"],
    ["sse", "sse"],
  ])("server-everything over %s, with a header from the environment", async (transport, path) => {
    const { output, child, ended } = workspace().launch(process.execPath, [
      join(ROOT, "test/support/everything.mjs"),
      transport,
    ]);
    await vi.waitFor(() => expect(output.stdout).toMatch(/port \d+/), 20_000);
    const url = `http://127.0.0.1:${/port (\d+)/.exec(output.stdout)?.[1]}/${path}`;
    const mcpServers = { all: { url, headers: { Authorization: "Bearer ${TOKEN}" } } };
    const awf = runtime({
      model: calling([["all__echo", { message: "hi" }]]),
      mcpServers,
      env: { TOKEN: "t0" },
    });
    expect((await awf.run(acting(["all__echo"]), {})).output).toBe("Echo: hi");
    expect(new Set(output.stdout.match(/^token .*/gm))).toEqual(new Set(["token Bearer t0"]));
    child.kill("SIGKILL");
    await ended;
    await expect(awf.callTool("all__echo", { message: "hi" })).rejects.toThrow(
      /connection was lost|cannot be used/,
    );
  });
});

describe("a server", () => {
  it("is started only for a run that names it, and close ends it with all that it started", async () => {
    const [one, pids] = faulty("fine");
    const awf = runtime({ model: calling([["calculator", { expression: "1" }]]), mcpServers: { one } });
    expect((await awf.run(acting(["calculator"]), {})).output).toBe("1");
    expect(pids()).toEqual([]);
    const { name } = (await awf.tools()).tools.find((tool) => tool.name.startsWith("one__say_hello_")) ?? {};
    expect(await awf.callTool(name ?? "", {})).toBe("hello");
    expect(alive(pids())).toHaveLength(2);
    await awf.close();
    expect(alive(pids())).toEqual([]);
  });

  it("that dies in a call leaves its outcome unknown, and is started again", async () => {
    const [one, pids] = faulty("fine");
    const awf = runtime({ model: calling([["one__die", {}]]), mcpServers: { one } });
    const { code, waiting } = await awf.run(acting(["one__die"]), {});
    expect(code).toBe("unknown_outcome");
    expect(alive(pids())).toEqual([]);
    expect((await awf.resolve(waiting[0].id, { done: true })).status).toBe("done");
    expect(pids()).toHaveLength(4);
  });

  it("that dies in a call leaves its outcome unknown, even if it had logged a refused connection", async () => {
    const [server] = faulty("fine");
    const log = 'data:text/javascript,console.error("cache: connect ECONNREFUSED")';
    const one = { ...server, args: ["--import", log, ...server.args] };
    const awf = runtime({ model: calling([["one__die", {}]]), mcpServers: { one } });
    expect((await awf.run(acting(["one__die"]), {})).code).toBe("unknown_outcome");
  });

  it("that is dead is named with the cause by awf tools and by a run, and leaves no process", async () => {
    const [[silent, silentPids], [broken]] = [faulty("silent", { connectTimeout: 4 }), faulty("broken")];
    const mcpServers = {
      silent,
      broken,
      absent: { command: "awf-no-such-program" },
      unset: { url: "${NO_URL}" },
      off: { command: "x", disabled: true },
      all: real("everything", "stdio"),
    };
    const home = folder({ "config.yaml": JSON.stringify({ mcpServers }) });
    const { awf } = workspace({}, { AWF_HOME: home, TOKEN: "a-long-secret" });
    const { code, stdout, stderr } = await awf(["tools"]);
    expect(code).toBe(1);
    expect(stdout).toContain("all__echo");
    expect(stderr.trim().split("\n")).toEqual([
      expect.stringMatching(/"all" is left out: .* runs only as an MCP task/),
      expect.stringMatching(/"silent".*did not answer within 4 seconds/),
      expect.stringMatching(/"broken".*ended with 3.*Bad token \[key\]/),
      expect.stringMatching(/"absent".*cannot be started \(ENOENT\)/),
      expect.stringMatching(/"unset".*NO_URL, which is not set/),
    ]);
    expect(silentPids()).toHaveLength(2);
    expect(alive(silentPids())).toEqual([]);
    expect((await awf(["run", "x", "-w", "agent", "--tools", "absent__*"])).stderr).toContain(
      'The MCP server "absent" cannot be used',
    );
  });
});

it.each([
  ["tools: ./a.mjs"],
  ["mcpServers: { a: { command: a } }"],
  ["commands: { folder: ., allow: [ls] }"],
  ["roots: { a: . }"],
  ["vault: ."],
  ['httpTools: { a: { description: a, url: "http://127.0.0.1/" } }'],
])("an untrusted folder cannot set %s", (line) => {
  expect(() => runtime({ cwd: folder({ "awf.yaml": line }) })).toThrow("awf trust");
});
