import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { HANDBOOK } from "../support/scratch.js";

const goal = "How often is a charge retried?";

describe("awf", () => {
  it("demo is offline whatever is configured, shows the route and the brief, and keeps nothing", async () => {
    const { baseUrl, requests } = await endpoint(() => "online");
    const { awf, home } = workspace(
      { "awf.yaml": "not: [valid" },
      { AWF_BASE_URL: baseUrl, AWF_MAX_CALLS: "x" },
    );
    const { code, stdout, stderr } = await awf(["demo"]);
    expect(code).toBe(0);
    expect(stdout).toMatch(/^# Brief\n.*budget.*\[awf-manual\/workflows.md:\d+\]/s);
    expect(stderr).toMatch(/supervisor → researcher.*supervisor → executor.*done · .* offline/s);
    expect(requests).toEqual([]);
    expect(readdirSync(home)).toEqual([]);
  });

  it("run prints the brief, which runs, show and memory then find", async () => {
    const { awf } = workspace(HANDBOOK);
    const ran = await awf(["run", goal, "--docs", "docs", "--thread", "billing"]);
    expect(ran).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^# Brief.*three times\. \[docs\/retries.md:3\]/s),
    });
    const [{ run, ...listed }] = (await awf(["runs", "--json"])).json();
    expect(listed).toMatchObject({ thread: "billing", status: "done", goal });
    const [show, list, recall, tools] = await Promise.all(
      [["show", run], ["memory", "list"], ["memory", "recall", "charge"], ["tools"]].map((args) => awf(args)),
    );
    expect(show.stdout).toContain("record → done");
    expect(list.stdout).toMatch(/^#1 .*# Brief/);
    expect(recall.stdout).toContain(ran.stdout.trim());
    expect(tools.stdout.match(/^\w+/gm)).toEqual([
      "tool",
      "knowledge_search",
      "calculator",
      "draft_brief",
      "memory_recall",
      "memory_store",
      "block_append",
      "block_replace",
      "history_read",
      "ask_person",
    ]);
  });

  it("run --json prints the result alone, and exits 3 when it stops short", async () => {
    const { code, stderr, json } = await workspace().awf([
      "run",
      "--input",
      '{"goal": "budgets"}',
      "--max-steps",
      "1",
      "--json",
    ]);
    expect(code).toBe(3);
    expect(stderr).toBe("");
    expect(Object.keys(json())).toEqual([
      "run",
      "thread",
      "workflow",
      "status",
      "code",
      "reason",
      "remedy",
      "resumable",
      "output",
      "sources",
      "route",
      "usage",
      "provider",
      "failures",
      "effects",
      "warnings",
      "waiting",
    ]);
  });

  it.each([
    [["run", " "], {}, /"goal" of supervisor is empty/],
    [["run"], {}, /"goal" of supervisor is missing/],
    [["run", "x", "--max-step", "1"], {}, /unknown option '--max-step'.*--max-steps/],
    [["run", "x", "--max-steps", "many"], {}, /--max-steps.*whole number from 0 to 1000/],
    [["run", "x", "--docs", "nowhere"], {}, /no folder or file .*nowhere/],
    [["run", "x", "-w", "swam"], {}, /no workflow "swam"/],
    [["run", "x"], { AWF_PROVIDER: "nope" }, /AWF_PROVIDER in the environment/],
    [["show", "abc"], {}, /no run "abc"/],
  ])("%j gives one line and exits 2", async (args, env, message) => {
    const { code, stdout, stderr } = await workspace().awf(args, env);
    expect(code).toBe(2);
    expect(stdout).toBe("");
    expect(stderr).toMatch(/^awf: [^\n]+\n$/);
    expect(stderr).toMatch(message);
  });

  it("reports an unreachable endpoint once, and exits 1", async () => {
    const { baseUrl, close } = await endpoint(() => "");
    await close();
    const { code, stdout, stderr } = await workspace().awf(["run", goal], { AWF_BASE_URL: baseUrl });
    expect(code).toBe(1);
    expect(stdout).toBe("");
    expect(stderr.match(/cannot be reached \(ECONNREFUSED\)/g)).toHaveLength(1);
    expect(stderr).not.toMatch(/^\s+at /m);
  });

  it("trust lets the launch folder move the store, until it is revoked", async () => {
    const { awf, cwd } = workspace({ ".env": "AWF_HOME=store" }, { AWF_HOME: "" });
    expect(await awf(["runs"])).toMatchObject({ code: 2, stderr: expect.stringContaining("awf trust") });
    await awf(["trust"]);
    expect((await awf(["runs"])).code).toBe(0);
    expect(existsSync(join(cwd, "store/awf.sqlite"))).toBe(true);
    await awf(["trust", "--revoke"]);
    expect((await awf(["runs"])).code).toBe(2);
  });
});
