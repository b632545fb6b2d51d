import { expect, it } from "vitest";
import { AwfError, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging } from "../support/acting.js";
import { runtime } from "../support/scratch.js";

const turn = (name, ...values) => ({ toolCalls: values.map((what) => ({ name, args: { what } })) });
const ASK = { toolCalls: [{ name: "ask_person", args: { question: "And?" } }] };

const child = (tool) =>
  defineWorkflow({
    name: "pay",
    input: { what: "string" },
    state: { out: "string" },
    output: "out",
    start: "send",
    nodes: { send: { tool, args: { what: "{{what}}" }, writes: "out", next: "done" } },
  });

/** Approves, answers and lets earlier calls stand, until the run waits no more. Gives the kinds of what it asked. */
async function attend(awf, first, asked: string[] = []) {
  const [next] = first.waiting;
  if (!next) return { ...first, asked };
  const reply = { approval: () => awf.approve(next.id), question: () => awf.answer(next.id, "Go on") }[
    next.kind
  ];
  return attend(awf, await (reply?.() ?? awf.resolve(next.id, { done: true })), [...asked, next.kind]);
}

it.each([
  [
    "the same call twice",
    "refund",
    [turn("refund", "A"), turn("refund", "A"), ASK, ASK],
    ["A", "A"],
    ["approval"],
  ],
  ["another call beside it", "refund", [turn("refund", "B", "A")], ["A", "B"], ["approval"]],
  ["another call before it", "refund", [turn("refund", "B"), turn("refund", "A")], ["A"], ["repeat"]],
  ["a workflow with other arguments", "pay", [turn("pay", "B", "B")], ["A"], ["repeat", "repeat"]],
  ["the same workflow twice", "pay", [turn("pay", "A", "A")], ["A", "A"], ["approval"]],
])(
  "a retried agent that makes %s gets one effect for each approval",
  async (_, name, retry, effects, asked) => {
    const [refund, log] = logging("refund", { approval: "required" });
    const awf = runtime({ model: scriptedModel([ASK, turn(name, "A"), "", ...retry, "paid"]) });
    const { run } = await attend(awf, await awf.run(acting([refund, child(refund), "ask_person"]), {}));
    const last = await attend(awf, await awf.resume(run, { retryFailed: true }));
    expect(last.output).toBe("paid");
    expect(log).toEqual(effects);
    expect(last.asked.filter((kind) => kind !== "question")).toEqual(asked);
  },
);

it("leave to retry an unknown outcome is for that one retry", async () => {
  let calls = 0;
  const [send] = logging("send", {
    run: () => Promise.reject(new AwfError(++calls === 2 ? "tool" : "unknown_outcome", "lost")),
  });
  const awf = runtime();
  const { run, waiting } = await awf.run(child(send), { what: "A" });
  await awf.resolve(waiting[0].id, { retry: true });
  const again = await awf.resume(run, { retryFailed: true });
  expect(again.code).toBe("unknown_outcome");
  expect(calls).toBe(3);
  expect((await awf.resolve(again.waiting[0].id, { retry: true })).code).toBe("unknown_outcome");
  expect(calls).toBe(4);
});

it("a child's tool does not lift the need for approval from the name that it takes", async () => {
  const awf = runtime({
    model: calling([["refund", { what: 1 }]]),
    tools: [logging("refund", { approval: "required" })[0]],
  });
  expect((await awf.run(acting(["refund", child(logging("refund")[0])]), {})).code).toBe("approval");
});
