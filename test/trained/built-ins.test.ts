// Runs every built-in workflow on a trained model, through the built command, and kills it on the way.
// Of the answers, it judges only which page a brief cites.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { BUILT_IN } from "../../src/graphs/all.js";
import { column, pdf } from "../files/make-documents.mjs";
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
  extract: ["Is it a complaint?", "--items", JSON.stringify(REVIEWS), "--schema", "complaint: boolean"],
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
const MODELS_FAULTS = [
  "unsupported",
  null,
  "failures",
  "budget",
  "failed",
  "bad_reply",
  "cut_off",
  "rejected",
  "cap",
];

const NAMES = Object.keys(BUILT_IN);
/** Chat completions get every workflow streamed and not. The other two APIs get each once, streamed by turns. */
const RUNS = Object.keys(TARGETS).flatMap((target, place) =>
  NAMES.flatMap((name, index) =>
    (place < 2 ? [false, true] : [(index + place) % 2 === 0]).map((stream) => ({ target, name, stream })),
  ),
);

const outcomes: { name: string; ending: string }[] = [];

afterAll(() => {
  if (outcomes.length === 0) return;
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
    // A brief with no supported finding is not stored.
    const isRecorded = route.some(({ from }) => from === "record") && /^- .* \[.+\]$/m.test(output);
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
        output:
          name === "extract"
            ? REVIEWS.map((text) => expect.objectContaining({ text, complaint: expect.any(Boolean) }))
            : expect.stringMatching(/\S/),
      });
  });
});

describe("a question whose answer is only on page 3 of a PDF", () => {
  const TRIES = 10;
  // A search finds every page, since each has words of the question.
  const PAGES = [
    "This lease is between Harbour Estates and the tenant, Mill Bakery.",
    "The tenant pays a rent of 900 euros on the first day of each month.",
    "The notice period for ending the lease is ninety days.",
    "The tenant may not keep animals during the lease.",
  ];
  const question = "What is the notice period for the tenant to end the lease?";

  it.each(["llama.cpp", "Ollama"] as const)("gives a brief that cites that page, on %s", async (target) => {
    const { env, replies } = await recording(target);
    const files = { "docs/lease.pdf": pdf(PAGES.map((page) => column([page]))) };
    const results: any[] = [];
    for (let count = 0; count < TRIES; count++) {
      const result = (
        await workspace(files, env).awf(["run", question, "--docs", "docs", "--max-steps", "2", "--json"])
      ).json();
      results.push(result);
      if (process.env.TRAINED_LOG)
        appendFileSync(
          process.env.TRAINED_LOG,
          `${JSON.stringify({ target, result, replies: replies.splice(0) })}\n`,
        );
    }

    // Brackets that are alone on a line, such as a next step of "[None]", are not the source of a claim.
    const cited = results.flatMap(({ output }) => output?.match(/(?<=.\[)[^\]]+(?=\]$)/gm) ?? []);
    expect(cited.filter((source) => !/lease\.pdf, page [1-4]$/.test(source))).toEqual([]);
    const right = results.filter(({ output }) => /^# Brief.*lease\.pdf, page 3\]/s.test(output));
    const done = right.filter(({ status }) => status === "done");
    console.log(
      `${MODEL} on ${target}: ${right.length} of ${TRIES} briefs cite page 3, and ${done.length} of those are done.`,
    );
    // The model samples at random, and a small one often fails.
    expect(right.length).toBeGreaterThan(0);
  });
});
