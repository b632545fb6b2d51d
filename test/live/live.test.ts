// Runs the built-in workflows against the endpoint in the settings, which may cost money. It judges no answer.
import { describe, expect, it } from "vitest";
import { BUILT_IN } from "../../src/graphs/all.js";
import { agent, extract } from "../../src/index.js";
import { loadSettings } from "../../src/settings/settings.js";
import { runtime } from "../support/scratch.js";

const RUNS = Number(process.env.LIVE_RUNS ?? 1);
const LISTS = {
  extract: { items: ["Tea is hot."] },
  "map-reduce": { items: ["Tea is hot.", "Milk is cold."] },
  parallel: { tasks: ["Name a tea", "Name a cake"] },
};
const { models, prices } = loadSettings({});
if (models.defaultModel.provider === "offline")
  throw new Error("No endpoint is set. Set AWF_BASE_URL and AWF_MODEL.");

/** A model can end a run in these ways. The others are faults of the endpoint, or of awf. */
const PROPER = [null, "failures", "budget", "failed", "bad_reply", "cut_off", "rejected"];

/** The user's models, and a store of its own. */
const live = (options = {}) =>
  runtime({
    ...models.defaultModel,
    models: models.profiles,
    prices,
    env: process.env,
    retries: undefined,
    fallbacks: [],
    ...options,
  });

describe.each([false, true])("with stream %s", (stream) => {
  it.each(Object.keys(BUILT_IN))("%s ends properly and within its plan", async (name) => {
    const awf = live({ stream });
    const input = { goal: "Say how a budget differs from a cap, in two sentences.", ...LISTS[name] };
    const plan = await awf.plan(name, input);
    for (let count = 0; count < RUNS; count++) {
      const { run, code, reason, failures, usage, provider } = await awf.run(name, input, {
        namespace: `n${count}`,
      });
      expect(PROPER, reason ?? "").toEqual(
        expect.arrayContaining(
          [code, ...failures.map((failure) => failure.code)].filter(
            (word, index, all) => all.indexOf(word) === index,
          ),
        ),
      );
      expect(provider).not.toBe("offline");
      expect(usage.calls).toBeGreaterThan(0);
      expect(usage.calls).toBeLessThanOrEqual(plan.calls);
      expect((await awf.replay(run)).divergences).toEqual([]);
    }
  });

  it("a reply that is cut off is not done", async () => {
    const input = { goal: "Tell a long story." };
    const result = await live({ stream, maxOutputTokens: 16 }).run(agent({ schema: STORY }), input);
    expect(result).toMatchObject({ status: "exhausted", code: "cut_off" });
  });

  it("a prompt beyond the window is refused, or gives a warning", async ({ skip }) => {
    const tokens = models.defaultModel.contextTokens;
    if (!tokens) return skip("It needs AWF_CONTEXT_TOKENS, so that it cannot pay for a prompt that fits.");
    const messages = [{ role: "user", content: "a 1 ".repeat(tokens) }];
    const { code, reason, warnings } = await live({ stream }).run("agent", { goal: "Hello", messages });
    expect(code === "rejected" ? reason : warnings.join()).toMatch(/window|context/);
  });
});

describe("with LIVE_BATCH=1", () => {
  const DAY_MS = 86_400_000;
  it.runIf(process.env.LIVE_BATCH)(
    "a batch answers each item within its plan, and leaves nothing behind",
    { timeout: 2 * DAY_MS },
    async () => {
      const awf = live();
      const input = { goal: "Name the drink.", items: ["Tea is hot.", "Milk is cold.", "Juice is sweet."] };
      const workflow = extract({ schema: "drink: string" });
      const result = await awf.run(workflow, input, {
        batch: true,
        onEvent: (event) => event.type === "batch" && console.log(event.message),
      });
      expect(result).toMatchObject({ status: "done", output: { length: 3 } });
      expect(result.warnings.join()).not.toContain("may still hold");
      expect(result.usage.usd ?? 0).toBeLessThanOrEqual(
        (await awf.plan(workflow, input, { batch: true })).usd ?? 0,
      );
      expect((await awf.replay(result.run)).divergences).toEqual([]);
    },
  );
});

const STORY = {
  type: "object",
  properties: { story: { type: "string", minLength: 200 } },
  required: ["story"],
} as const;
