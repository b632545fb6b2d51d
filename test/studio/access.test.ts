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
  expect(
    await Promise.all([
      status("/"),
      status("/app.js"),
      status("/api/runs", own, "{}"),
      status("/api/runs", {}, "{}"),
      status("/api/start", { authorization: "Bearer wrong" }, "{}"),
      status("/", { host: "evil.example" }),
      status("/api/runs", { ...own, origin: "https://evil.example" }, "{}"),
      status("/api/callTool", own, "{}"),
      status("/api/constructor", own, "{}"),
      status("/../package.json", own),
      status("/api/runs", own, "[oops"),
      status("/api/start", own, "{}"),
      status("/api/diagram", own, '{"run":1}'),
    ]),
  ).toEqual([200, 200, 200, 401, 401, 403, 403, 404, 404, 404, 400, 400, 400]);
});
