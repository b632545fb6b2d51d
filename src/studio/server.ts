import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Api } from "../api/api.js";
import { createApp, listen } from "../server/app.js";
import { type HttpContext, readObject, refusal, statusOf } from "../server/http.js";
import { asAwfError } from "../spec/errors.js";
import { studioApi } from "./api.js";
import { saveUpload } from "./saved-files.js";

const UPLOAD_PATH = "/api/upload";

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
  const app = createApp({
    ...hosts,
    allowOrigin: [],
    token,
    publicPaths: [/^\/(?!api\/)/],
    uploadPaths: [UPLOAD_PATH],
  });
  for (const path of Object.keys(FILES)) app.get(path, (c) => sendFile(c, path, 200));
  for (const [name, handler] of Object.entries(studioApi(api)))
    app.post(`/api/${name}`, async (c) =>
      respond(c, Promise.resolve((await readObject(c)) as never).then(handler)),
    );
  app.post(UPLOAD_PATH, (c) => respond(c, saveUpload(api.settings.home, c.req.query(), c.req.raw)));
  app.all("/api/*", () => Promise.reject(refusal(404, "The studio has no such endpoint.")));
  // An address that was typed by hand, such as /jobs, gets the app, which moves it behind the #.
  app.get("*", (c) => sendFile(c, "/", 404));

  const { origin, close } = await listen(app, hosts.host, port);
  return { url: `${origin}/#token=${encodeURIComponent(token)}`, close };
}

function sendFile(c: HttpContext, path: string, status: 200 | 404): Response {
  const [file, type] = FILES[path] ?? [];
  return c.body(readFileSync(new URL(`../web/${file}`, import.meta.url)), status, {
    ...HEADERS,
    "content-type": `${type}; charset=utf-8`,
  });
}

async function respond(c: HttpContext, work: Promise<unknown>): Promise<Response> {
  try {
    const output = await work;
    return output instanceof Blob
      ? new Response(output, { headers: HEADERS })
      : c.json<unknown>(output ?? null, 200, HEADERS);
  } catch (thrown) {
    const error = asAwfError(thrown);
    return c.json(
      { error: { code: error.code, message: error.message, field: error.field } },
      statusOf(error),
      HEADERS,
    );
  }
}
