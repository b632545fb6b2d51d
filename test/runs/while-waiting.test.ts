import { Command } from "@langchain/langgraph";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { defineTool, defineWorkflow } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging } from "../support/acting.js";
import { folder, gate, runtime } from "../support/scratch.js";

const GO_ON = { thread: "t", whenWaiting: "continue" } as const;

/** "Refund X" calls the tool with X, and "Insist X" does so twice. The answer has the last result, or else the message. */
function shop({
  before = async (_message: string) => {},
  tool = { approval: "required" } as object,
  ...settings
} = {}) {
  const [refund, paid] = logging("refund", tool);
  const workflow = acting([refund, "ask_person"]);
  const model = scriptedModel(async ({ prompt, messages }) => {
    const message = prompt.split("\n").at(-1) ?? "";
    await before(message);
    const [verb, what] = message.split(" ");
    const results = messages.filter(({ role }) => role === "tool");
    if (results.length < ({ Refund: 1, Insist: 2 }[verb] ?? 0))
      return { toolCalls: [{ name: "refund", args: { what } }] };
    if (verb === "Ask") return { toolCalls: [{ name: "ask_person", args: { question: "Which?" } }] };
    return `Re: ${results.at(-1)?.content ?? message}`;
  });
  const home = folder();
  const open = () => {
    const awf = runtime({ home, model, ...settings });
    return { awf, graph: awf.compile(workflow) };
  };
  const { awf, graph } = open();
  const say = (goal, options: object = GO_ON) => awf.run(workflow, { goal }, options);
  const lastRequest = () => model.requests.at(-1) as (typeof model.requests)[number];
  return { awf, graph, open, say, paid, workflow, model, lastRequest };
}

