import { describe, expect, it } from "vitest";
import { chatRequest } from "../../../src/models/providers/openai/chat-request.js";
import { asking } from "../../support/asking.js";
import { endpoint, refusal } from "../../support/endpoint.js";
import { runtime } from "../../support/scratch.js";

const goal = "hello";

describe("addresses and dialects", () => {
  it("Azure gets its key and version where it wants them, and the newer name of the limit until it refuses that", async () => {
    const { baseUrl, requests } = await endpoint(({ body }) =>
      body.max_tokens ? "ok" : refusal("Unrecognized request argument supplied: max_completion_tokens"),
    );
    const path = "/openai/deployments/mine/chat/completions?api-version=2024-06-01";
    const { output } = await runtime({ baseUrl: baseUrl.replace("/v1", path), apiKey: "azure-key" }).run(
      asking(),
      { goal },
    );
    expect(output).toBe("ok");
    expect(requests).toHaveLength(2);
    expect(requests[0]).toMatchObject({ url: path, headers: { "api-key": "azure-key" } });
  });

  it("a bare host gets /v1", async () => {
    const { baseUrl, requests } = await endpoint(() => "ok");
    await runtime({ baseUrl: baseUrl.replace("/v1", "") }).run(asking(), { goal });
    expect(requests[0].url).toBe("/v1/chat/completions");
  });

  it("OpenRouter gets the effort in its own form", () => {
    const request = { messages: [], tools: [], mayCall: false, material: { goal, values: [] } };
    const sending = { outputLimit: 9, lacks: new Set<never>(), signal: new AbortController().signal };
    const dialect = { model: "m", baseUrl: "", effort: "low", isOpenAi: false, isOpenRouter: true };
    expect(JSON.parse(JSON.stringify(chatRequest(request, sending, dialect).body))).toEqual({
      model: "m",
      messages: [],
      stream: false,
      max_tokens: 9,
      reasoning: { effort: "low" },
    });
  });
});
