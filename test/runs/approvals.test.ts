import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "@langchain/langgraph";
import { describe, expect, it } from "vitest";
import { messageWithCommand } from "../../src/api/remedy-commands.js";
import { defineWorkflow } from "../../src/index.js";
import { setTrust } from "../../src/settings/trust.js";
import { acting, calling, logging } from "../support/acting.js";
import { folder, runtime } from "../support/scratch.js";

const REQUIRED = { approval: "required" };
const refunds = (...amounts) => calling(amounts.map((what) => ["refund", { what }]));

describe("an approval", () => {
  it("holds up no other call of its turn, which has run once afterwards", async () => {
    const [[refund, paid], [append, appended]] = [logging("refund", REQUIRED), logging("append")];
    const model = calling([
      ["refund", { what: 5 }],
      ["append", { what: "note" }],
    ]);
    const awf = runtime({ model });
    const { status, code, waiting } = await awf.run(acting([refund, append]), {});
    expect(status).toBe("waiting");
    expect(code).toBe("approval");
    expect(waiting).toMatchObject([{ tool: "refund", args: { what: 5 } }]);
    expect(paid).toEqual([]);
    expect(appended).toMatchObject(["note"]);
    expect((await awf.approve(waiting[0].id)).output).toBe('refund 5 | append "note"');
    expect(paid).toEqual([5]);
    expect(appended).toEqual(["note"]);
    expect(model.requests).toHaveLength(2);
  });

  it("reaches its own call, when two are answered differently in reverse order", async () => {
    const [refund, log] = logging("refund", REQUIRED);
    const awf = runtime({ model: refunds(1, 2) });
    const {
      waiting: [one, two],
      run,
    } = await awf.run(acting([refund]), {});
    expect((await awf.approve(two.id, { by: "Ana" })).waiting).toEqual([one]);
    expect((await awf.deny(one.id, "Too old", { by: "Ben" })).output).toBe(
      "Error: The call of refund was denied, and not made. The reason: Too old | refund 2",
    );
    expect((await awf.replay(run)).matches).toBe(true);
    expect(log).toEqual([2]);
    const record = (await awf.approvals({ run })).toReversed();
    expect(record).toMatchObject([
      { status: "denied", decidedBy: "Ben", reason: "Too old", decidedAt: expect.any(Number) },
      { status: "approved", decidedBy: "Ana", args: { what: 2 } },
    ]);
  });

  it("covers neither the same call again, nor a retry of one that failed", async () => {
    let calls = 0;
    const [refund] = logging("refund", {
      ...REQUIRED,
      run: () => (++calls === 1 ? Promise.reject(new Error("down")) : "paid"),
    });
    const step = (next) => ({ tool: refund, args: { what: 1 }, writes: "out", next });
    const awf = runtime();
    const workflow = defineWorkflow({
      name: "w",
      state: { out: "string" },
      output: "out",
      start: "a",
      nodes: { a: step("b"), b: step("done") } as any,
    });
    const first = await awf.run(workflow, {});
    expect((await awf.approve(first.waiting[0].id)).code).toBe("tool");
    const retried = await awf.resume(first.run, { retryFailed: true });
    expect(retried.code).toBe("approval");
    expect(calls).toBe(1);
    expect((await awf.approve(retried.waiting[0].id)).code).toBe("approval");
    expect(calls).toBe(2);
  });

  it("expires, which denies the call", async () => {
    const [refund, log] = logging("refund", REQUIRED);
    const awf = runtime({ model: refunds(1), approvalTimeout: 0.05 });
    const { waiting, run } = await awf.run(acting([refund]), {});
    await sleep(Math.max(0, (waiting[0].expiresAt ?? 0) - Date.now()) + 5);
    await expect(awf.approve(waiting[0].id)).rejects.toThrow("expired at");
    expect((await awf.resume(run)).output).toContain("Nobody approved it in time");
    expect(log).toEqual([]);
    expect(await awf.approvals()).toMatchObject([{ status: "expired", decidedBy: null }]);
  });

  it("says that its run is cancelled, until that is resumed", async () => {
    const [refund, log] = logging("refund", REQUIRED);
    const awf = runtime({ model: refunds(1), tools: [refund] });
    const { waiting, run } = await awf.run(acting(["refund"]), {});
    const [{ id }] = waiting;
    expect((await awf.cancel(run)).waiting).toEqual([]);
    expect(await awf.approvals()).toMatchObject([{ id, status: "pending", runCancelled: true }]);
    await expect(awf.approve(id)).rejects.toThrow("is cancelled");
    await expect(awf.approve(run)).rejects.toThrow("That is a run, which is cancelled");

    await awf.resume(run);
    expect(await awf.approvals()).toMatchObject([{ id, status: "pending", runCancelled: false }]);
    await awf.approve(id);
    expect(log).toEqual([1]);
  });

  it("is still needed once the tool has stopped asking for it", async () => {
    const options = { home: folder(), model: refunds(1) };
    const { run } = await runtime({ ...options, tools: [logging("refund", REQUIRED)[0]] }).run(
      acting(["refund"]),
      {},
    );
    expect((await runtime({ ...options, tools: [logging("refund")[0]] }).resume(run)).code).toBe("approval");
  });

  it("shows arguments that would otherwise be hidden, and takes no other kind of answer", async () => {
    const awf = runtime({ model: refunds(`${"x".repeat(500)}\u202e`) });
    const {
      reason,
      waiting: [{ id }],
    } = await awf.run(acting([logging("refund", REQUIRED)[0]]), {});
    expect(reason).toContain(`${"x".repeat(500)}\\u202e`);
    expect(await awf.answer(id, "yes").catch(messageWithCommand)).toContain(`awf approve ${id}`);
    expect(await awf.resolve(id, { retry: true }).catch(messageWithCommand)).toContain(`awf approve ${id}`);
  });

  it("is given to a graph by its id alone", async () => {
    const [refund, log] = logging("refund", REQUIRED);
    const graph = runtime({ model: refunds(1) }).compile(acting([refund]));
    const config = { configurable: { thread_id: "t" } };
    const [{ id }] = (await graph.invoke({}, config)).waiting;
    await expect(graph.invoke(new Command({ resume: true }), config)).rejects.toThrow("Answer by id");
    await expect(graph.invoke(new Command({ resume: { [id]: "no" } }), config)).rejects.toThrow(
      "takes true, false",
    );
    expect((await graph.invoke(new Command({ resume: { [id]: true } }), config)).status).toBe("done");
    expect(log).toEqual([1]);
  });
});

it("an approval from another project does not write to that one's files", async () => {
  const [home, model] = [folder(), calling([["file_write", { path: "a", content: "" }]])];
  const [mine, other] = [1, 2].map(() => folder({ "awf.yaml": "roots: { here: { path: ., write: true } }" }));
  for (const cwd of [mine, other]) setTrust(home, cwd, true);
  const { waiting, run } = await runtime({ home, model, cwd: mine }).run(
    acting(["file_write"]),
    {},
    { permissions: { ask: ["*"] } },
  );
  expect((await runtime({ home, model, cwd: other }).approve(waiting[0].id)).reason).toContain(
    `file_write of roots in ${mine}`,
  );
  await runtime({ home, model, cwd: mine }).resume(run);
  expect(readdirSync(mine)).toEqual(["a", "awf.yaml"]);
  expect(readdirSync(other)).toEqual(["awf.yaml"]);
});
