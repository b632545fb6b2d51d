import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { validate } from "@langchain/langgraph-checkpoint-validation";
import { Checkpointer } from "../src/store/checkpointer.js";
import { SqliteDatabase } from "../src/store/sqlite.js";

const open = new Map();

validate({
  checkpointerName: "awf",
  createCheckpointer() {
    const home = mkdtempSync(join(tmpdir(), "awf-test-"));
    const db = new SqliteDatabase(join(home, "awf.sqlite"));
    const checkpointer = new Checkpointer(db);
    open.set(checkpointer, { db, home });
    return checkpointer;
  },
  async destroyCheckpointer(checkpointer) {
    const { db, home } = open.get(checkpointer);
    await db.close();
    rmSync(home, { recursive: true, force: true });
  },
});
