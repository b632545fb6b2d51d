import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { tool } from "@langchain/core/tools";
import { Command } from "@langchain/langgraph";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { defineTool, swarm } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling } from "../support/acting.js";
import { folder, runtime } from "../support/scratch.js";

const CENTS = z.object({ cents: z.number() });
const on = (thread_id) => ({ configurable: { thread_id } });

/** Shops whose workflows are swarms, each with its own `refund`. `deploy` stands for a new process on the same store. */
function shops() {
  const home = folder();
  const paid: string[] = [];
  const model = scriptedModel(({ messages }) =>
    messages.some(({ role }) => role === "tool")
      ? JSON.stringify({ message: "Refunded.", next: "finish" })
      : { toolCalls: [{ name: "refund", args: { cents: 5 } }] },
  );
  const shop = (owner, { system = `You work for ${owner}.`, clerk = "clerk", name } = {}) => {
    const run = () => paid.push(owner);
    const refund = defineTool({
      name: "refund",
      description: "Pays.",
      input: CENTS,
      approval: "required",
      run,
    });
    return swarm({ name, agents: [{ name: clerk, system, tools: [refund] }] });
  };
  const deploy = (...workflows) => {
    const awf = runtime({ home, model });
    return { awf, graphs: workflows.map((workflow) => awf.compile(workflow)) };
  };
  /** Leaves a run of the first workflow waiting, and returns the approval's id. */
  const waitIn = async (...workflows) =>
    (await deploy(...workflows).graphs[0].invoke({ goal: "Refund me." }, on("t"))).waiting[0].id;
  return { paid, shop, deploy, waitIn };
}

describe("after a restart, an approval of one of two workflows with the same name", () => {
  const SAME = { system: "Help." };

  it.each([
    ["they differ in their prompts", {}, {}, {}, {}],
    ["its own prompt has been edited", {}, {}, { system: "New." }, {}],
    [
      "both prompts have been edited, and their agents have other names",
      {},
      { clerk: "b" },
      SAME,
      { ...SAME, clerk: "b" },
    ],
  ])("pays from its own shop where %s", async (_, a, b, newA, newB) => {
    const { paid, shop, deploy, waitIn } = shops();
    const id = await waitIn(shop("A", a), shop("B", b));
    expect((await deploy(shop("A", newA), shop("B", newB)).awf.approve(id)).status).toBe("done");
    expect(paid).toEqual(["A"]);
  });

  it.each([0, 1])("pays from its own shop through the graph number %i", async (index) => {
    const { paid, shop, deploy, waitIn } = shops();
    const id = await waitIn(shop("A"), shop("B"));
    const graph = deploy(shop("A"), shop("B")).graphs[index];
    expect((await graph.invoke(new Command({ resume: { [id]: true } }), on("t"))).status).toBe("done");
    expect(paid).toEqual(["A"]);
  });

  it.each([
    ["they differ only in their closures", SAME, (shop) => [shop("A", SAME), shop("B", SAME)]],
    ["only the other one's twin is left", SAME, (shop) => [shop("B", SAME)]],
    ["only the other one is left", {}, (shop) => [shop("B")]],
    [
      "both prompts have been edited",
      {},
      (shop) => [shop("A", { system: "One." }), shop("B", { system: "Two." })],
    ],
  ])("runs nothing where %s, until the right workflow is passed", async (_, options, later) => {
    const { paid, shop, deploy, waitIn } = shops();
    const id = await waitIn(shop("A", options), shop("B", options));
    expect(await deploy(...later(shop)).awf.approve(id)).toMatchObject({
      status: "interrupted",
      code: "missing",
    });
    expect(paid).toEqual([]);

    const right = shop("A", options);
    expect((await deploy().awf.run(right, null, { thread: "t" })).status).toBe("done");
    expect(paid).toEqual(["A"]);
  });

  it("takes no tool from another program's workflow whose agents differ", async () => {
    const { paid, shop, deploy, waitIn } = shops();
    const id = await waitIn(shop("A"));
    expect((await deploy(shop("B", { clerk: "b" })).awf.approve(id)).code).toBe("missing");
    expect(paid).toEqual([]);
  });

  it("is never in doubt once each has its own name", async () => {
    const { paid, shop, deploy, waitIn } = shops();
    const both = (system) => ["A", "B"].map((name) => shop(name, { name, system }));
    const id = await waitIn(...both("Old."));
    expect(await deploy(...both("New.")).awf.approve(id)).toMatchObject({ status: "done", workflow: "A" });
    expect(paid).toEqual(["A"]);
  });
});

