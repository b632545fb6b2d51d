import { randomUUID } from "node:crypto";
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
  return { paid, shop, deploy, waitIn, home, model };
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
    [
      "they differ only in their closures, and the other one's prompt has been edited",
      SAME,
      (shop) => [shop("A", SAME), shop("B")],
    ],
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

  it("takes no tool from a workflow that was compiled only after the run began, or that has only been run", async () => {
    const { paid, shop, deploy } = shops();
    const { awf, graphs } = deploy(shop("A"));
    const { waiting } = await graphs[0].invoke({ goal: "Refund me." });
    await awf.compile(shop("B")).invoke({ goal: "Me too." });
    expect((await deploy(shop("B")).awf.approve(waiting[0].id)).reason).toContain(
      "cannot tell which workflow",
    );

    const later = deploy().awf;
    await later.run(shop("B", { system: "You work for A." }), { goal: "And me." });
    expect((await later.resume((await awf.approvals()).at(-1).run)).code).toBe("missing");
    expect(paid).toEqual([]);
  });

  it("pays from its own shop in its own process, whichever graph is given the answer", async () => {
    const { paid, shop, deploy } = shops();
    const { awf, graphs } = deploy(shop("A", SAME));
    const { waiting } = await graphs[0].invoke({ goal: "Refund me." }, on("t"));
    await awf.compile(shop("B", SAME)).invoke(new Command({ resume: { [waiting[0].id]: true } }), on("t"));
    expect(paid).toEqual(["A"]);
  });

  it("takes no tool of the runtime that the workflow's own had replaced", async () => {
    const { paid, shop, home, model } = shops();
    const tools = shop("the runtime").tools;
    const { waiting } = await runtime({ home, model, tools }).run(shop("A"), { goal: "Refund me." });
    expect((await runtime({ home, model, tools }).approve(waiting[0].id)).code).toBe("missing");
    expect(paid).toEqual([]);
  });

  it("is served by the compiled workflow of a program that builds the same one anew for each run", async () => {
    const { paid, shop, deploy } = shops();
    const { waiting } = await deploy(shop("A")).awf.run(shop("A"), { goal: "Refund me." });
    const { awf } = deploy(shop("A"));
    await awf.run(shop("A"), { goal: "Me too." });
    expect((await awf.approve(waiting[0].id)).status).toBe("done");
    expect(paid).toEqual(["A"]);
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

  it("asks again about a default that is added inside another", async () => {
    const withOptions = (shape) => CENTS.extend({ options: z.object(shape).prefault({}) });
    const { awf, request, paid } = await deployed(
      withOptions({}),
      withOptions({ currency: z.string().default("EUR") }),
    );
    const { waiting } = await awf.approve(request.id);
    expect(waiting.map(({ args }) => args)).toEqual([{ cents: 5, options: { currency: "EUR" } }]);
    expect(paid).toEqual([]);
  });

  it("asks once about a default that differs each time, and applies each transform once", async () => {
    const input = z.object({
      cents: z.number().transform((cents) => new Set([cents])),
      fee: z
        .number()
        .default(5)
        .transform((fee) => fee * 100),
      "request.id": z.string().default(() => randomUUID()),
    });
    const { awf, request, paid } = await deployed(input, input);
    expect(request.args).toEqual({ cents: 5, fee: 5, "request.id": expect.any(String) });
    expect((await awf.approve(request.id)).status).toBe("done");
    expect(paid).toEqual([{ cents: new Set([5]), fee: 500, "request.id": request.args["request.id"] }]);
  });

  it("asks nobody about arguments that the tool refuses, and tells the agent", async () => {
    const awf = runtime({ model: calling([["refund", { cents: "many" }]]) });
    const result = await awf.run(acting([refundWith(CENTS, () => "Paid.")]), {});
    expect(result).toMatchObject({
      status: "done",
      output: expect.stringContaining("Bad arguments for refund"),
    });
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

it("keeps the inline tools of its last 100 ended runs, and frees those of earlier ones", async () => {
  setFlagsFromString("--expose-gc");
  const collectGarbage = runInNewContext("gc");
  const awf = runtime({ model: calling([["refund", { cents: 5 }]]) });
  const ended = async (index) => {
    const approval = index % 2 === 0 ? "required" : undefined;
    const refund = defineTool({
      name: "refund",
      description: "Pays.",
      input: CENTS,
      approval,
      run: () => "Paid.",
    });
    const { run } = await awf.run(acting([refund], { maxTurns: approval ? 2 : 1 }), {});
    return { run, status: (await awf.cancel(run)).status, tool: new WeakRef(refund) };
  };
  const runs = [];
  for (let index = 0; index < 111; index++) runs.push(await ended(index));
  // What is loaded on first use can hold on to the async context of the first run, so that run is not counted.
  const earlier = runs.slice(1, 11);
  expect(new Set(earlier.map(({ status }) => status))).toEqual(new Set(["failed", "cancelled"]));

  const heldAfterCollection = async () => {
    await new Promise(setImmediate);
    collectGarbage();
    return earlier.filter(({ tool }) => tool.deref()).length;
  };
  await expect.poll(heldAfterCollection).toBe(0);
  expect((await awf.resume(runs[12].run)).status).toBe("waiting");
  expect((await awf.resume(runs[10].run)).code).toBe("missing");
});
