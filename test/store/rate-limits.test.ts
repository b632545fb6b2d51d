import { expect, it, onTestFinished, vi } from "vitest";
import { endpoint } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

it("a rate limit refuses for only a minute after the clock has stepped back", async () => {
  const { baseUrl } = await endpoint(() => "ok");
  const awf = runtime({ baseUrl, model: "tiny", requestsPerMinute: 1, whenLimited: "refuse" });
  const start = Date.now();
  onTestFinished(() => void vi.useRealTimers());
  const statusAt = async (minutes: number) => {
    vi.setSystemTime(start + minutes * 60_000);
    return (await awf.run("agent", { goal: "Hello." })).status;
  };
  expect(await statusAt(30)).toBe("done");
  expect(await statusAt(60)).toBe("done");

  expect(await statusAt(0)).toBe("exhausted");
  expect(await statusAt(1.01)).toBe("done");
  expect(await statusAt(1.5)).toBe("exhausted");
  // The earlier requests do not count again when the clock reaches their times for the second time.
  expect(await statusAt(30.5)).toBe("done");
  expect(await statusAt(60.5)).toBe("done");
});
