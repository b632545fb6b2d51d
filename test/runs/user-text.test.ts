import { Readable } from "node:stream";
import { toUIMessageStream } from "@ai-sdk/langchain";
import { Command } from "@langchain/langgraph";
import { readUIMessageStream } from "ai";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import * as awf from "../../src/index.js";
import { scriptedModel } from "../../src/testing.js";
import { acting, calling, logging } from "../support/acting.js";
import { asking, inOrder } from "../support/asking.js";
import { endpoint, refusal } from "../support/endpoint.js";
import { folder, HANDBOOK, runtime } from "../support/scratch.js";

const { agent, auto, defineWorkflow, refine, supervisor, swarm } = awf;
const goal = "How often is a failed charge retried?";
const json = (value) => JSON.stringify(value);

/** Follows `text` events as the manual says. `live` is the answer as it was when the last model reply ended. */
function reader() {
  const seen = { answer: "", live: "", events: [] as any[] };
  const onEvent = (event) => {
    if (event.type === "model") seen.live = seen.answer;
    if (event.type !== "text") return;
    seen.events.push(event);
    if (event.kind === "answer") seen.answer = event.replaces ? event.text : seen.answer + event.text;
  };
  return { seen, options: { streamText: true, onEvent } };
}

async function read(workflow, replies: unknown[], settings = {}) {
  const { baseUrl, requests } = await endpoint(inOrder(...replies));
  const { seen, options } = reader();
  const result = await runtime({ baseUrl, retryDelay: 0, ...settings }).run(workflow, { goal }, options);
  const agents = [...new Set(seen.events.map(({ agent }) => agent))];
  return { ...seen, result, requests, agents, all: seen.events.map(({ text }) => text).join("") };
}

const own = (state, nodes, more = {}) =>
  defineWorkflow({
    name: "own",
    input: { goal: "string" },
    state,
    output: "answer",
    start: "a",
    nodes,
    ...more,
  } as any);
const speak = (more) => ({ agent: { name: "clerk", system: "Help." }, prompt: "{{goal}}", ...more });
const desk = () =>
  swarm({
    agents: [
      { name: "triage", system: "Route." },
      { name: "billing", system: "Bill." },
    ],
  });
const HANDOFF = json({ message: "Note for billing: an angry one.", next: "billing" });

