import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Engine } from "../api/open.js";
import { readObject, statusOf } from "../server/exchange.js";
import { Refusal } from "../server/guard.js";
import { listen } from "../server/listen.js";
import { asAwfError } from "../spec/errors.js";
import { API } from "./api.js";

const FILES: Record<string, [file: string, type: string]> = {
  "/": ["index.html", "text/html"],
  "/app.js": ["app.js", "text/javascript"],
  "/app.css": ["app.css", "text/css"],
  "/icon.svg": ["icon.svg", "image/svg+xml"],
};

/** Even markup that got into the page could run nothing, and load nothing from elsewhere. */
const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  "referrer-policy": "no-referrer",
  "cache-control": "no-store",
};

/** Serves the app, and at `/api/NAME` what it asks for. The token is in the address's fragment, which no request carries. */
export async function serveStudio(
  engine: Engine,
  { port, ...names }: { port: number; host: string; allowHost: string[] },
): Promise<{ url: string; close: () => void }> {
  const token = engine.settings.serverToken ?? randomBytes(24).toString("base64url");
  const door = { ...names, allowOrigin: [], token, publicPaths: Object.keys(FILES) };
  const { origin, close } = await listen(door, port, async (request, response, { pathname }) => {
    const send = (status: number, type: string, body: string | Buffer): void =>
      void response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
    const [file, type = ""] = FILES[pathname] ?? [];
    if (file) return send(200, type, readFileSync(new URL(`../web/${file}`, import.meta.url)));

    const name = pathname.replace(/^\/api\//, "");
    if (request.method !== "POST" || !Object.hasOwn(API, name))
      throw new Refusal(404, "The studio has no such page.");
    const input = await readObject(request);
    try {
      send(
        200,
        "application/json",
        JSON.stringify(await API[name as keyof typeof API](engine, input as never)),
      );
    } catch (thrown) {
      const error = asAwfError(thrown);
      const { code, message } = error;
      send(statusOf(error), "application/json", JSON.stringify({ error: { code, message } }));
    }
  });
  return { url: `${origin}/#token=${encodeURIComponent(token)}`, close };
}
