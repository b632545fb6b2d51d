import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { asking } from "../support/asking.js";
import { endpoint } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const goal = "hello";

describe("a key", () => {
  it("that was set beside one endpoint does not go to another", async () => {
    const [mine, other] = [await endpoint(() => "ok"), await endpoint(() => "ok")];
    await runtime({
      env: { OPENAI_BASE_URL: mine.baseUrl, OPENAI_API_KEY: "a-long-secret", AWF_BASE_URL: other.baseUrl },
    }).run(asking(), { goal });
    expect(other.requests[0].headers.authorization).not.toContain("secret");
  });

  it("is not taken through a link out of an untrusted folder, nor shown in a message", () => {
    const cwd = folder();
    symlinkSync(join(folder({ ".env": "AWF_API_KEY=k" }), ".env"), join(cwd, ".env"));
    expect(() => runtime({ cwd })).toThrow("link that leads out");
    expect(() => runtime({ home: folder({ "config.yaml": "models: { w: { apiKey:secret } }" }) })).toThrow(
      'no setting "apiKey:…"',
    );
  });
});
