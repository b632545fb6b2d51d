/** The protocol's Inspector and Python client against the built command. */

import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, describe, expect, it } from "vitest";
import { BIN, ROOT, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { httpServer, IN_HOME, overStdio, PAYING } from "../support/mcp.js";
import { bin, install, PATH, TOOLS } from "./mcp/tools.js";

beforeAll(() => install("mcp-inspector", "@modelcontextprotocol/inspector@2.12"), 600_000);

it.each(["stdio", "http", "sse"])(
  "runs a workflow from the Inspector's command line over %s",
  async (transport) => {
    const space = workspace();
    const target =
      transport === "stdio"
        ? [process.execPath, BIN, "serve", "-e", `AWF_HOME=${space.home}`]
        : [
            new URL(transport === "sse" ? "/sse" : "/mcp", (await httpServer(space)).url).href,
            "--transport",
            transport,
          ];
    const call = [
      "--method",
      "tools/call",
      "--tool-name",
      "hive",
      "--tool-arg",
      "goal=We retry twice.",
      "waves=1",
      'departments=["cost"]',
    ];
    const { json } = await space.launch(bin("mcp-inspector"), ["--cli", ...target, ...call], {
      PATH,
      MCP_INSPECTOR_SECRET_STORE: "memory",
    }).ended;
    expect(json().structuredContent).toMatchObject({ status: "done", usage: { calls: 2 } });
  },
);

describe("the official Python client", () => {
  const python = join(TOOLS, "python/bin/python");
  beforeAll(() => {
    execFileSync("python3", ["-m", "venv", join(TOOLS, "python")]);
    execFileSync(python, ["-m", "pip", "install", "--quiet", "mcp==2.4.1"], { stdio: "ignore" });
  }, 600_000);

  it.each([
    ["stdio", "2026-07-28"],
    ["http", "2026-07-28"],
    ["stdio", "legacy"],
    ["http", "legacy"],
  ])("runs a workflow with an approval over %s in the mode %s", async (transport, mode) => {
    const space = workspace(PAYING, IN_HOME);
    const target =
      transport === "http" ? [(await httpServer(space)).url.href] : [process.execPath, BIN, "serve"];
    const { json } = await space.launch(python, [join(ROOT, "test/interop/mcp/client.py"), mode, ...target])
      .ended;
    expect(json()).toMatchObject({
      asked: ['awf wants to call: pay {"amount":5}'],
      status: "done",
      effects: [{ tool: "pay", calls: 1 }],
    });
  });
});

it("sees a review of 90 s through, with a client that cuts calls at 60 s", async () => {
  const { baseUrl, requests } = await endpoint(({ body }) =>
    sleep(45_000, body.response_format ? '{"findings":[{"text":"A risk.","severity":"low"}]}' : "A risk."),
  );
  const { call } = await overStdio(workspace({}, { AWF_BASE_URL: baseUrl }));
  const review = () => call("hive", { goal: "Should we?", waves: 1 }, { timeout: 60_000 });
  const first = await review();
  expect(first.status).toBe("running");
  let last = await review();
  while (last.status === "running") last = await call("run_wait", { run: first.run }, { timeout: 60_000 });
  expect(last).toMatchObject({ run: first.run, status: "done", usage: { calls: 7 } });
  expect(requests).toHaveLength(7);
});
