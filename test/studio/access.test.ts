import { request } from "node:http";
import { expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { studio } from "../support/studio.js";

it("the studio needs its token for everything but its files, and answers no other host or page", async () => {
  const { origin, token } = await studio(workspace());
  const status = (path: string, headers = {}, body?: string) =>
    new Promise((resolve) =>
      request(origin + path, { method: body ? "POST" : "GET", headers }, (response) =>
        resolve(response.resume().statusCode),
      ).end(body),
    );
  const own = { authorization: `Bearer ${token}` };
  expect(await status("/")).toBe(200);
  expect(await status("/app.js")).toBe(200);
  expect(await status("/api/runs", own, "{}")).toBe(200);
  expect(await status("/api/runs", {}, "{}")).toBe(401);
  expect(await status("/api/start", { authorization: "Bearer wrong" }, "{}")).toBe(401);
  expect(await status("/", { host: "evil.example" })).toBe(403);
  expect(await status("/api/runs", { ...own, origin: "https://evil.example" }, "{}")).toBe(403);
  expect(await status("/api/callTool", own, "{}")).toBe(404);
  expect(await status("/api/constructor", own, "{}")).toBe(404);
  expect(await status("/../package.json", own)).toBe(404);
  expect(await status("/api/runs", own, "[oops")).toBe(400);
  expect(await status("/api/start", own, "{}")).toBe(400);
  expect(await status("/api/diagram", own, '{"run":1}')).toBe(400);
});
