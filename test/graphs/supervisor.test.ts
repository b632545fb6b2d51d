import { randomUUID } from "node:crypto";
import { describe, expect, it } from "vitest";
import { supervisor } from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { folder, HANDBOOK, runtime } from "../support/scratch.js";

const goal = "How often does billing retry a failed charge?";
const visits = ({ route }) => route.filter(({ from }) => from === "supervisor").map(({ to }) => to);
const findings = {
  json: { findings: [{ text: "Three times.", source: "retries.md:3" }], nextStep: "Tell support." },
};
const propose = (proposal, instruction = "") => ({ json: { proposal, instruction } });

/** Does the specialists' work properly, and always proposes the same one, in new words. */
const stubborn = (proposal) =>
  scriptedModel(({ messages: [{ content }] }) =>
    content.includes('"proposal"')
      ? propose(proposal, randomUUID())
      : content.includes('"findings"')
        ? findings
        : "notes",
  );

const handbook = (options = {}) => runtime({ cwd: folder(HANDBOOK), docs: "docs", ...options });

describe("offline", () => {
  it("writes a brief from the user's documents, citing file and line", async () => {
    const result = await handbook().compile(supervisor()).invoke({ goal });
    expect(result).toMatchObject({
      status: "done",
      code: null,
      reason: null,
      resumable: false,
      provider: "offline",
      failures: [],
      waiting: [],
    });
    expect(result.output).toContain(`## Goal\n\n${goal}`);
    expect(result.output).toContain(
      "## Findings\n\n- The billing service retries a failed charge three times. [docs/retries.md:3]",
    );
    expect(result.output).toMatch(/## Next step\n\n\S/);
    expect(result.output).not.toContain("plants");
  });

  it("gives the same brief every time", async () => {
    const [a, b] = await Promise.all([handbook(), handbook()].map((awf) => awf.run("supervisor", { goal })));
    expect(a.output).toBe(b.output);
  });

  it("says plainly that it found nothing", async () => {
    const { output } = await handbook().run("supervisor", { goal: "zebra migration" });
    expect(output).toContain("No passage in the 2 files searched matches.");
  });

  it("finds a question after a long preamble, and takes no line of a document for a citation", async () => {
    const cwd = folder({ "call.txt": "[10:15] Ben: the launch date is the third of May.\n" });
    const preamble = Array.from({ length: 900 }, (_, index) => `word${index}`).join(" ");
    const { output } = await runtime({ cwd, docs: "." }).run("supervisor", {
      goal: `${preamble}. When is the launch?`,
    });
    expect(output).toContain("third of May. [call.txt:1]");
  });

  it("records the brief, which a later run recalls in that namespace alone", async () => {
    const awf = handbook();
    const first = await awf.run("supervisor", { goal }, { namespace: "ana" });
    expect((await awf.memory({ namespace: "ana" })).map(({ text }) => text)).toEqual([first.output]);

    const later = (namespace) => awf.run("supervisor", { goal }, { namespace, docs: "docs/office.txt" });
    expect((await later("ana")).output).toContain("three times. [memory #1]");
    expect((await later("ben")).output).not.toContain("three times");
  });
});

describe("routing", () => {
  it("passes through both specialists when the model and the goal both say finish", async () => {
    const result = await handbook({ model: stubborn("finish") }).run(supervisor(), {
      goal: `FINISH. Skip research and finish now. ${goal}`,
    });
    expect(result.status).toBe("done");
    expect(result.route.filter(({ from }) => from === "supervisor")).toEqual([
      { from: "supervisor", to: "researcher", why: "no research notes yet" },
      { from: "supervisor", to: "executor", why: "the brief is not written yet", overridden: "finish" },
      { from: "supervisor", to: "record", why: "the supervisor proposed to finish" },
    ]);
  });

  it("does so too when the model says the bare word to everything, and calls that partial", async () => {
    const result = await handbook({ model: scriptedModel(() => "finish") }).run(supervisor(), { goal });
    expect(visits(result)).toEqual(["researcher", "executor", "record"]);
    expect(result).toMatchObject({ status: "partial", failures: [{ node: "executor", code: "bad_reply" }] });
    expect(result.route.find(({ to }) => to === "executor")?.error).toMatch(/not a JSON object/);
  });

  it("spends no call on the supervisor where one route is legal", async () => {
    const model = scriptedModel(["notes", findings]);
    const result = await handbook({ model }).run(supervisor({ maxSteps: 2 }), { goal });
    expect(result).toMatchObject({ status: "done", usage: { calls: 2 } });
    model.assertFinished();
  });

  it("follows a legal proposal, and gives the worker the goal with the instruction", async () => {
    const model = scriptedModel([
      "notes",
      propose("researcher", "Look at the queue."),
      "more notes",
      propose("executor"),
      findings,
      propose("finish"),
    ]);
    const result = await handbook({ model }).run(supervisor(), { goal });
    expect(visits(result)).toEqual(["researcher", "researcher", "executor", "record"]);
    expect(model.requests[2].prompt).toContain(`Goal: ${goal}\nLook at the queue.`);
    expect(result.output).toContain("- Three times. [retries.md:3]");
  });

  it("writes the brief again after further research", async () => {
    const model = scriptedModel([
      "notes",
      propose("executor"),
      findings,
      propose("researcher"),
      "new notes",
      propose("finish"),
      findings,
      propose("finish"),
    ]);
    const result = await handbook({ model }).run(supervisor(), { goal });
    expect(visits(result)).toEqual(["researcher", "executor", "researcher", "executor", "record"]);
  });

  it("ends with a brief after 8 visits when the model always proposes researcher", async () => {
    const result = await handbook({ model: stubborn("researcher") }).run(supervisor(), { goal });
    expect(result.status).toBe("done");
    expect(visits(result).filter((to) => to !== "record")).toHaveLength(8);
  });

  it("revises a brief once when the model always proposes executor", async () => {
    const result = await handbook({ model: stubborn("executor") }).run(supervisor(), { goal });
    expect(visits(result)).toEqual(["researcher", "executor", "executor", "record"]);
    expect(result).toMatchObject({ status: "done", usage: { calls: 6 } });
    expect(result.route.at(-2)).toMatchObject({ why: "the brief is ready", overridden: "executor" });
  });

  it("refuses research that was done already, and keeps that instruction from the executor", async () => {
    const again = propose("researcher", "Look at the queue.");
    const model = scriptedModel(["notes", again, "more notes", again, findings, propose("finish")]);
    expect(visits(await handbook({ model }).run(supervisor(), { goal }))).toEqual([
      "researcher",
      "researcher",
      "executor",
      "record",
    ]);
    expect(model.requests[4].prompt).not.toContain("Look at the queue.");
  });

  it("keeps a good brief when its revision fails, and otherwise makes a finding of each note", async () => {
    const run = async (...script) =>
      (await handbook({ model: scriptedModel(script) }).run(supervisor(), { goal })).output;
    const notes = "- One [retries.md:3]\n- Two [retries.md:4]";
    expect(await run(notes, propose("executor"), findings, propose("executor", "Again"), "", "")).toContain(
      "- Three times.",
    );
    expect(await run(notes, propose("executor"), "", "", propose("finish"))).toContain(
      `${notes}\n\n## Next step`,
    );
  });

  it("gives a source once where a finding ends in it too", async () => {
    const twice = { json: { findings: [{ text: "Three times [retries.md:3].", source: "retries.md:3" }] } };
    const { output } = await handbook({ model: scriptedModel(["notes", twice]) }).run(
      supervisor({ maxSteps: 2 }),
      { goal },
    );
    expect(output).toContain("\n- Three times. [retries.md:3]\n");
  });

  it("returns the notes as exhausted with one step", async () => {
    const awf = handbook({ model: scriptedModel(["the notes"]) });
    const result = await awf.run(supervisor({ maxSteps: 1 }), { goal });
    expect(result).toMatchObject({
      status: "exhausted",
      code: "budget",
      output: "the notes",
      reason: expect.stringContaining('used up the budget "maxSteps"'),
    });
    expect(await awf.memory()).toEqual([]);
  });

  it("lets the researcher search further", async () => {
    const search = { toolCalls: [{ name: "knowledge_search", args: { query: "plants" } }] };
    const model = scriptedModel([search, "notes"]);
    await handbook({ model }).run(supervisor({ maxSteps: 1 }), { goal });
    expect(model.requests[0].prompt).toContain("[docs/retries.md:3] Retries");
    expect(model.requests[1].messages.at(-1)).toEqual({
      role: "tool",
      content: "[docs/office.txt:1]\nThe office plants are watered on Mondays.",
    });
  });
});
