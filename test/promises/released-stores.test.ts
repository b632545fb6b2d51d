import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { MIGRATIONS } from "../../src/store/migrations.js";
import { scriptedModel } from "../../src/testing.js";
import { ROOT } from "../support/command.js";
import { soon } from "../support/mcp.js";
import { folder, POSTGRES, runtime, storeAt } from "../support/scratch.js";
import { refunding, reply, reportsOf } from "./shop.mjs";

it.each(MIGRATIONS.map((_, index) => index + 1))(
  "a store of the schema %i opens whole, and its runs go on without paying twice",
  async (version) => {
    const home = folder({
      "awf.sqlite": gunzipSync(readFileSync(join(ROOT, `test/promises/store-${version}.sqlite.gz`))),
    });
    const [paid, model] = [[], scriptedModel(reply)];
    const awf = runtime({ home, model, tools: [refunding(paid)] });
    if (POSTGRES) await awf.copyStore();
    if (version >= 2) {
      const reported = readFileSync(join(ROOT, `test/promises/store-${version}.json`), "utf8");
      expect(await reportsOf(awf)).toMatchObject(JSON.parse(reported));
    }
    // Runs are listed newest first, so this keeps the first run of each thread.
    const { finished, waiting, interrupted } = Object.fromEntries(
      (await awf.runs()).map((run) => [run.thread, run]),
    );
    expect(finished.status).toBe("done");
    expect(waiting.status).toBe("waiting");
    expect(interrupted.status).toBe("interrupted");

    expect((await awf.show(waiting.run)).remedy).toMatchObject({ action: "approve", run: waiting.run });
    expect((await awf.show(interrupted.run)).remedy).toMatchObject({ action: "resume", retryFailed: false });
    expect(await awf.show(finished.run)).toMatchObject({
      remedy: null,
      output: "Tea, jam and crème.",
      usage: { calls: 1 },
    });
    expect((await awf.replay(finished.run)).divergences).toEqual([]);
    expect(await awf.history("finished")).toMatchObject([
      { asked: "What do you sell?", answered: "Tea, jam and crème." },
    ]);
    expect((await awf.blocks("finished"))[0].text).toBe("Likes metric units.");
    expect(await awf.recallMemory("zurich")).toMatchObject([
      { text: "The shop in Zürich sells green tea.", importance: 4 },
    ]);
    expect(await awf.jobs()).toMatchObject([{ name: "weekly", cron: "0 9 * * 1" }]);

    const [approval] = await awf.approvals({ status: "pending" });
    expect(await awf.approve(approval.id)).toMatchObject({ status: "done", output: "Paid 42." });
    expect(paid).toMatchObject([42]);
    expect(model.requests).toHaveLength(1);
    expect(await awf.resume(interrupted.run)).toMatchObject({
      status: "done",
      output: "Tea, jam and crème.",
      usage: { calls: 4, attempts: 5 },
    });
    expect(model.requests).toHaveLength(3);
    expect(await awf.accounts()).toMatchObject(version < 2 ? [] : [{ name: "shop", left: { calls: 95 } }]);

    await storeAt(home).db.write([["UPDATE jobs SET next_at = 1"]]);
    await awf.work();
    await soon(async () =>
      expect(await awf.runs({ matching: "What is new", status: "done" })).toHaveLength(1),
    );
  },
);
