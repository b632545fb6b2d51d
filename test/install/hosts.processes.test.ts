import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import fc from "fast-check";
import { parse as parseJsonc } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { describe, expect, it } from "vitest";
import { parse as parseYaml } from "yaml";
import { commandEntry, urlEntry } from "../../src/install/entry.js";
import { HOSTS } from "../../src/install/hosts.js";
import { jsonFormat } from "../../src/install/json.js";
import { BIN, workspace } from "../support/command.js";
import { connect } from "../support/mcp.js";
import { folder, HANDBOOK } from "../support/scratch.js";

const JSONC = (key) =>
  `{\n\t// my servers\n\t"${key}": {\n\t\t/* first */\n\t\t"other": { "command": "x" }, // keep me\n\t},\n\t"big": 12345678901234567890\n}\n`;
const json = (key) => ({ before: JSONC(key), entry: (text) => parseJsonc(text)[key].awf });
const CONFIGS = {
  "claude-code": { file: ".mcp.json", ...json("mcpServers") },
  cursor: { file: ".cursor/mcp.json", ...json("mcpServers") },
  vscode: { file: ".vscode/mcp.json", ...json("servers") },
  gemini: { file: ".gemini/settings.json", ...json("mcpServers") },
  trae: { file: ".trae/mcp.json", ...json("mcpServers") },
  codex: {
    file: ".codex/config.toml",
    before: '# mine\nmodel = "x"\n\n[mcp_servers.other] # keep me\ncommand = "x"\n',
    entry: (text) => (parseToml(text) as any).mcp_servers.awf,
  },
  continue: {
    file: ".continue/mcpServers/awf.yaml",
    before:
      "name: mine\nversion: 1.0.0\nschema: v1\nmcpServers:\n  # keep me\n  - name: other\n    command: x\n",
    entry: (text) => parseYaml(text).mcpServers.find(({ name }) => name === "awf"),
  },
};

function project(host: string, text?: string) {
  const { file, entry } = CONFIGS[host];
  const space = workspace({ ...HANDBOOK, ...(text !== undefined && { [file]: text }) });
  const path = join(space.cwd, file);
  const read = () => readFileSync(path, "utf8");
  return {
    ...space,
    path,
    read,
    entry: () => entry(read().replace("\ufeff", "")),
    backups: () =>
      readdirSync(dirname(path))
        .filter((name) => name.endsWith(".bak"))
        .map((name) => readFileSync(join(dirname(path), name), "utf8")),
    install: (...flags: string[]) => space.awf(["install", host, "--project", ...flags]),
  };
}

describe.each(Object.entries(CONFIGS))("awf install %s", (host, { before }) => {
  it("adds an entry that starts the server, and takes it out without a trace", async () => {
    const saved = `\ufeff${before.replaceAll("\n", "\r\n")}`;
    const { install, entry, read, backups, home } = project(host, saved);
    expect((await install("--docs", "docs", "--max-calls", "9")).code).toBe(0);
    const { command, args, env } = entry();
    expect(command).toEqual(process.execPath);
    expect(args[0]).toEqual(BIN);
    expect(env).toEqual({ AWF_HOME: home });
    expect(backups()).toEqual([saved]);
    expect(read()).not.toMatch(/[^\r]\n/);

    const { call } = await connect(
      new StdioClientTransport({ command, args, env: { ...env, HOME: home }, cwd: "/" }),
    );
    expect((await call("knowledge_search", { query: "plants" })).text).toContain("Mondays");
    expect((await install()).stdout).toMatch(/already/);
    await install("--uninstall");
    expect(read()).toBe(saved);
  });

  it("makes a new file, moves to a URL, and refuses a broken file", async () => {
    const { install, entry, path, read } = project(host);
    expect((await install("--dry-run")).stdout).toContain(BIN);
    expect(existsSync(path)).toBe(false);
    await install();
    await install("--url", "https://awf.example/mcp");
    expect(entry()).toMatchObject({ [host === "gemini" ? "httpUrl" : "url"]: "https://awf.example/mcp" });
    expect(entry().command).toBeUndefined();
    expect(read().includes("AWF_SERVER_TOKEN")).toEqual(host !== "trae");

    writeFileSync(path, '{ "secret": [ oops');
    expect(await install()).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/left as it is: line 1 /),
    });
    expect(read()).toBe('{ "secret": [ oops');
  });
});

