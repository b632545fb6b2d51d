import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { validate } from "@langchain/langgraph-checkpoint-validation";
import { afterAll } from "vitest";
import { Checkpointer } from "../../src/store/runs/checkpointer.js";
import { openStore } from "../../src/store/store.js";
import { databaseFor } from "../support/scratch.js";

const home = mkdtempSync(join(tmpdir(), "awf-test-"));
const { db } = openStore(home, databaseFor(home));

afterAll(async () => {
  await db.close();
  rmSync(home, { recursive: true, force: true });
});

validate({
  checkpointerName: "awf",
  createCheckpointer: () => new Checkpointer(db),
  async destroyCheckpointer() {
    await db.write(
      ["checkpoints", "channel_values", "pending_writes"].map((table) => [`DELETE FROM ${table}`]),
    );
  },
});
