import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { acting, calling } from "../support/acting.js";
import { endpoint } from "../support/endpoint.js";
import { alive } from "../support/processes.js";
import { folder, runtime } from "../support/scratch.js";

describe("the file tools", () => {
  function granted(files = {}, more = {}) {
    const [path, outside] = [folder(files), folder({ "secret.txt": "secret" })];
    const awf = runtime({ roots: { work: { path, write: true }, other: outside }, ...more });
    return { awf, path, outside, read: (name) => readFileSync(join(path, name), "utf8") };
  }

  it("are off until a root is granted, and only read unless it says write", async () => {
    await expect(runtime().run(acting(["file_read"]), {})).rejects.toThrow("needs a folder under roots");
    await expect(runtime({ roots: { a: folder() } }).callTool("file_write", {})).rejects.toThrow(
      "write: true",
    );
    await expect(
      granted().awf.callTool("file_write", { root: "other", path: "a", content: "" }),
    ).rejects.toThrow("for reading only");
  });

  it("refuse every way out of a root with the reason, and change nothing", async () => {
    const { awf, path, outside } = granted({ ".git/config": "", "awf.yaml": "", "a.txt": "a" });
    symlinkSync(outside, join(path, "out"));
    symlinkSync(join(outside, "new.txt"), join(path, "dangling"));
    symlinkSync(join(path, ".git"), join(path, "git"));
    const ways = [
      join("..", outside.split("/").at(-1) ?? "", "new.txt"),
      join(outside, "secret.txt"),
      "out/secret.txt",
      "out/deep/new.txt",
      "dangling",
      ".git/config",
      "git/config",
      "awf.yaml",
      ".env",
      "a\0b",
    ];
    for (const way of ways) {
      await expect(awf.callTool("file_write", { path: way, content: "x" })).rejects.toThrow("is refused: it");
      await expect(awf.callTool("file_read", { path: way })).rejects.toThrow("is refused: it");
    }
    expect(readdirSync(outside)).toEqual(["secret.txt"]);
    expect(await awf.callTool("file_list", {})).toBe("a.txt");
    expect(await awf.callTool("file_search", { query: "secret" })).toBe("No line matches.");
  });

  it("leave awf's store and tool modules alone where a root holds them", async () => {
    const path = folder({
      "tools.mjs": "export const t = { name: 't', description: '', schema: {}, invoke() {} };",
    });
    const awf = runtime({
      home: join(path, "data"),
      tools: [join(path, "tools.mjs")],
      roots: { work: { path, write: true } },
    });
    for (const name of ["data/agents/a.md", "tools.mjs"])
      await expect(awf.callTool("file_write", { path: name, content: "" })).rejects.toThrow(
        "awf's settings, store or code",
      );
    expect(await awf.callTool("file_list", {})).toBe("There are none.");
  });

  it("make the edits of one turn in order, and keep a file's mark, line endings and mode", async () => {
    const edit = (old, text): [string, any] => ["file_edit", { path: "a.sh", old, new: text }];
    const model = calling([
      edit("one\ntwo", "1\n$&\n2"),
      edit("four", "4"),
      edit("e", "x"),
      edit("five", "5"),
    ]);
    const { awf, path, read } = granted({ "a.sh": "\ufeffone\r\ntwo\r\nthree\nfour\r\n" }, { model });
    chmodSync(join(path, "a.sh"), 0o751);
    expect((await awf.run(acting(["file_*"]), {})).output).toMatch(
      /Wrote.*Wrote.*more than once.*not in the file/,
    );
    expect(read("a.sh")).toBe("\ufeff1\r\n$&\r\n2\r\nthree\n4\r\n");
    expect(statSync(join(path, "a.sh")).mode & 0o777).toEqual(0o751);
    expect(readdirSync(path)).toEqual(["a.sh"]);
  });

  it("write, list and search, and replace a file only at the version that was read", async () => {
    const { awf, read } = granted({ "b.bin": Buffer.from([0xff]) });
    const [, version] =
      /version (.+)\)/.exec(
        String(await awf.callTool("file_write", { path: "new/a.txt", content: "x\nA (Needle)" })),
      ) ?? [];
    expect(await awf.callTool("file_search", { query: "(needle" })).toBe(
      "new/a.txt:2: A (Needle)\n(1 file could not be read as text.)",
    );
    await expect(awf.callTool("file_write", { path: "new/a.txt", content: "" })).rejects.toThrow("exists");
    await awf.callTool("file_write", { path: "new/a.txt", content: "y", version });
    expect(read("new/a.txt")).toBe("y");
    expect(await awf.callTool("file_list", { path: "new" })).toBe("new/a.txt");
  });
});

