// Runs every built-in workflow on a trained model, through the built command, and kills it on the way. It judges no answer.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { BUILT_IN } from "../../src/graphs/all.js";
import { ROOT, workspace } from "../support/command.js";
import { MODEL, recording, TARGETS } from "./servers.js";

const MAX_TOKENS = 40_000;
const REVIEWS = [
  "The parcel came three days late.",
  "Lovely tea, but the lid was broken.",
  "Nobody answered the phone.",
];
const INPUTS = {
  supervisor: ["What does a cap limit?", "--docs", join(ROOT, "docs")],
  "map-reduce": ["What do customers complain about?", "--items", JSON.stringify(REVIEWS)],
  swarm: ["Write a JavaScript function that adds two numbers."],
  hive: ["Should our bakery open on Sundays?", "--departments", "Personnel,Revenue,Defense"],
  orchestrator: ["Compare tea and coffee."],
  parallel: ["Plan a picnic.", "--tasks", '["Name three sandwiches", "Name two games"]'],
  pipeline: ["Why is the sky blue?"],
  delegate: ["Name three fruits and name two vegetables"],
  crew: ["Why do leaves fall in autumn?"],
  refine: ["Write a two-sentence note that thanks a neighbour."],
  agent: ["What is the capital of France?"],
  auto: ["Draft a one-line slogan for a tea shop."],
};

/** What a weak model can cause. Any other code is a fault of the server, or of awf. */
const MODELS_FAULTS = [null, "failures", "budget", "failed", "bad_reply", "cut_off", "rejected", "cap"];

const NAMES = Object.keys(BUILT_IN);
/** Chat completions get every workflow streamed and not. The other two APIs get each once, streamed by turns. */
const RUNS = Object.keys(TARGETS).flatMap((target, place) =>
  NAMES.flatMap((name, index) =>
    (place < 2 ? [false, true] : [(index + place) % 2 === 0]).map((stream) => ({ target, name, stream })),
  ),
);

const outcomes: { name: string; ending: string }[] = [];

afterAll(() => {
  const lines = NAMES.map((name) => {
    const endings = outcomes.filter((outcome) => outcome.name === name).map(({ ending }) => ending);
    const others = endings.filter((ending) => ending !== "done");
    return `| ${name} | ${endings.length - others.length} of ${endings.length} | ${others.join(", ")} |`;
  });
  console.log([`| Workflow on ${MODEL} | Done | Otherwise |`, ...lines].join("\n"));
});

function isDeclared(spec, { from, to, within }) {
  const { next, onError = [] } = (within ? spec.nodes[within].call : spec).nodes[from];
  return [...next, ...onError].some((route) => route.to === to);
}

describe("a built-in workflow keeps the six guarantees", () => {
  it.each(RUNS)("$name on $target, with stream $stream", async ({ target, name, stream }) => {
    // The process is killed when it makes its first request after a reply.
    let victim;
    const { replies, env } = await recording(
      target,
      () => replies.length > 0 && Boolean(victim?.child.kill("SIGKILL")),
    );
    const { awf, start } = workspace({}, { ...env, AWF_STREAM: `${stream}` });
    const args = [...INPUTS[name], "--workflow", name, "--max-tokens", `${MAX_TOKENS}`, "--json"];
    const plan = (await awf(["plan", ...args])).json();
    victim = start(["run", ...args]);
    const first = await victim.ended;
    victim = undefined;
    const [{ run }] = (await awf(["runs", "--json"])).json();
    const result = (first.code === null ? await awf(["resume", run, "--json"]) : first).json();
    const { status, code, reason, output, route, usage, failures, effects } = result;
    outcomes.push({ name, ending: status === "done" ? status : `${status} (${failures[0]?.code ?? code})` });
    if (process.env.TRAINED_LOG)
      appendFileSync(process.env.TRAINED_LOG, `${JSON.stringify({ target, stream, result, replies })}\n`);

    // Ollama gives up on a model that repeats one token, which is an outage to awf.
    const faults = [{ code, message: reason }, ...failures];
    const codes = faults
      .filter(({ message }) => !/repeated itself|broke off/.test(message))
      .map((fault) => fault.code);
    expect(
      codes.filter((word) => !MODELS_FAULTS.includes(word)),
      reason,
    ).toEqual([]);
    expect(new Set(replies.map(({ body }) => body.stream === true))).toEqual(new Set([stream]));

    const { spec } = BUILT_IN[name].build({});
    expect(
      route.filter((hop) => !isDeclared(spec, hop)),
      "routes",
    ).toEqual([]);
    expect(replies.length, "bounds").toBeLessThanOrEqual(plan.calls);

    const billed = replies.reduce((sum, { input, output }) => sum + input + output, 0);
    expect(billed, "caps").toBeLessThanOrEqual(Math.min(MAX_TOKENS, plan.tokens));
    expect(
      replies.filter(({ output, limit }) => output > limit),
      "caps",
    ).toEqual([]);

    // Had any reply been asked for twice, the server would have sent more than the run has.
    expect({ calls: usage.calls, tokens: usage.inputTokens + usage.outputTokens }, "durability").toEqual({
      calls: replies.length,
      tokens: billed,
    });
    if (code !== "cap")
      expect((await awf(["replay", run, "--json"])).json().divergences, "durability").toEqual([]);

    const facts = (await awf(["memory", "list", "--json"])).json().length;
    const isRecorded = route.some(({ from }) => from === "record");
    expect({ facts, effects }, "effects").toEqual(
      isRecorded ? { facts: 1, effects: [{ tool: "memory_store", calls: 1 }] } : { facts: 0, effects: [] },
    );

    const [{ contextTokens }] = (await awf(["models", "--json"])).json();
    const isWhole = replies.every(
      ({ input, output, limit }) => output < limit && input + output <= contextTokens,
    );
    if (status === "done")
      expect({ isWhole, failures, output }, "honest results").toEqual({
        isWhole: true,
        failures: [],
        output: expect.stringMatching(/\S/),
      });
  });
});
