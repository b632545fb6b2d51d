/** The protocol's own tools against the built command. They need Node 22, whose folder INTEROP_NODE can name. */

import { execFileSync } from "node:child_process";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, it } from "vitest";
import { BIN, ROOT, workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { httpServer, overStdio } from "../support/mcp.js";

const TOOLS = join(ROOT, "node_modules/.cache/interop");
const PATH = [process.env.INTEROP_NODE ?? dirname(process.execPath), process.env.PATH].join(delimiter);
const bin = (name: string) => join(TOOLS, "node_modules/.bin", name);

beforeAll(() => {
  const packages = ["@modelcontextprotocol/conformance@0.1.16", "@modelcontextprotocol/inspector@2.12"];
  execFileSync("npm", ["install", "--prefix", TOOLS, ...packages], { env: { ...process.env, PATH } });
}, 600_000);

/** Every other scenario calls a tool, prompt or resource that only the suite's own server has. */
const SCENARIOS = [
  "server-initialize",
  "logging-set-level",
  "ping",
  "completion-complete",
  "tools-list",
  "server-sse-multiple-streams",
  "resources-list",
  "resources-subscribe",
  "resources-unsubscribe",
  "prompts-list",
  "dns-rebinding-protection",
];

it.each(SCENARIOS)("passes the conformance scenario %s", async (scenario) => {
  const space = workspace();
  const { url } = await httpServer(space);
  const { code, stdout } = await space.launch(
    bin("conformance"),
    ["server", "--url", url.href, "--scenario", scenario],
    { PATH },
  ).ended;
  expect({ code, stdout }).toEqual({
    code: 0,
    stdout: expect.stringMatching(/Passed: ([1-9]\d*)\/\1, 0 failed/),
  });
});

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
