import { describe, expect, it } from "vitest";
import { agent } from "../../src/index.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

async function run(frontmatter: string, options = {}) {
  const { baseUrl, requests } = await endpoint(() => "Done.");
  const cwd = folder({
    ".claude/agents/review/theirs.md": `---\n${frontmatter}\n---\nYou review.\n`,
    "src/a.txt": "a",
  });
  const awf = runtime({ cwd, baseUrl, model: "gpt-4o-mini", agentFolders: ".claude/agents", ...options });
  const result = await awf.compile(agent({ agent: "theirs" })).invoke({ goal: "Go." });
  const [{ body }] = requests;
  const tools = (body.tools ?? []).map((tool) => tool.function.name).filter((name) => name !== "read_result");
  return { awf, result, model: body.model, tools };
}

const WRITABLE = {
  roots: { src: { path: "src", write: true } },
  commands: { folder: "src", allow: ["ls"], sandbox: "off" },
};

describe("an agent file of Claude Code's", () => {
  it.each(["inherit", "sonnet", "opus"])("with the model %s runs on the configured model", async (alias) => {
    expect((await run(`model: ${alias}\ncolor: red\neffort: max`)).model).toBe("gpt-4o-mini");
  });

  it("runs on the profile that has its model's name", async () => {
    expect((await run("model: sonnet", { models: { sonnet: { model: "gpt-4o" } } })).model).toBe("gpt-4o");
  });

  it.each([
    ["tools: Read, Grep, Write, Bash", {}, []],
    ["tools: Read, Grep, Write, Bash", { roots: { src: "src" } }, ["file_read", "file_search"]],
    ["tools: Read, Agent(a, b), Bash(git:*), MultiEdit, some-plugin", WRITABLE, ["file_read", "file_edit"]],
    [
      "tools: Read, Bash, MultiEdit, Write\ndisallowedTools: Bash(rm:*), Edit",
      WRITABLE,
      ["file_read", "file_write"],
    ],
    ["tools: Read, Write, Bash\npermissionMode: plan", WRITABLE, ["file_read"]],
    ["tools: Glob, Bash\nhooks: { PreToolUse: [] }", WRITABLE, ["file_list"]],
    ["tools: Read, Write, Edit, Bash\ndisallowedTools: file_w* Edit", WRITABLE, ["file_read", "run_command"]],
    ["description: For: <example>\ntools: Bash\n</example>\ncolor: red", WRITABLE, []],
    ['description: For: this\n"disallowedTools": Bash\ntools: Read, Bash', WRITABLE, ["file_read"]],
    ["permissionMode: bypassPermissions", WRITABLE, []],
  ])("with %j gets only what is granted", async (frontmatter, grants, wanted) => {
    const { result, tools } = await run(frontmatter, grants);
    expect([result.status, tools]).toEqual(["done", wanted]);
  });

  it("names the tools that it goes without, in a run and in a check", async () => {
    const { awf, result } = await run("tools: Read, WebSearch, mcp__github__get_me");
    const message = expect.stringContaining("runs without Read, WebSearch, mcp__github__get_me");
    expect(result.warnings).toEqual([message]);
    expect(await awf.check(".claude/agents/review/theirs.md")).toMatchObject({
      problems: [],
      warnings: [{ message }],
    });
  });

  it("has its description read as text, over several lines", async () => {
    const { awf } = await run(
      'description: Reviews text. For instance: a letter.\\nContext: mail\nuser: "Check this"\n\n<example>\ntools: Read',
    );
    expect(await awf.showAgent("theirs")).toMatchObject({
      description: 'Reviews text. For instance: a letter.\nContext: mail\nuser: "Check this"\n\n<example>',
      tools: ["Read"],
    });
  });

  it("is found by its own name where another file has its file's name", async () => {
    const cwd = folder({
      "all/a/review.md": "First.",
      "all/b/review.md": "---\nname: strict-review\n---\nSecond.",
    });
    const awf = runtime({ cwd, agentFolders: "all" });
    const shown = await Promise.all(
      ["review", "strict-review", "b/review"].map((name) => awf.showAgent(name)),
    );
    expect(shown.map(({ system }) => system)).toEqual(["First.", "Second.", "Second."]);
  });

  it("cannot send prompts elsewhere from a folder that is not trusted", async () => {
    await expect(run("api_base: http://127.0.0.1:9/v1")).rejects.toThrow("awf trust");
  });
});
