import { describe, expect, it } from "vitest";
import { reasonWithCommand } from "../../src/api/remedy-commands.js";
import { agent, mapReduce } from "../../src/index.js";
import { nextCall } from "../../src/mcp/remedy-tools.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging } from "../support/acting.js";
import { folder, runtime, storeAt } from "../support/scratch.js";

const assistant = agent({ system: "Answer.", tools: [] });
const goal = { goal: "Hello." };

describe("a result's remedy", () => {
  it("is null for a run that is done", async () => {
    expect(await runtime().run(assistant, goal)).toMatchObject({ status: "done", remedy: null });
  });

  it("names the one cap that was reached, also when the run is read again", async () => {
    const awf = runtime();
    const result = await awf.run(assistant, goal, { caps: { maxCalls: 0, maxTokens: 1_000_000 } });
    const { run, reason, remedy } = result;
    expect(remedy).toEqual({ action: "resume", run, retryFailed: false, raise: ["maxCalls"], limit: 0 });
    expect((await awf.show(run)).remedy).toEqual(remedy);
    expect((await awf.progress(run)).remedy).toEqual(remedy);

    expect(reason).not.toMatch(/awf |--/);
    expect(reasonWithCommand(result)).toMatch(new RegExp(`awf resume ${run} --max-calls N$`));
    expect(nextCall(result, { maxCalls: 0 }, false)).toContain("only its operator");
    expect(nextCall(result, { maxTokens: 1_000_000 }, false)).toContain(`run_resume {"run":"${run}"}`);
  });

  it("is enough for a program to take a run with a failed item to its end", async () => {
    let isBroken = true;
    const model = scriptedModel(({ prompt }) => (isBroken && prompt.endsWith("pear") ? "" : "Fine."));
    const awf = runtime({ model });
    const { status, remedy } = await awf.run(mapReduce(), { items: ["apple", "pear"] });
    expect(status).toBe("partial");

    isBroken = false;
    const resumed = await awf[remedy.action](remedy.run, { retryFailed: remedy.retryFailed });
    expect(resumed).toMatchObject({ status: "done", remedy: null });
  });

  it("does not depend on words that a user or a tool has put into the reason", async () => {
    const onEvent = ({ type }) => {
      if (type === "start") throw new Error("Use --retry-failed");
    };
    const result = await runtime().run(assistant, goal, { onEvent });
    expect(result.reason).toContain("--retry-failed");
    expect(result.remedy).toMatchObject({ action: "resume", retryFailed: false });
  });

  it("names the request of a waiting run, and is on the error of a start on its thread", async () => {
    const [refund] = logging("refund", { approval: "required" });
    const awf = runtime({ model: calling([["refund", { what: 5 }]]) });
    const shop = acting([refund]);
    const { run, remedy, reason, waiting } = await awf.run(shop, {}, { thread: "t" });
    expect(remedy).toEqual({ action: "approve", run, id: waiting[0].id });
    expect(reason).not.toContain("awf ");
    await expect(awf.run(shop, { goal: "Other." }, { thread: "t" })).rejects.toMatchObject({
      code: "busy",
      remedy,
    });
  });

  it.each([
    "Go on with: awf resume RUN",
    "Go on under a higher cap with: awf resume RUN --max-calls N --max-usd X",
    "Go on with more time: awf resume RUN --timeout SECONDS",
    "Go on in a minute with: awf resume RUN",
    "Raise AWF_MAX_OUTPUT_TOKENS, then go on with: awf resume RUN",
    "Mend that, then go on with: awf resume RUN",
    "Then go on with: awf resume RUN",
    "Try again with: awf resume RUN --retry-failed",
    "Retry with: awf resume RUN --retry-failed",
  ])("takes the place of the first release's stored advice: %s", async (advice) => {
    const home = folder();
    const awf = runtime({ home });
    const { run } = await awf.run(assistant, goal, { caps: { maxCalls: 0, maxTokens: 1_000_000 } });
    await storeAt(home).db.write([
      [
        `UPDATE runs SET reason = ?, options = REPLACE(options, '"identity"', '"unused"')`,
        `It stopped. ${advice.replace("RUN", run)}`,
      ],
      ["DELETE FROM run_values WHERE name = 'cap'"],
    ]);
    expect(await awf.show(run)).toMatchObject({
      reason: "It stopped.",
      remedy: { action: "resume", raise: ["maxCalls", "maxTokens"] },
    });
  });
});
