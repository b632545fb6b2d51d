import { defineConfig, type TestProjectInlineConfiguration } from "vitest/config";

/** Tests that start many processes. They sit beside the others, and are too slow for `npm test`. */
const PROCESSES = "test/**/*.processes.test.ts";

/** The folders that do not mirror src. Each is a project that needs something special, such as a browser. */
const SPECIAL = "test/{browser,cluster,interop,live,package,trained}/**";

/** What core and processes run on SQLite, and the cluster runs again on Postgres. */
const ON_BOTH = [
  "cli/doctor",
  "compiler/subgraphs-and-interrupts",
  "compiler/workflow-graph",
  "draw/diagrams",
  "graphs/map-reduce",
  "library/start",
  "memory/documents",
  "memory/retrieval",
  "memory/scripts-without-spaces",
  "memory/threads-and-facts",
  "models/gateway/outages",
  "models/price-refresh",
  "nodes/call-parallel-and-ask",
  "operations/usage",
  "promises/released-stores",
  "promises/unfinished-runs",
  "runs/accounts",
  "runs/accounts.processes",
  "runs/approvals",
  "runs/batches/rounds",
  "runs/batches/waiting",
  "runs/caps",
  "runs/evaluation/evaluate",
  "runs/fork-and-inspect",
  "runs/jobs",
  "runs/own-code",
  "runs/remedy",
  "runs/resumability",
  "runs/resume-and-retry",
  "runs/user-text",
  "runs/while-waiting",
  "server/openai-and-a2a.processes",
  "store/checkpointer",
  "store/large-runs",
  "store/sqlite-and-postgres",
  "studio/access",
  "tools/permissions",
  "tools/side-effect-retries",
  "tools/side-effects",
];

const suite = (name: string, test: TestProjectInlineConfiguration["test"] = {}) => ({
  extends: true as const,
  test: { name, include: [`test/${name}/*.test.ts`], ...test },
});

export default defineConfig({
  test: {
    // LangGraph's checkpointer suite expects describe and it as globals.
    globals: true,
    testTimeout: 120_000,
    maxWorkers: 2,
    isolate: false,
    projects: [
      suite("core", { include: ["test/**/*.test.ts"], exclude: [PROCESSES, SPECIAL] }),
      suite("processes", { include: [PROCESSES] }),
      suite("browser"),
      suite("package", { globalSetup: "test/package/setup.ts", testTimeout: 300_000 }),
      suite("cluster", {
        include: [...ON_BOTH.map((name) => `test/${name}.test.ts`), "test/cluster/*.test.ts"],
        globalSetup: "test/cluster/setup.ts",
        // Some of them count the seconds that a takeover takes.
        fileParallelism: false,
      }),
      suite("interop", { testTimeout: 600_000 }),
      suite("trained", {
        globalSetup: "test/trained/setup.ts",
        testTimeout: 3_600_000,
        fileParallelism: false,
      }),
      suite("live", { testTimeout: 3_600_000 }),
    ],
  },
});
