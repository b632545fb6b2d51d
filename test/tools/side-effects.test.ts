import { describe, expect, it } from "vitest";
import { z } from "zod";
import { reasonWithCommand } from "../../src/api/remedy-commands.js";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { folder, runtime } from "../support/scratch.js";

/** A tool that logs its calls. `during` runs while it is at work. */
function sender(effect: "once" | "idempotent" = "once", during = (_count: number): unknown => "sent") {
  const [sent, keys] = [[] as unknown[], [] as string[]];
  const send = defineTool({
    name: "send",
    description: "",
    input: z.object({ what: z.unknown() }),
    effect,
    async run({ what }, { idempotencyKey, signal }) {
      keys.push(idempotencyKey);
      const result = await during(sent.push(what));
      signal.throwIfAborted();
      return result;
    },
  });
  return { send, sent, keys };
}

const flow = (nodes: any) =>
  defineWorkflow({
    name: "w",
    input: { list: z.array(z.string()).default(["a", "b", "c"]) },
    state: { results: z.array(z.any()), out: "string" },
    output: ["out", "results"],
    start: "a",
    nodes,
  });

const once = (tool) => flow({ a: { tool, args: { what: "x" }, writes: "out", next: "done" } });

describe("a call whose end was not seen", () => {
  async function stopped(effect, aborts = 1) {
    const stops = Array.from({ length: aborts }, () => new AbortController());
    const tool = sender(effect, (count) => (stops[count - 1]?.abort(), "sent"));
    const home = folder();
    const awf = runtime({ home });
    const { run } = await awf.run(once(tool.send), {}, { signal: stops[0].signal });
    return { ...tool, awf, home, run, stops };
  }

  it("is made again, with the same key, if the tool is idempotent", async () => {
    const { awf, home, run, keys } = await stopped("idempotent");
    expect((await runtime({ home }).resume(run)).reason).toContain("needs the tool send");
    expect(await awf.resume(run)).toMatchObject({ output: "sent", effects: [{ tool: "send", calls: 1 }] });
    expect(keys).toEqual([keys[0], keys[0]]);
  });

  it("waits for a person, whatever the resume asks, and each retry needs its own answer", async () => {
    const { awf, run, sent, stops } = await stopped("once", 2);
    const { waiting, ...result } = await awf.resume(run, { retryFailed: true });
    expect(result).toMatchObject({ status: "waiting", code: "unknown_outcome", effects: [] });
    expect(waiting).toMatchObject([{ tool: "send", args: { what: "x" } }]);
    expect(reasonWithCommand(result)).toContain(`awf resolve ${waiting[0].id} --retry`);

    await awf.resolve(waiting[0].id, { retry: true, signal: stops[1].signal });
    const [again] = (await awf.resume(run)).waiting;
    expect(sent).toHaveLength(2);
    await expect(awf.resolve(waiting[0].id, { retry: true })).rejects.toThrow(/answered already/);
    expect(await awf.resolve(again.id, { done: true, result: "by hand" })).toMatchObject({
      status: "done",
      output: "by hand",
      waiting: [],
    });
    expect(sent).toHaveLength(2);
    expect((await awf.replay(run)).matches).toBe(true);
  });

  it("is listed for every item of a map, and an answer from a process without the tool is kept", async () => {
    const stop = new AbortController();
    const all = new Promise((resolve) => stop.signal.addEventListener("abort", resolve));
    const { send, sent } = sender("once", (count) => (count === 3 && stop.abort(), all.then(() => "sent")));
    const home = folder();
    const awf = runtime({ home });
    const each = { tool: send, args: { what: "{{item}}" } };
    const { run } = await awf.run(
      flow({ a: { map: "list", each, writes: "results", next: "done" } }),
      {},
      { signal: stop.signal },
    );
    const [a, b, c] = (await awf.resume(run)).waiting;
    expect((await awf.resolve(b.id, { retry: true })).waiting).toEqual([a, c]);
    await awf.resolve(c.id, { done: true });
    await runtime({ home }).resolve(a.id, { done: true });
    expect(await awf.show(run)).toMatchObject({ status: "interrupted", code: "missing" });
    expect((await awf.resume(run)).status).toBe("done");
    expect(sent).toEqual(["a", "b", "c", (b as any).args.what]);
  });
});

describe("a once tool that has taken effect", () => {
  it.each([
    [{ done: true }, 1],
    [{ retry: true }, 2],
  ])(
    "is not called with new arguments by a run that starts over, until a person says %j",
    async (answer, calls) => {
      const { send, sent } = sender();
      const awf = runtime({ model: scriptedModel(() => "ok") });
      const each = { agent: { system: "" }, prompt: "{{item}}" };
      const workflow = flow({
        a: { map: "list", each, reserve: 0, writes: "results", next: "b" },
        b: { tool: send, args: { what: "{{results}}" }, writes: "out", next: "done" },
      });
      const { run } = await awf.run(workflow, {}, { caps: { maxCalls: 2 } });
      const second = await awf.resume(run, { caps: { maxCalls: 9 } });
      expect(second.code).toBe("repeat");
      expect(second.output).toBe("sent");
      expect(sent).toHaveLength(1);
      expect((await awf.resolve(second.waiting[0].id, answer)).status).toBe("done");
      expect(sent).toHaveLength(calls);
    },
  );

  it("is not called again when a retried agent asks for it at another turn", async () => {
    const { send, sent } = sender();
    const call = (name, args) => ({ toolCalls: [{ name, args }] });
    const paying = call("send", { what: 5 });
    const model = scriptedModel([paying, "", call("calculator", { expression: "1" }), paying, "paid"]);
    const awf = runtime({ model });
    const agent = { agent: { system: "" }, prompt: "Pay", tools: [send, "calculator"], requires: ["send"] };
    const { run } = await awf.run(flow({ a: { ...agent, writes: "out", next: "done" } }), {});
    expect((await awf.resume(run, { retryFailed: true })).output).toBe("paid");
    expect(sent).toEqual([5]);
  });

  it("does not fail for a result that JSON cannot hold", async () => {
    const { send } = sender("once", () => ({ id: 5n }));
    expect(await runtime().run(once(send), {})).toMatchObject({ status: "done", output: "{ id: 5n }" });
  });
});

it("a resume uses the code that its own run was started with", async () => {
  const awf = runtime({ model: scriptedModel(() => "ok") });
  const to = (name) =>
    flow({
      a: { agent: { system: "" }, prompt: "Hi", next: "b" },
      b: { tool: () => `sent to ${name}`, writes: "out", next: "done" },
    });
  const { run } = await awf.run(to("Ana"), {}, { caps: { maxCalls: 0 } });
  await awf.run(to("Ben"), {});
  expect((await awf.resume(run, { caps: { maxCalls: 1 } })).output).toBe("sent to Ana");
});