describe("a conversation while an approval waits", () => {
  it("is busy by default, also after it has gone on once", async () => {
    const { say } = shop();
    const { run } = await say("Refund A");
    const busy = { code: "busy", remedy: { action: "approve", run } };
    await expect(say("News?", { thread: "t" })).rejects.toMatchObject(busy);
    await say("News?");
    await expect(say("More news?", { thread: "t" })).rejects.toMatchObject(busy);
  });

  it("answers the next message, and tells the agent of the request and of the pending call", async () => {
    const { say, lastRequest, awf } = shop();
    const first = await say("Refund A");
    expect(await say("News?")).toMatchObject({ status: "done", output: "Re: News?", waiting: [] });
    expect(lastRequest().messages.slice(1)).toEqual([
      { role: "user", content: "Refund A" },
      { role: "assistant", content: expect.stringContaining("wait for a person's approval") },
      {
        role: "user",
        content: expect.stringContaining('[{"tool":"refund","args":{"what":"A"},"status":"pending"}]'),
      },
    ]);
    expect((await awf.show(first.run)).waiting).toEqual(first.waiting);
  });

  it("lets another runtime approve later, and puts that answer last in the history", async () => {
    const { say, open, paid, lastRequest } = shop();
    const { waiting } = await say("Refund A");
    await say("News?");
    expect(await open().awf.approve(waiting[0].id)).toMatchObject({ status: "done" });
    expect(paid).toEqual(["A"]);

    await say("Thanks", { thread: "t" });
    const texts = lastRequest()
      .messages.slice(1)
      .map(({ content }) => content);
    expect(texts).toEqual(["News?", "Re: News?", "Refund A", 'Re: refund "A"', "Thanks"]);
  });

  it("can be approved while another turn runs, and that turn still cannot repeat the call", async () => {
    const [reached, held] = [gate(), gate()];
    const before = async (message) =>
      message === "Refund A again" ? (reached.open(), held.opened) : undefined;
    const { say, open, paid, awf } = shop({ before });
    const { waiting } = await say("Refund A");
    const turn = say("Refund A again");
    await reached.opened;
    expect(await open().awf.approve(waiting[0].id)).toMatchObject({ status: "done" });
    await expect(say("Hello?")).rejects.toMatchObject({ code: "busy" });
    held.open();
    expect(await turn).toMatchObject({ status: "done", output: expect.stringContaining("is a duplicate") });
    expect(paid).toEqual(["A"]);
    expect(await awf.approvals()).toHaveLength(1);
  });

  it("answers a message while the approved run is at work, and says that its call is approved", async () => {
    const [reached, held] = [gate(), gate()];
    const { say, awf, lastRequest } = shop({
      tool: { approval: "required", run: () => (reached.open(), held.opened) },
    });
    const { waiting } = await say("Refund A");
    await say("News?");
    const approved = awf.approve(waiting[0].id);
    await reached.opened;
    expect((await say("And now?")).status).toBe("done");
    expect(lastRequest().prompt).toContain('"status":"approved"');
    held.open();
    expect((await approved).status).toBe("done");
  });

  it("refuses the same call however often it is made, and the run replays", async () => {
    const { say, awf } = shop();
    await say("Refund A");
    const { status, output, run } = await say("Insist A");
    expect({ status, output }).toEqual({ status: "done", output: expect.stringContaining("is a duplicate") });
    expect(await awf.approvals()).toHaveLength(1);
    expect((await awf.replay(run)).matches).toBe(true);
  });

  it("warns of a call with other arguments, and asks for approval if the agent makes it again", async () => {
    const { say, graph, paid } = shop();
    const first = await say("Refund A");
    expect((await say("Refund B")).output).toMatch(/refund {"what":"A"}.*may be a duplicate/);
    const second = await say("Insist B");
    expect(second.waiting).toMatchObject([{ kind: "approval", args: { what: "B" } }]);

    for (const { waiting, run } of [first, second]) {
      const command = new Command({ resume: { [waiting[0].id]: true } });
      expect(await graph.invoke(command, { configurable: { thread_id: "t" } })).toMatchObject({
        run,
        status: "done",
      });
    }
    expect(paid).toEqual(["A", "B"]);
  });

  it("catches a duplicate in a turn whose own permissions ask for nothing", async () => {
    const { say, paid } = shop({ tool: {} });
    await say("Refund A", { ...GO_ON, permissions: { ask: ["refund"] } });
    expect((await say("Refund A now")).output).toContain("is a duplicate");
    expect(paid).toEqual([]);
  });

  it("keeps the waiting run from repeating a call that a later turn has asked for", async () => {
    const [refund] = logging("refund", { approval: "required" });
    const step = (what, next) => ({ tool: refund, args: { what }, writes: "out", next });
    const steps = (name, nodes) =>
      defineWorkflow({ name, state: { out: "string" }, output: "out", start: "a", nodes });
    const awf = runtime();
    const first = await awf.run(steps("two", { a: step("A", "b"), b: step("B", "done") }), {}, GO_ON);
    expect((await awf.run(steps("one", { a: step("B", "done") }), {}, GO_ON)).status).toBe("waiting");
    expect(await awf.approve(first.waiting[0].id)).toMatchObject({ status: "failed", code: "denied" });
  });

  it.each(["deny", "cancel"])("allows the call again after a %s", async (action) => {
    const { say, awf, lastRequest } = shop();
    const { run, waiting } = await say("Refund A");
    await say("News?");
    await (action === "deny" ? awf.deny(waiting[0].id) : awf.cancel(run));
    expect((await say("Refund A please")).status).toBe("waiting");
    expect(lastRequest().prompt).toBe("Refund A please");
  });

  it("allows the call again once its approval has expired", async () => {
    const { say, awf, lastRequest } = shop({ approvalTimeout: 0.01 });
    await say("Refund A");
    await vi.waitUntil(async () => (await awf.approvals({ status: "expired" })).length > 0, 60_000);
    expect((await say("Refund A please")).status).toBe("waiting");
    expect(lastRequest().prompt).toContain('"status":"expired"');
  });

  it("joins a repeat of the waiting message, and goes on with the waiting run when there is no input", async () => {
    const { say, awf, workflow } = shop();
    const { run } = await say("Refund A");
    expect((await say("Refund A")).run).toBe(run);
    await say("News?");
    expect((await awf.run(workflow, null, { thread: "t" })).run).toBe(run);
    expect(await awf.prune({ olderThanDays: 0, dryRun: true })).toEqual({
      deleted: [expect.not.stringContaining(run)],
    });
  });

  it("stays busy while a question waits", async () => {
    const { say } = shop();
    await say("Ask me");
    await expect(say("News?")).rejects.toMatchObject({ code: "busy", remedy: { action: "answer" } });
  });

  it("starts one of several messages that come at once", async () => {
    const held = gate();
    const { say, open, workflow } = shop({
      before: async (message) => (message.startsWith("News") ? held.opened : undefined),
    });
    await say("Refund A");
    const starts = await Promise.allSettled(
      [1, 2, 3].map((n) => open().awf.start(workflow, { goal: `News ${n}` }, GO_ON)),
    );
    held.open();
    expect(
      starts.map((one: any) => one.reason?.code ?? "started").sort((a, b) => a.localeCompare(b)),
    ).toEqual(["busy", "busy", "started"]);
  });

  it("is an option of a compiled graph's context", async () => {
    const graph = runtime({ model: calling() }).compile(acting([]));
    await expect(graph.invoke({}, { configurable: { whenWaiting: "continue" } })).rejects.toThrow(
      "{ context: { whenWaiting } }",
    );
    const own = shop().graph;
    const config = { configurable: { thread_id: "t" }, context: { whenWaiting: "continue" } } as const;
    await own.invoke({ goal: "Refund A" }, config);
    expect((await own.invoke({ goal: "News?" }, config)).output).toBe("Re: News?");
  });
});

