import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Api } from "../api/api.js";
import { createApp, listen } from "../server/app.js";
import { readObject, refusal, statusOf } from "../server/http.js";
import { asAwfError } from "../spec/errors.js";
import { STUDIO_API } from "./api.js";

const FILES: Record<string, [file: string, type: string]> = {
  "/": ["index.html", "text/html"],
  "/app.js": ["app.js", "text/javascript"],
  "/app.css": ["app.css", "text/css"],
  "/icon.svg": ["icon.svg", "image/svg+xml"],
};

/** Even if markup were injected into the page, it could not run scripts or load anything from other origins. */
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** Serves the web app and its endpoints at `/api/NAME`. The token is in the URL fragment, which browsers never send. */
export async function serveStudio(
  api: Api,
  { port, ...hosts }: { port: number; host: string; allowHost: string[] },
): Promise<{ url: string; close: () => void }> {
  const token = api.settings.serverToken ?? randomBytes(24).toString("base64url");
  const app = createApp({ ...hosts, allowOrigin: [], token, publicPaths: Object.keys(FILES) });
  for (const [path, [file, type]] of Object.entries(FILES)) {
    const headers = { ...HEADERS, "content-type": `${type}; charset=utf-8` };
    app.get(path, (c) => c.body(readFileSync(new URL(`../web/${file}`, import.meta.url)), 200, headers));
  }
  for (const [name, handler] of Object.entries(STUDIO_API)) {
    app.post(`/api/${name}`, async (c) => {
      const input = await readObject(c);
      try {
        return c.json<unknown>(await handler(api, input as never), 200, HEADERS);
      } catch (thrown) {
        const error = asAwfError(thrown);
        return c.json({ error: { code: error.code, message: error.message } }, statusOf(error), HEADERS);
      }
    });
  }
  app.all("*", () => Promise.reject(refusal(404, "The studio has no such page.")));

  const { origin, close } = await listen(app, hosts.host, port);
  return { url: `${origin}/#token=${encodeURIComponent(token)}`, close };
}