it("keeps what the user added to an entry, with its comments", async () => {
  const toml = project(
    "codex",
    '[mcp_servers.awf] # mine\ncommand = "old" # was old\nargs = [\n  "a.js",\n  "serve", "--max-usd", "1",\n]\ntool_timeout_sec = 900\n\n[mcp_servers.awf.env]\nAWF_API_KEY = "k#1"\n\n# about the next\n[tui]\na = 1\n',
  );
  expect((await toml.install("--dry-run")).stdout).not.toContain("k#1");
  await toml.install();
  expect(toml.entry()).toMatchObject({
    args: [BIN, "serve", "--max-usd", "1"],
    tool_timeout_sec: 900,
    env: { AWF_API_KEY: "k#1" },
  });
  expect(toml.read()).toMatch(/# mine.*# was old.*# about the next\n\[tui\]/s);

  const jsonc = project(
    "cursor",
    '{ "mcpServers": { "awf": {\n  // why\n  "url": "https://a.example/mcp", "headers": { "Authorization": "Bearer k" } } } }',
  );
  await jsonc.install("--url", "https://b.example/mcp");
  expect(jsonc.read()).toContain("// why");
  expect(jsonc.read()).not.toContain("Bearer k");
});

it.each([
  ["codex", 'mcp_servers = { other = { command = "x" } }\n'],
  ["codex", 'note = """\n[mcp_servers.awf]\na = 1\n"""\n'],
  ["cursor", '{ "mcpServers": [] }'],
  ["cursor", '{ "mcpServers": { "a": {} }, "mcpServers": { "b": {} } }'],
])("leaves a %s file that it cannot edit safely: %j", async (host, text) => {
  const { install, read } = project(host, text);
  expect((await install()).code).toBe(2);
  expect(read()).toEqual(text);
});

it("writes a user's file through its link, keeps it private, and lists it", async () => {
  const { awf, home, cwd } = workspace({ "dotfiles/claude.json": "{}" });
  const file = HOSTS["claude-desktop"].userFile?.({ home, platform: process.platform, env: {} }) ?? "";
  mkdirSync(dirname(file), { recursive: true });
  symlinkSync(join(cwd, "dotfiles/claude.json"), file);
  chmodSync(file, 0o600);
  expect((await awf(["install", "claude-desktop"], { AWF_API_KEY: "a-secret-key" })).stderr).toMatch(
    /may not see AWF_API_KEY/,
  );
  expect(lstatSync(file).isSymbolicLink()).toBe(true);
  expect(statSync(file).mode & 0o777).toEqual(0o600);
  expect(readFileSync(file, "utf8")).not.toContain("a-secret-key");
  expect((await awf(["install", "--list"])).stdout).toMatch(
    /claude-desktop +user +installed.*cursor +user +not installed/s,
  );
  expect((await awf(["install", "claude-desktop", "--url", "http://127.0.0.1:1/mcp"])).stderr).toMatch(
    /takes no URL/,
  );
});

it("gives Trae a command with no space", () => {
  const launch = { node: "C:\\Program Files\\node.exe", awf: "awf.js", flags: [], env: {} };
  expect(commandEntry(HOSTS.trae, { home: "", platform: "win32", env: {} }, launch)).toEqual({
    command: "cmd",
    args: ["/c", launch.node, "awf.js", "serve"],
  });
});

it("changes nothing else of any JSON file, and drops no comment", () => {
  const gap = fc.constantFrom("", " ", "\n", "\n  ", " /* note */ ", " // note, too\n");
  const member = fc.tuple(gap, gap, gap, gap);
  const { read, write } = jsonFormat("servers");
  const notes = (text = "") => text.split("note").length;
  fc.assert(
    fc.property(
      fc.shuffledSubarray(["a", "awf", "b"]),
      fc.array(member, { minLength: 3, maxLength: 3 }),
      fc.boolean(),
      (names, gaps, isTrailing) => {
        const members = names.map(
          (name, index) => `${gaps[index][0]}"${name}": { "url": "u" }${gaps[index][1]}`,
        );
        const text = `${gaps[0][2]}{ "servers": {${members.join(",")}${isTrailing && names.length > 0 ? "," : ""}${gaps[0][3]}} }`;
        for (const entry of [undefined, { command: "c" }]) {
          const edited = write(text, entry) ?? "";
          expect(read(edited)).toEqual({ entry, others: read(text).others });
          expect(notes(edited)).toEqual(notes(text));
        }
      },
    ),
    { seed: 7, numRuns: 500 },
  );
});

it("keeps earlier caps when it is installed again, and gives Codex time for a long wait", async () => {
  const { install, entry } = project("codex");
  await install("--max-calls", "9", "--wait-seconds", "5");
  expect((await install("--wait-seconds", "300")).stderr).toContain("serve --max-calls 9 --wait-seconds 300");
  expect(entry()).toMatchObject({
    args: [BIN, "serve", "--max-calls", "9", "--wait-seconds", "300"],
    tool_timeout_sec: 330,
  });
  expect(parseToml((await install("--docs", "docs", "--dry-run")).stdout.replace(/.*/, ""))).toHaveProperty(
    "mcp_servers.awf.env.AWF_HOME",
  );
  expect((await install("--vault-write")).code).toBe(2);
});

it("leaves a user's own keys in Continue's file when it takes awf out", async () => {
  const { install, read } = project("continue", "name: awf\nrules: [Be brief]\n");
  await install();
  await install("--uninstall");
  expect(parseYaml(read())).toMatchObject({ rules: ["Be brief"], mcpServers: [] });
});

it("gives Gemini CLI and Windsurf a URL under their own keys", () => {
  const url = "https://awf.example.com/mcp";
  expect(urlEntry(HOSTS.gemini, url, true, { command: "node", url: "https://awf.example.com/sse" })).toEqual({
    httpUrl: url,
    headers: { Authorization: "Bearer ${AWF_SERVER_TOKEN}" },
  });
  expect(urlEntry(HOSTS.windsurf, url, false)).toEqual({ serverUrl: url });
});

it("finds the config that Claude Desktop's Windows package reads", () => {
  const packaged = "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude";
  const fileIn = (home) =>
    HOSTS["claude-desktop"].userFile!({ home, platform: "win32", env: {} }).slice(home.length + 1);
  expect([fileIn(folder({ [`${packaged}/logs.txt`]: "" })), fileIn(folder())]).toEqual([
    `${packaged}/claude_desktop_config.json`,
    "AppData/Roaming/Claude/claude_desktop_config.json",
  ]);
});