it.each(
  "agent auto crew delegate hive mapReduce orchestrator parallel pipeline refine supervisor swarm".split(" "),
)("the built-in %s takes a name", async (builtIn) => {
  const build = (await import("../../src/index.js"))[builtIn];
  expect(build({ name: "shop-a" }).spec.name).toBe("shop-a");
  expect(() => build({ name: "a b" })).toThrow("name: a name starts with a letter");
});

describe.each([
  [
    "defineTool",
    (input, run) => defineTool({ name: "refund", description: "Pays.", input, approval: "required", run }),
  ],
  [
    "LangChain",
    (schema, run) =>
      tool(run, { name: "refund", description: "Pays.", schema, metadata: { approval: "required" } }),
  ],
])("a deploy that changes a tool of %s while its call waits", (_, refundWith) => {
  async function deployed(before, after) {
    const [home, paid] = [folder(), []];
    const open = (input) => {
      const awf = runtime({ home, model: calling([["refund", { cents: 5 }]]) });
      const workflow = acting([refundWith(input, (args) => paid.push(args) && "Paid.")]);
      awf.compile(workflow);
      return { awf, workflow };
    };
    const old = open(before);
    const { waiting } = await old.awf.run(old.workflow, {});
    return { paid, request: waiting[0], awf: open(after).awf };
  }
  const withCurrency = (currency) => CENTS.extend({ currency: z.string().default(currency) });

  it("asks again about an argument that a new default adds", async () => {
    const { awf, request, paid } = await deployed(CENTS, withCurrency("EUR"));
    const { waiting } = await awf.approve(request.id);
    expect(waiting).toMatchObject([{ kind: "approval", args: { cents: 5, currency: "EUR" } }]);
    expect(paid).toEqual([]);
    expect((await awf.approve(waiting[0].id)).status).toBe("done");
    expect(paid).toEqual([{ cents: 5, currency: "EUR" }]);
  });

  it("keeps a denial", async () => {
    const { awf, request, paid } = await deployed(CENTS, withCurrency("EUR"));
    expect((await awf.deny(request.id)).output).toContain("was denied");
    expect(paid).toEqual([]);
  });

  it("gives the tool the default that was approved, and not a new one", async () => {
    const { awf, request, paid } = await deployed(withCurrency("EUR"), withCurrency("USD"));
    expect(request.args).toEqual({ cents: 5, currency: "EUR" });
    expect((await awf.approve(request.id)).status).toBe("done");
    expect(paid).toEqual([{ cents: 5, currency: "EUR" }]);
  });

  it("asks again where an approved argument would be dropped", async () => {
    const { awf, request, paid } = await deployed(withCurrency("EUR"), CENTS);
    expect((await awf.approve(request.id)).waiting.map(({ args }) => args)).toEqual([{ cents: 5 }]);
    expect(paid).toEqual([]);
  });

  it("is not done where a new required argument keeps the approved call from being made", async () => {
    const { awf, request, paid } = await deployed(CENTS, CENTS.extend({ currency: z.string() }));
    expect(await awf.approve(request.id)).toMatchObject({
      status: "partial",
      failures: [{ code: "stale_approval", message: expect.stringMatching(/refund was not made.*currency/) }],
    });
    expect(paid).toEqual([]);
  });
});

it("frees the inline tools of runs that have failed or been cancelled", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const awf = runtime({ model: calling([["refund", { cents: 5 }]]) });
  const ended = async (more, node) => {
    const refund = defineTool({
      name: "refund",
      description: "Pays.",
      input: CENTS,
      run: () => "Paid.",
      ...more,
    });
    const { run } = await awf.run(acting([refund], node), {});
    return { status: (await awf.cancel(run)).status, tool: new WeakRef(refund) };
  };
  // What is loaded on first use can hold on to the async context of the first run, so that run is not counted.
  await ended({}, { next: "failed" });
  const runs = [
    await ended({ approval: "required" }),
    await ended({}, { next: "failed" }),
    await ended({}, { maxTurns: 1 }),
  ];
  // The latest workflow of each fingerprint stays known, so each is followed by a twin.
  await Promise.all([
    ended({ approval: "required" }),
    ended({}, { next: "failed" }),
    ended({}, { maxTurns: 1 }),
  ]);
  expect(runs.map(({ status }) => status)).toEqual(["cancelled", "failed", "failed"]);

  await expect
    .poll(async () => {
      await new Promise(setImmediate);
      collectGarbage();
      return runs.map(({ tool }) => (tool.deref() ? "held" : "freed"));
    })
    .toEqual(["freed", "freed", "freed"]);
});
