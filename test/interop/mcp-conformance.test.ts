/** The protocol's conformance suite, against the built server and client. docs/project/testing.md says what is left out, and why. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { beforeAll, expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { httpServer, IN_HOME } from "../support/mcp.js";
import { FIXTURES } from "./mcp/fixtures.mjs";
import { bin, install, PATH } from "./mcp/tools.js";

const [OLD, NEW] = ["2025-11-25", "2026-07-28"];
const words = (text: string, prefix = "") =>
  text
    .trim()
    .split(/\s+/)
    .map((word) => prefix + word);

beforeAll(() => install("conformance", "@modelcontextprotocol/conformance@0.2.0-alpha.12"), 600_000);

/** The checks of scenarios that are run which need something that awf does not do. */
const LEFT_OUT = {
  "server-stateless": [
    "sep-2575-server-rejects-undeclared-capability",
    "sep-2575-missing-capability-http-400",
  ],
  "tasks-lifecycle": ["sep-2663-tasks-get-status-failed"],
  "tasks-request-headers": ["tasks-headers-tolerate-mcp-method-on-tools-call"],
};

const BOTH =
  words(`completion-complete tools-list tools-call-simple-text tools-call-error tools-call-with-progress
  server-sse-multiple-streams resources-list prompts-list dns-rebinding-protection`);
const PLAIN = /^test_(simple|error|logging|tool_with_progress|sampling|elicitation|trigger|streaming)/;

/** A server lists 15 tools of the user's, so the scenarios are run in groups. */
const SERVER = [
  {
    version: OLD,
    fixtures: PLAIN,
    scenarios: [
      ...BOTH,
      ...words(`server-initialize server-session-lifecycle logging-set-level ping tools-call-sampling
      tools-call-elicitation resources-subscribe resources-unsubscribe`),
    ],
  },
  {
    version: NEW,
    fixtures: PLAIN,
    scenarios: [
      ...BOTH,
      ...words("server-stateless sep-2164-resource-not-found caching http-header-validation"),
    ],
  },
  {
    version: NEW,
    fixtures: /^test_input_required/,
    scenarios: words(
      `basic-elicitation basic-sampling request-state multi-round missing-input-response result-type
      unsupported-methods tampered-state capability-check ignore-extra-params validate-input`,
      "input-required-result-",
    ),
  },
  {
    version: NEW,
    fixtures: /^(?!test_)|with_task/,
    flags: ["--wait-seconds", "0.5"],
    scenarios: words(
      `lifecycle capability-negotiation wire-fields request-state-removal mrtr-input request-headers
      dispatch-and-envelope mrtr-composition`,
      "tasks-",
    ),
  },
];

const AUTH = words(
  `metadata-default metadata-var1 metadata-var2 metadata-var3 basic-cimd scope-from-www-authenticate
  scope-from-scopes-supported scope-omitted-when-undefined scope-step-up scope-retry-limit token-endpoint-auth-basic
  token-endpoint-auth-post token-endpoint-auth-none pre-registration`,
  "auth/",
);
const CLIENT = {
  "2025-03-26": words("2025-03-26-oauth-metadata-backcompat 2025-03-26-oauth-endpoint-fallback", "auth/"),
  [OLD]: [...AUTH, ...words("initialize tools_call sse-retry")],
  [NEW]: [
    ...AUTH,
    ...words(
      `resource-mismatch offline-access-scope offline-access-not-supported authorization-server-migration iss-supported
      iss-not-advertised iss-supported-missing iss-wrong-issuer iss-unexpected iss-normalized metadata-issuer-mismatch client-credentials-basic`,
      "auth/",
    ),
    ...words(
      `tools_call request-metadata http-standard-headers http-custom-headers http-invalid-tool-headers json-schema-ref-no-deref`,
    ),
  ],
};

async function expectToPass(space, scenario: string, version: string, args: string[]) {
  const all = [...args, "--scenario", scenario, "--spec-version", version, "--force"];
  const { stdout, stderr } = await space.launch(bin("conformance"), all, { PATH }).ended;
  const report = stripVTControlCharacters(stdout + stderr);
  const failed = Array.from(report.matchAll(/\[(\S+) *\] FAILURE/g), ([, check]) => check);
  const leftOut = LEFT_OUT[scenario] ?? [];
  expect.soft(failed, `${scenario}: ${report.slice(-1500)}`).toEqual(leftOut);
  expect.soft(report, scenario).toMatch(new RegExp(`Passed: [1-9]\\d*/\\d+, ${leftOut.length} failed`));
}

it.each(SERVER)(
  "serves $version with the fixtures $fixtures",
  async ({ version, fixtures, scenarios, flags }) => {
    const workflows = Object.keys(FIXTURES)
      .filter((name) => fixtures.test(name))
      .map((name) => [
        `home/workflows/${name}.mjs`,
        `import { defineWorkflow } from "awf";
import { FIXTURES } from "../fixtures.mjs";
export default defineWorkflow({ name: "${name}", ...FIXTURES.${name}() });`,
      ]);
    const space = workspace(
      {
        ...Object.fromEntries(workflows),
        "home/fixtures.mjs": readFileSync(join(import.meta.dirname, "mcp/fixtures.mjs"), "utf8"),
      },
      IN_HOME,
    );
    const server = await httpServer(space, flags);
    // The first call loads the runtime, which the scenarios with short waits have no time for.
    await (await server.join()).call("workflow_list");
    for (const scenario of scenarios)
      await expectToPass(space, scenario, version, ["server", "--url", server.url.href]);
  },
  300_000,
);

it.each(
  Object.entries(CLIENT).flatMap(([version, scenarios]) => scenarios.map((scenario) => [scenario, version])),
)("passes the client scenario %s of %s", (scenario, version) =>
  expectToPass(workspace(), scenario, version, [
    "client",
    "--command",
    `${process.execPath} ${join(import.meta.dirname, "mcp/client.mjs")}`,
  ]),
);
