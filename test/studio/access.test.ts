import { readFileSync } from "node:fs";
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

it("keeps uploads in the data folder, and within their limits", async () => {
  const { origin, token } = await studio(workspace());
  const upload = async (name: string, body: string | Buffer = "text", drop = "abcd1234") => {
    const response = await fetch(`${origin}/api/upload?${new URLSearchParams({ drop, name })}`, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      body,
    });
    return response.json();
  };
  const { file } = await upload("Übersicht 1.csv");
  expect(file).toMatch(/uploads.abcd1234.Übersicht 1\.csv$/);
  expect(readFileSync(file, "utf8")).toBe("text");
  for (const name of ["../up.txt", "..", "a\\b", ".env", ""])
    expect((await upload(name)).error.message).toContain("cannot be uploaded under");
  expect((await upload("a.txt", "text", "../../..")).error.message).toContain("cannot be uploaded under");
  expect((await upload("Übersicht 1.csv")).error.message).toContain("Two of the files");
  for (let count = 1; count < 200; count++) await upload(`${count}.txt`);
  expect((await upload("more.txt")).error.message).toContain("200 files");
});

it("refuses, before anything is spent, a table format that it cannot write", async () => {
  const { origin, token } = await studio(workspace({ "t.csv": "text\ntea" }));
  const response = await fetch(`${origin}/api/start`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}` },
    body: JSON.stringify({ workflow: "extract", args: { items: "t.csv" }, options: { out: "out.xls" } }),
  });
  expect((await response.json()).error).toMatchObject({
    field: "out",
    message: expect.stringContaining(".xlsx"),
  });
});