describe("a workflow whose own code asks for the refund", () => {
  const paid = defineTool({
    name: "refund",
    description: "Refunds.",
    input: z.object({ order: z.string() }),
    approval: "required",
    run: ({ order }) => `refunded ${order}`,
  });
  const counter = defineWorkflow({
    name: "counter",
    input: { goal: "string" },
    state: { log: "string[]", sure: "string" },
    carry: ["log"],
    output: "log",
    start: "confirm",
    nodes: {
      confirm: { when: { field: "goal", is: "A?" }, ask: "Sure?", writes: "sure", next: "act" },
      act: {
        code: ({ goal }, { tools }) => (goal === "news" ? goal : tools[0].invoke({ order: goal[0] })),
        tools: [paid],
        appends: "log",
        next: "done",
      },
    },
  });
  const begin = () => {
    const awf = runtime();
    return { awf, say: (goal) => awf.run(counter, { goal }, { thread: "t", whenWaiting: "continue" }) };
  };

  it("asks at once about another order, and the graph's state has both approvals", async () => {
    const { awf, say } = begin();
    await say("A");
    expect((await say("B")).waiting).toMatchObject([{ args: { order: "B" } }]);
    const { tasks } = await awf.compile(counter).getState({ configurable: { thread_id: "t" } });
    expect(tasks.flatMap(({ interrupts }) => interrupts.map(({ value }) => value.args.order))).toEqual([
      "B",
      "A",
    ]);
  });

  it("carries what the approved run wrote", async () => {
    const { awf, say } = begin();
    const { waiting } = await say("A");
    await say("news");
    await awf.approve(waiting[0].id);
    expect((await say("news")).output).toEqual(["refunded A", "news"]);
  });

  it("is not refused for a call whose run has been cancelled since", async () => {
    const { awf, say } = begin();
    const first = await say("A");
    const second = await say("A?");
    await awf.cancel(first.run);
    expect((await awf.answer(second.waiting[0].id, "Yes")).waiting).toMatchObject([{ kind: "approval" }]);
  });
});
