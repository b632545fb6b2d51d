import { defineConfig } from "vitest/config";

/** What `npm test` runs on SQLite, and this runs again on Postgres. */
const CONTRACT =
  "contract checkpointer accounts approvals caps effects fronts graph jobs map-reduce memory nesting resuming retrieval retrying-effects watching";

export default defineConfig({
  test: {
    include: [...CONTRACT.split(" ").map((name) => `test/${name}.test.ts`), "test/cluster/*.test.ts"],
    globalSetup: "test/cluster/setup.ts",
    globals: true,
    testTimeout: 120_000,
    // Some of them count the seconds that a takeover takes.
    fileParallelism: false,
    isolate: false,
  },
});
