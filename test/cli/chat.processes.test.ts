import { spawnSync } from "node:child_process";
import { stripVTControlCharacters } from "node:util";
import { describe, expect, it } from "vitest";
import { inOrder } from "../support/asking.js";
import { BIN, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { soon } from "../support/mcp.js";

/** The `script` of util-linux gives a command a terminal. */
const hasScript = /util-linux/.test(spawnSync("script", ["--version"], { encoding: "utf8" }).stdout ?? "");

/** What one turn prints on a terminal. */
async function turn(flags: string, ...replies: unknown[]) {
  const { baseUrl } = await endpoint(inOrder(...replies));
  const command = `"${process.execPath}" "${BIN}" chat ${flags}`;
  const { child, output, ended } = workspace({}, { AWF_BASE_URL: baseUrl }).launch("script", [
    "-qec",
    command,
    "/dev/null",
  ]);
  await soon(() => expect(output.stdout).toContain("›"));
  child.stdin.write("Hello\r");
  await soon(() => expect(output.stdout).toMatch(/\d calls?, .*›/s));
  child.stdin.write("/exit\r");
  return stripVTControlCharacters((await ended).stdout).replaceAll("\r", "");
}

describe.runIf(hasScript)("awf chat on a terminal", () => {
  it("prints the answer once, after the agent's tool calls", async () => {
    const call = { content: "I will add.", toolCalls: [{ name: "calculator", args: { expression: "6*7" } }] };
    const screen = await turn("", call, "It is 42.");
    expect(screen).toMatch(/I will add\.\n {2}calculator\nIt is 42\.\n2 calls/);
  });

  it("prints a swarm's answer once, with no JSON and no handoff note", async () => {
    const replies = [
      { message: "A private note.", next: "writer" },
      { message: "It is 42.", next: "finish" },
    ];
    const screen = await turn("-w swarm", ...replies.map((reply) => JSON.stringify(reply)));
    expect(screen.match(/It is 42\./g)).toHaveLength(1);
    expect(screen).toContain("researcher → writer");
    expect(screen).not.toMatch(/private|"message"/);
  });
});
