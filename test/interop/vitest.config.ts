import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["test/interop/*.test.ts"], testTimeout: 600_000, reporters: "verbose" },
});
