import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { text } from "node:stream/consumers";
import { afterEach, beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { proxyFor } from "../../src/net/proxy.js";
import { anthropicReply } from "../support/anthropic.js";
import { asking } from "../support/asking.js";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { runtime } from "../support/scratch.js";

const goal = "hello";

function setVariables(variables) {
  for (const [name, value] of Object.entries<string>(variables)) vi.stubEnv(name, value);
}

beforeEach(() => {
  for (const name of ["http_proxy", "https_proxy", "no_proxy"])
    setVariables({ [name]: "", [name.toUpperCase()]: "" });
});
afterEach(() => void vi.unstubAllEnvs());

/** A proxy that passes plain requests on to their loopback address, and refuses every tunnel. */
async function proxy() {
  const seen: { url?: string; credentials?: string }[] = [];
  const server = createServer((incoming, response) => {
    const { url = "", method, headers } = incoming;
    seen.push({ url, credentials: headers["proxy-authorization"] });
    void text(incoming).then((body) =>
      forward(url, { method, headers }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
      )
        .on("error", () => response.destroy())
        .end(body),
    );
  });
  server.on("connect", ({ url }, socket) => {
    seen.push({ url });
    socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const host = `127.0.0.1:${(server.address() as { port: number }).port}`;
  return { host, seen, paths: () => seen.map(({ url = "" }) => new URL(url).pathname) };
}

describe("HTTP_PROXY carries", () => {
  it("the command's model requests, its questions about the server and its traces, with the proxy's password", async () => {
    const [{ host, seen, paths }, { baseUrl }] = [await proxy(), await endpoint(() => "ok")];
    const { awf } = workspace({}, { HTTP_PROXY: `http://ana:s%40lt@${host}`, AWF_BASE_URL: baseUrl });
    expect(await awf(["run", goal, "-w", "agent", "--traces", `${baseUrl}/traces`])).toMatchObject({
      code: 0,
      stdout: "ok\n",
    });
    expect(paths()).toEqual(expect.arrayContaining(["/v1/models", "/v1/chat/completions", "/v1/traces"]));
    expect(new Set(seen.map(({ credentials }) => credentials))).toEqual(
      new Set([`Basic ${btoa("ana:s@lt")}`]),
    );
  });

  it("Anthropic's requests, a tool's, and those for prices", async () => {
    const { host, paths } = await proxy();
    const { baseUrl } = await endpoint(() => anthropicReply(false, [{ type: "text", text: "ok" }]));
    setVariables({ http_proxy: host });
    const awf = runtime({
      provider: "anthropic",
      baseUrl,
      httpTools: { web: { description: "Asks.", url: `${baseUrl}/tool` } },
    });
    expect((await awf.run(asking(), { goal })).output).toBe("ok");
    expect(await awf.callTool("web", {})).toMatchObject({ id: "msg" });
    await expect(awf.refreshPrices({ url: `${baseUrl}/prices` })).rejects.toThrow("not a price table");
    expect(paths().slice(-3)).toEqual(["/v1/messages", "/v1/tool", "/v1/prices"]);
  });
});

it("a proxy that refuses a tunnel is named as the cause, without its password", async () => {
  const [{ host, seen }, { baseUrl }] = [await proxy(), await endpoint(() => "ok")];
  setVariables({ HTTPS_PROXY: `http://ana:secret@${host}` });
  const awf = runtime({ baseUrl: baseUrl.replace("http:", "https:") });
  const { code, reason, run } = await awf.run(asking(), { goal });
  expect({ code, reason }).toEqual({
    code: "endpoint",
    reason: expect.stringContaining(`through the proxy ${host} (Proxy response (403)`),
  });
  expect(reason).not.toContain("secret");
  expect(seen.at(-1)?.url).toBe(new URL(baseUrl).host);
  expect(await awf.usage({ run })).toMatchObject([{ heldTokens: 0 }]);
});

describe("the route of an address", () => {
  it.each([
    ["example.com", "https://example.com", false],
    ["example.com", "https://llm.example.com", false],
    ["other.org, .Example.com", "https://llm.example.com", false],
    ["*.example.com:443", "https://llm.example.com", false],
    ["*", "https://example.com", false],
    ["10.0.0.0/8", "https://10.1.2.3", false],
    ["fd00::1", "https://[fd00::1]:8000", false],
    ["", "https://localhost:11434", false],
    ["", "https://127.0.0.1", false],
    ["example.com", "https://notexample.com", true],
    ["example.com:8443", "https://example.com", true],
    ["10.0.0.0/8, 10.0.0.0/99", "https://11.0.0.1", true],
    ["", "http://example.com", false],
  ])("with NO_PROXY=%j: %s goes through HTTPS_PROXY: %s", (NO_PROXY, url, isProxied) => {
    setVariables({ HTTPS_PROXY: "proxy.example.net:3128", NO_PROXY });
    expect(proxyFor(new URL(url))?.href).toBe(isProxied ? "http://proxy.example.net:3128/" : undefined);
  });

  it.each(["socks5h://ana:secret@proxy.example.net", "http://ana:secret%@proxy.example.net"])(
    "is refused where the proxy is %s",
    (HTTPS_PROXY) => {
      setVariables({ HTTPS_PROXY });
      expect(() => proxyFor(new URL("https://example.com"))).toThrow(
        /^HTTPS_PROXY must be the URL of an HTTP proxy(?!.*secret)/,
      );
    },
  );
});