describe("text events", () => {
  it("give an agent's answer as it arrives, without its reasoning", async () => {
    const { events, result } = await read(agent(), ["<think>Hmm.</think>\nThree times.\n"]);
    const piece = (text) => ({ type: "text", kind: "answer", agent: "assistant", text, replaces: false });
    expect(events).toEqual(["Thre", "e ti", "mes."].map(piece));
    expect(result.output).toBe("Three times.");
  });

  it("are sent only on request, and bring no token events", async () => {
    const { baseUrl } = await endpoint(() => "Yes.");
    const typesWith = async (options) => {
      const types = new Set<string>();
      await runtime({ baseUrl }).run(
        agent(),
        { goal },
        { ...options, onEvent: ({ type }) => types.add(type) },
      );
      return ["text", "token"].filter((type) => types.has(type));
    };
    expect(await typesWith({ tokens: true })).toEqual(["token"]);
    expect(await typesWith({ streamText: true })).toEqual(["text"]);
  });

  it("give a text field of a structured reply as plain text", async () => {
    const answer = 'Say "three",\nor 三 😀.';
    const workflow = own(
      { mood: "string", answer: "string" },
      { a: speak({ writes: ["mood", "answer"], next: "done" }) },
    );
    const seen = await read(workflow, [`\`\`\`json\n${json({ mood: "bored", answer })}\n\`\`\``]);
    expect(seen).toMatchObject({ live: answer, all: answer, agents: ["clerk"] });
    expect(seen.events.length).toBeGreaterThan(3);
    expect(seen.events.filter(({ text }) => !text.isWellFormed())).toEqual([]);
  });

  it("follow a nested field through set, a junction and a called workflow", async () => {
    const card = z.object({ note: z.string(), text: z.string() });
    const child = own(
      { card, answer: "string" },
      { a: speak({ writes: "card", next: "b" }), b: { set: { answer: "{{card.text}}" }, next: "done" } },
    );
    const parent = own(
      { answer: "string" },
      { a: { call: child, writes: "answer", next: "done" } },
      { name: "parent" },
    );
    const seen = await read(parent, [json({ card: { note: "Private.", text: "Three times." } })]);
    expect(seen).toMatchObject({ live: "Three times.", all: "Three times.", agents: ["clerk"] });
  });

  it("leave out a swarm's handoff notes, and name the peer that answers", async () => {
    const seen = await read(desk(), [HANDOFF, json({ message: "Three times.", next: "finish" })]);
    expect(seen).toMatchObject({ all: "Three times.", agents: ["billing"] });
    expect(seen.events).toHaveLength(1);
  });

  it("stream a peer's message once it is known to be the last", async () => {
    const decided = await read(desk(), [HANDOFF, json({ next: "finish", message: "Three times, in all." })]);
    expect(decided.all).toBe("Three times, in all.");
    expect(decided.events.length).toBeGreaterThan(3);
    const alone = swarm({ agents: [{ name: "billing", system: "Bill." }] });
    expect(
      (await read(alone, [json({ message: "Three times, in all.", next: "finish" })])).events.length,
    ).toBeGreaterThan(3);
  });

  it("do not take a choice in the wrong case for another choice", async () => {
    const state = { to: z.enum(["expert", "user"]), answer: "string" };
    const next = [{ when: { field: "to", is: "expert" }, to: "b" }, "done"];
    const workflow = own(state, {
      a: speak({ writes: ["to", "answer"], next }),
      b: speak({ writes: "answer", next: "done" }),
    });
    expect((await read(workflow, [json({ to: "Expert", answer: "A note." }), "Three."])).all).toBe("Three.");
  });

  it("give only the draft that stands", async () => {
    const review = (approved) => json({ feedback: "Shorter.", approved });
    const seen = await read(refine(), ["A long draft.", review(false), "Short.", review(true)]);
    expect(seen).toMatchObject({ all: "Short.", agents: ["writer"] });
    expect(seen.requests.map(({ body }) => body.stream)).not.toContain(true);
    const unapproved = await read(refine({ maxRevisions: 0 }), ["A draft.", review(false)]);
    expect(unapproved).toMatchObject({ all: "A draft.", result: { status: "exhausted" } });
  });

  it("never show a text that a later step rejects", async () => {
    const moderate = () => Promise.reject(new Error("It is rude."));
    const workflow = own(
      { answer: "string" },
      { a: speak({ writes: "answer", next: "b" }), b: { tool: moderate, next: "done" } },
    );
    expect(await read(workflow, ["Go away."])).toMatchObject({ events: [], result: { status: "failed" } });
  });

  it("give nothing for an output that is data", async () => {
    const seen = await read(agent({ schema: z.object({ times: z.string() }) }), [json({ times: "three" })]);
    expect(seen).toMatchObject({ events: [], result: { output: { times: "three" } } });
  });

  it("go on where a broken attempt stopped, if the retry says the same", async () => {
    const content = "It is retried three times in all.";
    const { all, events, requests } = await read(agent(), [{ content, breakOff: true }, content], {
      retries: 1,
    });
    expect(requests).toHaveLength(2);
    expect(all).toBe(content);
    expect(events.filter(({ replaces }) => replaces)).toEqual([]);
  });

  it.each([
    [
      "a broken attempt",
      agent(),
      { content: "It is never retried, not at all.", breakOff: true },
      "Three times.",
    ],
    [
      "a longer attempt",
      agent(),
      { content: "Three times. Or else four, or five, or maybe six times.", breakOff: true },
      "Three times.",
    ],
    [
      "words before a tool call",
      asking({ tools: true }),
      { content: "I will look.", toolCalls: [{ name: "look", args: {} }] },
      "Three times.",
    ],
    [
      "a call that is written as text",
      asking({ tools: true }),
      'Wait.\n<tool_call>{"name": "look", "arguments": {}}</tool_call>',
      "Three times.",
    ],
    [
      "a reply that needs a repair",
      asking({ answer: z.string().max(12) }),
      json({ answer: "Far too long an answer." }),
      json({ answer: "Three times." }),
    ],
  ])("replace %s", async (_, workflow, first, second) => {
    const { answer, all, events } = await read(workflow, [first, second], { retries: 1 });
    expect(answer).toBe("Three times.");
    expect(events.filter(({ replaces }) => replaces)).toHaveLength(1);
    expect(all).not.toMatch(/[<{]/);
  });

  it("withdraw a text if the run fails, and keep one that was only cut off", async () => {
    const broken = { content: "It is never retried, not at all.", breakOff: true };
    const failed = await read(agent(), [broken, refusal("No.")], { retries: 1 });
    expect(failed.events.at(-1)).toMatchObject({ text: "", replaces: true });
    expect(await read(agent(), [{ content: "Three ti", finish: "length" }])).toMatchObject({
      answer: "Three ti",
      result: { code: "cut_off" },
    });
  });

  it("come whole, and only if they stand, from a model that does not stream", async () => {
    const replies = [{ content: "I will look.", toolCalls: [{ name: "look", args: {} }] }, "Three times."];
    const { events } = await read(asking({ tools: true }), replies, { stream: false });
    expect(events).toEqual([
      { type: "text", kind: "answer", agent: "ask", text: "Three times.", replaces: false },
    ]);
  });

  it("give a stored answer once after a resume, with the agent that wrote it", async () => {
    const [publish] = logging("publish", { approval: "required" });
    const nodes = {
      a: speak({ writes: "answer", next: "b" }),
      b: { tool: publish, args: { what: 1 }, next: "done" },
    };
    const workflow = own({ answer: "string" }, nodes);
    const home = folder();
    const first = reader();
    const { waiting } = await runtime({ home, model: scriptedModel(["Three times."]) }).run(
      workflow,
      { goal },
      first.options,
    );
    expect(first.seen.events).toEqual([]);

    const later = runtime({ home, model: scriptedModel([]) });
    later.compile(workflow);
    const { seen, options } = reader();
    const { run } = await later.approve(waiting[0].id, options);
    expect(seen.events).toMatchObject([{ agent: "clerk", text: "Three times." }]);
    const watcher = reader();
    await later.wait(run, watcher.options);
    expect(watcher.seen.events).toEqual(seen.events);
  });

  it("give the question of an agent, and of an ask node", async () => {
    const { seen, options } = reader();
    const library = runtime({ model: calling([["ask_person", { question: "Which order?" }]]) });
    await library.run(acting(["ask_person"]), {}, options);
    await library.run(
      own({ answer: "string" }, { a: { ask: "Really?", writes: "answer", next: "done" } }),
      { goal },
      options,
    );
    expect(seen.events).toMatchObject([
      { kind: "question", agent: "act", text: "Which order?" },
      { kind: "question", agent: "own", text: "Really?" },
    ]);
  });

  it("reach a handle's readers, and a listener that throws at the end does not lose the result", async () => {
    const onEvent = ({ type }) => {
      if (type === "text") throw new Error("The socket is closed.");
    };
    const run = await runtime({ model: scriptedModel(["Yes."]) }).start(
      agent(),
      { goal },
      { streamText: true, onEvent },
    );
    const events = await Readable.from(run.events()).toArray();
    expect(events.at(-1)).toMatchObject({ type: "text", text: "Yes." });
    expect(await run.result()).toMatchObject({ status: "done", output: "Yes." });
  });

  it("give an orchestrator's answer as it arrives, and nothing of its workers", async () => {
    const seen = await read(awf.orchestrator(), [
      json({ tasks: ["a", "b"] }),
      "A part.",
      "A part.",
      "The whole.",
    ]);
    expect(seen).toMatchObject({ live: "The whole.", all: "The whole." });
  });

  it("stream through auto, and give a map's summary without its items", async () => {
    expect(await read(auto(), ["Three times."])).toMatchObject({
      live: "Three times.",
      agents: ["assistant"],
    });
    const { baseUrl } = await endpoint(({ prompt }) =>
      prompt.includes("An item.") ? "The summary." : "An item.",
    );
    const { seen, options } = reader();
    await runtime({ baseUrl }).run("map-reduce", { goal, items: ["a", "b"] }, options);
    expect(seen.live).toBe("The summary.");
    expect(seen.events.map(({ text }) => text).join("")).toBe("The summary.");
  });

  it.each(["agent", "auto", "delegate", "hive", "orchestrator", "pipeline", "refine", "supervisor", "swarm"])(
    "add up to the output of %s",
    async (name) => {
      const { seen, options } = reader();
      const { output } = await runtime({ docs: folder(HANDBOOK) }).run(name, { goal }, options);
      expect(seen.events).toMatchObject([{ text: output }]);
    },
  );
});

describe("a Vercel AI SDK chat", () => {
  /** The texts of the message that the chat ends up with. */
  async function shown(graph, input, config = {}) {
    const stream = toUIMessageStream(
      await graph.stream(input, { streamMode: ["values", "messages"], ...config }),
    );
    const messages = await Readable.from(readUIMessageStream({ stream, terminateOnError: true })).toArray();
    const parts = messages.at(-1).parts.filter(({ type }) => type === "text");
    expect(parts.filter(({ state }) => state !== "done")).toEqual([]);
    return parts.map(({ text }) => text);
  }

  it("shows the brief of supervisor(), and nothing of its agents' replies", async () => {
    const findings = [{ text: "A charge is retried three times.", source: "retries.md:3" }];
    const { baseUrl } = await endpoint(({ body }) => {
      const system = body.messages[0].content;
      if (system.includes("You direct")) return json({ proposal: "finish", instruction: "" });
      return system.includes("researcher") ? "- Raw notes." : json({ findings, nextStep: "Nothing." });
    });
    const library = runtime({ baseUrl, docs: folder(HANDBOOK) });
    const texts = await shown(library.compile(supervisor(), { messages: "text" }), { goal });
    const [{ run }] = await library.runs();
    expect(texts).toEqual([(await library.show(run)).output]);
    expect(texts[0]).toContain("A charge is retried three times.");
  });

  it.each([{}, { subgraphs: true }, { streamMode: ["messages", "custom"] }])(
    "shows a swarm's question, and then its answer (%j)",
    async (options) => {
      const question = { toolCalls: [{ name: "ask_person", args: { question: "Which charge?" } }] };
      const { baseUrl } = await endpoint(
        inOrder(HANDOFF, question, json({ message: "Three times.", next: "finish" })),
      );
      const agents = [
        { name: "triage", system: "Route." },
        { name: "billing", system: "Bill.", tools: ["ask_person"] },
      ];
      const graph = runtime({ baseUrl }).compile(swarm({ agents }), { messages: "text" });
      const config = { ...options, configurable: { thread_id: "t" } };
      expect(await shown(graph, { goal }, config)).toEqual(["Which charge?"]);
      expect(await shown(graph, new Command({ resume: "The last." }), config)).toEqual(["Three times."]);
    },
  );

  it("shows words before a tool call as a part of their own", async () => {
    const { baseUrl } = await endpoint(
      inOrder({ content: "I will look.", toolCalls: [{ name: "look", args: {} }] }, "Three."),
    );
    expect(
      await shown(runtime({ baseUrl }).compile(asking({ tools: true }), { messages: "text" }), { goal }),
    ).toEqual(["I will look.", "Three."]);
  });

  it("gets every raw reply from a graph that was not compiled for text", async () => {
    const model = scriptedModel([HANDOFF, json({ message: "Three.", next: "finish" })]);
    const config = { streamMode: "messages" } as const;
    const chunks = await Readable.from(
      await runtime({ model }).compile(desk()).stream({ goal }, config),
    ).toArray();
    expect(chunks.map(([message]) => JSON.parse(message.text).next)).toEqual(["billing", "finish"]);
  });
});
