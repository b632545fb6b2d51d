import { describe, expect, it } from "vitest";
import { endpoint, refusal } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

/** Does all that the doctor asks of it. */
function able({ body }) {
  if (body.response_format) return '{"isHot": true}';
  const mayCall = body.tools && body.tool_choice !== "none";
  return mayCall ? { toolCalls: [{ name: "get_order_status", args: { order: 1042 } }] } : "OK";
}

async function verdicts(respond, options = {}, about = {}) {
  const { baseUrl } = await endpoint(respond, about);
  const { ok, checks } = await runtime({ baseUrl, model: "gpt-4o-mini", ...options }).doctor();
  const remarks = checks.filter((check) => !check.ok || check.isWarning);
  return {
    ok,
    names: checks.map(({ name }) => name),
    remarks: remarks.map(({ name, detail }) => `${name}: ${detail}`),
  };
}

it("the doctor tests an answer, a tool call, a structured reply and the window", async () => {
  expect(await verdicts(able)).toEqual({
    ok: true,
    names: ["store", "model", "model, tool call", "model, structured reply", "model, window"],
    remarks: [],
  });
});

describe("the doctor fails where a run would", () => {
  const failed = (words) => ({ ok: false, remarks: [expect.stringMatching(words)] });

  it("on a server that refuses tools in words that awf cannot adapt to", async () => {
    const respond = (request) => (request.body.tools ? refusal("Bad request") : able(request));
    expect(await verdicts(respond)).toMatchObject(failed(/^model, tool call: .*Bad request/));
  });

  it("on one that refuses a tool's result", async () => {
    const respond = (request) => (request.body.messages.length > 2 ? refusal("Bad turn") : able(request));
    expect(await verdicts(respond)).toMatchObject(failed(/^model, tool call: .*Bad turn/));
  });

  it("on a model that gives no JSON", async () => {
    const respond = (request) => (request.body.response_format ? "Yes." : able(request));
    expect(await verdicts(respond)).toMatchObject(failed(/^model, structured reply: .*not a JSON object/));
  });

  it("on a window that is too small", async () => {
    const about = { "/v1/models": { data: [{ id: "gpt-4o-mini", owned_by: "vllm", max_model_len: 2048 }] } };
    expect(await verdicts(able, {}, about)).toMatchObject(
      failed(/^model, window: .*2,048 tokens.*--max-model-len/),
    );
  });

  it.each([
    [{ content: "OK", usage: [4096, 1] }, /probably cut the prompt/],
    [refusal("The maximum context length is 4096 tokens"), /AWF_CONTEXT_TOKENS/],
  ])("on a local server whose window is smaller than awf assumes (%#)", async (answer, words) => {
    const respond = (request) => (request.prompt.length > 20_000 ? answer : able(request));
    expect(await verdicts(respond, { model: "tiny" })).toMatchObject(failed(words));
  });
});

it("the doctor passes a model that leaves its tools unused, with a note", async () => {
  expect(await verdicts((request) => (request.body.tools ? "Shipped." : able(request)))).toMatchObject({
    ok: true,
    remarks: [expect.stringContaining("may ignore their tools")],
  });
});

it("the doctor passes a model that writes another call in place of its answer, with a note", async () => {
  const call = '<tool_call>{"name": "get_order_status", "arguments": {"order": "1"}}</tool_call>';
  expect(await verdicts((request) => (request.body.tools ? call : able(request)))).toMatchObject({
    ok: true,
    remarks: [expect.stringContaining("agents with tools may fail")],
  });
});
