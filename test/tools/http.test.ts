import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, it, onTestFinished } from "vitest";
import { acting, calling } from "../support/acting.js";
import { runtime } from "../support/scratch.js";

async function site(respond = (_request, response) => response.end("ok")) {
  const seen: any[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      seen.push({ method: request.method, url: request.url, headers: request.headers, body });
      respond(request, response);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { seen, server, origin: `http://127.0.0.1:${(server.address() as any).port}` };
}

const withTool = (tool, more = {}) =>
  runtime({ httpTools: { web: { description: "Asks.", ...tool } }, ...more });

it("values stay values in the path, the query and the body", async () => {
  const { seen, origin } = await site((_, response) =>
    response.setHeader("content-type", "application/json").end('{"ok":true}'),
  );
  const tool = {
    method: "post",
    url: `${origin}/a/{{id}}?q={{id}}&n={{n}}`,
    input: { n: { type: "integer", default: 3 } },
    body: { text: "Re: {{id}}", n: "{{n}}" },
  };
  const id = '../x?y=1&z#"é ${HOME}{{n}}';
  expect(await withTool(tool).callTool("web", { id })).toEqual({ ok: true });
  const encoded = encodeURIComponent(id);
  expect(seen).toMatchObject([
    {
      method: "POST",
      url: `/a/${encoded}?q=${encoded}&n=3`,
      body: JSON.stringify({ text: `Re: ${id}`, n: 3 }),
      headers: { "idempotency-key": expect.any(String) },
    },
  ]);
  await expect(withTool(tool).callTool("web", { id: ".." })).rejects.toThrow('cannot be empty, "." or ".."');
  await expect(withTool(tool).callTool("web", { id: "a", n: "many" })).rejects.toThrow("Bad arguments");
  expect(seen).toHaveLength(1);
});

it.each([["http://{{host}}/a"], ["http://127.0.0.1{{rest}}"], ["${BASE}{{rest}}"], ["file:///etc/{{name}}"]])(
  "the url %s is refused",
  (url) => {
    expect(() => withTool({ url })).toThrow("no {{value}} in its host");
  },
);

it("a redirect is followed within the host, and nowhere else", async () => {
  const other = await site();
  const places = { "/near": "/end", "/far": other.origin, "/loop": "/loop" };
  const { origin } = await site(({ url }, response) =>
    places[url] ? response.writeHead(302, { location: places[url] }).end() : response.end("ok"),
  );
  const awf = withTool({ url: `${origin}/{{to}}` });
  expect(await awf.callTool("web", { to: "near" })).toBe("ok");
  await expect(awf.callTool("web", { to: "far" })).rejects.toThrow("redirects to another host");
  await expect(awf.callTool("web", { to: "loop" })).rejects.toThrow("more than 5 times");
  expect(other.seen).toEqual([]);
});

it("a secret from the environment is sent, and does not come back", async () => {
  const { seen, origin } = await site(({ url, headers }, response) =>
    response.writeHead(403).end(`No ${headers.authorization} at ${url}`),
  );
  const tool = { url: "${HOOK}", headers: { Authorization: "Bearer ${TOKEN}" } };
  const awf = withTool(tool, { env: { HOOK: `${origin}/hooks/secret-path`, TOKEN: "a-long-secret" } });
  await expect(awf.callTool("web", {})).rejects.toThrow(/answered 403: No Bearer \[key\] at \[key\]$/);
  expect(seen[0].headers.authorization).toBe("Bearer a-long-secret");
  await expect(withTool(tool).callTool("web", {})).rejects.toThrow("needs the variable HOOK");
});

it("a POST whose answer is lost waits for a person, where a GET is an error", async () => {
  const { seen, origin } = await site((request) => request.socket.destroy());
  const run = (method) =>
    withTool({ method, url: origin }, { model: calling([["web", {}]]) }).run(acting(["web"]), {});
  expect((await run("POST")).code).toBe("unknown_outcome");
  expect((await run("GET")).output).toContain("gave no whole answer");
  expect(seen).toHaveLength(2);
});

it("a POST that was redirected waits for a person, even if the next connection is refused", async () => {
  const { seen, server, origin } = await site((_, response) => {
    server.close();
    return response.writeHead(303, { location: "/receipt", connection: "close" }).end();
  });
  const run = () =>
    withTool({ method: "POST", url: origin }, { model: calling([["web", {}]]) }).run(acting(["web"]), {});
  expect((await run()).code).toBe("unknown_outcome");
  expect(seen).toHaveLength(1);
  expect((await run()).output).toContain("gave no whole answer (ECONNREFUSED)");
});

it("a remote agent that never sends its card times out, even after garbage collection", async () => {
  setFlagsFromString("--expose-gc");
  const collect: () => void = runInNewContext("gc");
  const collector = setInterval(collect, 500);
  onTestFinished(() => clearInterval(collector));
  const { origin } = await site(() => {});
  const awf = runtime({ remoteAgents: { far: { url: origin, description: "Answers.", timeout: 15 } } });
  await expect(awf.callTool("far", { message: "hi" })).rejects.toThrow("aborted due to timeout");
});

it("an answer is cut at 1 MB", async () => {
  const { origin } = await site((_, response) => response.end("x".repeat(3_000_000)));
  expect(await withTool({ url: origin }).callTool("web", {})).toBe(
    `${"x".repeat(2 ** 20)}\n[The answer is cut at 1 MB.]`,
  );
});

it("a secret is hidden where it is encoded, and where the message is cut", async () => {
  const TOKEN = "a/long/secret+key";
  const { origin } = await site((_, response) =>
    response.writeHead(400).end(`${encodeURIComponent(TOKEN)} ${"x".repeat(1965)} ${TOKEN} end`),
  );
  const { message } = await withTool({ url: origin, headers: { key: "${TOKEN}" } }, { env: { TOKEN } })
    .callTool("web", {})
    .catch((error) => error);
  expect(message).toMatch(/400: \[key\] x+ \[key\] end$/);
});

it("a form is encoded, an unset parameter is left out, and an answer is read in its own charset", async () => {
  const { seen, origin } = await site((_, response) =>
    response.setHeader("content-type", "text/plain; charset=iso-8859-1").end(Buffer.from("café", "latin1")),
  );
  const input = { limit: { type: "number", default: null }, tags: "string[]" };
  const tool = {
    method: "POST",
    url: `${origin}/?limit={{limit}}&tags={{tags}}`,
    input,
    headers: { "Content-Type": "application/x-www-form-urlencoded" },
    body: { a: "{{text}}" },
  };
  expect(await withTool(tool).callTool("web", { tags: ["a", "b,c"], text: "x&y" })).toBe("café");
  expect(seen).toMatchObject([{ url: "/?tags=a,b%2Cc", body: "a=x%26y" }]);
});

it.each([
  [{ input: { title: "string" } }, "would not be sent"],
  [{ headers: { a: "{{b}}" } }, "a header cannot"],
  [{ body: {} }, "a GET has no body"],
])("%j is refused at the start", (more, message) => {
  expect(() => withTool({ url: "http://127.0.0.1/", ...more })).toThrow(message);
});