const canSandbox = ["socat -V", "rg --version", "bwrap --ro-bind / / --unshare-all --proc /proc true"].every(
  (line) => spawnSync(line, { shell: true }).status === 0,
);

function commanding(more = {}, files = {}) {
  const [path, home] = [folder(files), folder({ "config.yaml": "apiKey: a-long-secret" })];
  const commands = {
    folder: path,
    allow: ["touch allowed", [process.execPath, "-e", "*"]],
    env: ["PASSED"],
    sandbox: "off" as const,
    ...more,
  };
  const awf = runtime({ home, commands, env: { PASSED: "yes", KEPT_BACK: "no" } });
  const run = (...command) => awf.callTool("run_command", { command });
  return { awf, path, home, run, node: (code, ...args) => run(process.execPath, "-e", code, ...args) };
}

describe.each(canSandbox ? ["off", "required"] : ["off"])("a command, with the sandbox %s,", (sandbox) => {
  it("is refused with the reason unless it is on the list", async () => {
    const { awf, path, run } = commanding({ sandbox });
    for (const command of [
      ["touch", "other"],
      ["touch", "allowed", "other"],
      ["./touch", "allowed"],
      ["touch allowed"],
    ])
      await expect(run(...command)).rejects.toThrow('is not allowed. Allowed: ["touch","allowed"]');
    await expect(awf.callTool("run_command", { command: "touch allowed" })).rejects.toThrow(
      "not a shell line",
    );
    expect(readdirSync(path)).toEqual([]);
    await run("touch", "allowed");
    expect(readdirSync(path)).toEqual(["allowed"]);
  });

  it("gets its arguments as text, and only the variables that are named", async () => {
    const args = ["$(touch a)", "; touch b", "'`x`!", "*", "", "a\nb"];
    const { argv, env } = JSON.parse(
      String(
        await commanding({ sandbox }).node(
          "console.log(JSON.stringify({ argv: process.argv, env: process.env }))",
          ...args,
        ),
      ),
    );
    expect(argv.slice(1)).toEqual(args);
    expect(env.PASSED).toBe("yes");
    expect(env.KEPT_BACK).toBeUndefined();
    expect(env.VITEST).toBeUndefined();
    expect(existsSync(env.HOME)).toBe(false);
  });

  it("gives the ends of a long output, and its exit code", async () => {
    const failure = await commanding({ sandbox })
      .node("console.log('first', 'x'.repeat(1e6), 'last'); console.error('bad'); process.exitCode = 2")
      .catch(({ message }) => message);
    expect(failure).toMatch(
      /^The command ended with 2\.\nfirst x+\n\[950012 characters were dropped\.\]\nx+ last\n+stderr:\nbad/,
    );
  });
});

it("a command that runs too long is ended with all that it started", async () => {
  const { node, path } = commanding({ timeout: 2 });
  const code =
    "process.on('SIGTERM', () => {}); fs.writeFileSync('pids', process.pid + ' ' + child_process.spawn('sleep', ['60']).pid); setInterval(() => {}, 99)";
  await expect(node(code)).rejects.toThrow("stopped at its time-out of 2 seconds");
  await vi.waitFor(() => expect(alive(readFileSync(join(path, "pids"), "utf8").split(" "))).toEqual([]));
});

it.skipIf(!canSandbox)(
  "the sandbox keeps a command from writing elsewhere, from awf's settings and from the network",
  async () => {
    const [outside, { baseUrl, requests }] = [folder(), await endpoint(() => "ok")];
    const attempts = (sandbox) => {
      const { node, home } = commanding({ sandbox }, { ".env": "KEY=1" });
      const tries = [
        `fs.writeFileSync('${outside}/${sandbox}', '')`,
        `assert(fs.readFileSync('${home}/config.yaml').length)`,
        "assert(fs.readFileSync('.env').length)",
        "fs.writeFileSync('awf.yaml', 'a')",
        `fetch('${baseUrl}')`,
      ];
      return node(
        `Promise.allSettled([${tries.map((one) => `async () => ${one}`).join()}].map((f) => f())).then((all) => console.log(all.map((one) => one.status).join()))`,
      );
    };
    expect(await attempts("auto")).toBe(`${Array(5).fill("rejected").join()}\n`);
    expect(requests).toHaveLength(0);
    expect(readdirSync(outside)).toEqual([]);
    expect(await attempts("off")).toBe(`${Array(5).fill("fulfilled").join()}\n`);
  },
);

it.skipIf(!canSandbox)("Git does not see the sandbox's stand-ins", async () => {
  const { run, path } = commanding({ sandbox: "required", allow: ["git *"] }, { "a.txt": "" });
  spawnSync("git", ["init"], { cwd: path });
  await run("git", "add", "-A");
  expect(await run("git", "status", "--short")).toBe("A  a.txt\n");
});
