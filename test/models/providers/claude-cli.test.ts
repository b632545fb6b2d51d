import { join } from "node:path";
import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { asking } from "../../support/asking.js";
import { ROOT } from "../../support/command.js";
import { folder, runtime } from "../../support/scratch.js";

const goal = "hello";

describe("claude-cli", () => {
  const claude = (options = {}) =>
    runtime({ provider: "claude-cli", command: join(ROOT, "test/support/claude.mjs"), ...options });

  beforeEach(() => void vi.stubEnv("CLAUDE_CONFIG_DIR", folder()));
  afterEach(() => void vi.unstubAllEnvs());

  it("signs in as the user's settings say, and takes nothing else from them", async () => {
    const settings = {
      env: { CLAUDE_CODE_USE_BEDROCK: "1" },
      awsAuthRefresh: "aws sso login",
      hooks: { Stop: [] },
    };
    vi.stubEnv("CLAUDE_CONFIG_DIR", folder({ "settings.json": `\ufeff${JSON.stringify(settings)}` }));
    const { signIn } = JSON.parse((await claude().run(asking(), { goal })).output as string);
    expect(signIn).toEqual({ bedrock: "1", settings: { awsAuthRefresh: "aws sso login" } });
  });

  it("runs with its own tools off, and takes awf's through the prompt", async () => {
    const [awf, workflow] = [claude({ effort: "low" }), asking({ tools: true })];
    let streamed = "";
    const onEvent = (event) => (streamed = event.type === "token" ? event.text : streamed);
    const { output, provider } = await awf.run(workflow, { goal: "--help $(x)" }, { tokens: true, onEvent });
    const { args, system, prompt, limit } = JSON.parse(output as string);
    expect(args.join(" ")).toMatch(
      /--tools {2}--strict-mcp-config --setting-sources= .*--model=sonnet --effort=low/,
    );
    expect(provider).toBe("claude-cli");
    expect(limit).toBe("25000");
    expect(streamed).toEqual(output);
    expect(workflow.calls).toHaveLength(1);
    expect(system).toMatch(/Help\.$/);
    expect(prompt).toMatch(/--help \$\(x\).*seen 1"}]$/s);
    expect(await awf.usage()).toMatchObject([
      { uncachedTokens: 20, cacheReadTokens: 120, cacheWriteTokens: 60 },
    ]);
  });

  it.each([
    ["signed out", "endpoint", /Not logged in/],
    ["overloaded", "unavailable", /Overloaded/],
    ["long", "cut_off", /cut off/],
  ])("reports %s", async (goal, code, reason) => {
    expect(await claude().run(asking(), { goal })).toMatchObject({
      code,
      reason: expect.stringMatching(reason),
    });
  });

  it("says before the run that it cannot hold a dollar cap, and names a command that is missing", async () => {
    await expect(claude().run(asking(), { goal }, { caps: { maxUsd: 1 } })).rejects.toThrow(
      /cannot be enforced.*Cap calls or time/,
    );
    expect((await claude({ command: join(folder(), "none") }).run(asking(), { goal })).reason).toMatch(
      /cannot be started/,
    );
  });
});
