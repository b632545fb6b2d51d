import { Readable } from "node:stream";
import { describe, expect, it } from "vitest";
import { asking, inOrder } from "../support/asking.js";
import { endpoint, refusal } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

const goal = "hello";

describe("streaming", () => {
  it("gives tokens, without thinking, to graph.stream and to onEvent", async () => {
    const { baseUrl } = await endpoint(() => "<think>Hmm.</think>\nHello there, you");
    const awf = runtime({ baseUrl });
    const chunks = await Readable.from(
      await awf.compile(asking()).stream({ goal }, { streamMode: "messages" }),
    ).toArray();
    expect(chunks.map(([message]) => message.text)).toEqual(["Hell", "o th", "ere,", " you"]);
    expect(chunks[0][1]).toMatchObject({ langgraph_node: "ask", agent: "ask" });
    let text = "";
    await awf.run(
      asking(),
      { goal },
      { tokens: true, onEvent: (event) => (text += event.type === "token" ? event.text : "") },
    );
    expect(text).toBe("Hello there, you");
  });

  it("hides a key that comes in pieces, and holds nothing back at the end", async () => {
    const { baseUrl } = await endpoint(() => "It is sk-very-secret, and not sk-ve");
    let text = "";
    await runtime({ baseUrl, apiKey: "sk-very-secret" }).run(
      asking(),
      { goal },
      { tokens: true, onEvent: (event) => (text += event.type === "token" ? event.text : "") },
    );
    expect(text).toBe("It is [key], and not sk-ve");
  });

  it.each([
    [
      ({ body }) =>
        body.stream_options ? refusal("Unrecognized request argument supplied: stream_options") : "ok",
    ],
    [({ body }) => (body.stream ? refusal("Your organization must be verified to stream this model") : "ok")],
    [() => ({ raw: { choices: [{ message: { content: "ok" } }] } })],
  ])("does without what a server cannot do (%#)", async (respond) => {
    const { baseUrl } = await endpoint(respond);
    expect((await runtime({ baseUrl, stream: true }).run(asking(), { goal })).output).toBe("ok");
  });

  it("joins the pieces of reasoning, and tells calls apart that all have the index 0", async () => {
    const piece = (more) => ({ reasoning_details: [{ type: "reasoning.text", index: 0, ...more }] });
    const call = (id, at) => ({
      tool_calls: [{ index: 0, id, function: { name: "look", arguments: JSON.stringify({ at }) } }],
    });
    const deltas = [
      piece({ text: "Le" }),
      piece({ text: "t me" }),
      piece({ signature: "s" }),
      call("a", "x"),
      call("b", "y"),
    ];
    const events = [
      ...deltas.map((delta) => ({ choices: [{ delta }] })),
      { choices: [{ finish_reason: "tool_calls" }] },
    ];
    const { baseUrl, requests } = await endpoint(inOrder({ events }, "ok"));
    const workflow = asking({ tools: true });
    await runtime({ baseUrl, stream: true }).run(workflow, { goal });
    expect(workflow.calls).toEqual([{ at: "x" }, { at: "y" }]);
    expect(requests[1].body.messages[2].reasoning_details).toEqual([
      { type: "reasoning.text", index: 0, text: "Let me", signature: "s" },
    ]);
  });
});
