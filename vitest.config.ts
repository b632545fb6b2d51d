import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/*.test.ts"],
    // LangGraph's checkpointer suite expects describe and it as globals.
    globals: true,
    testTimeout: 60_000,
    maxWorkers: 2,
    isolate: false,
  },
});
