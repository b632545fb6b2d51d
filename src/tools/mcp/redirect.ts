/** Receives the browser's return from an OAuth sign-in, on this machine only. */
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { untilAborted } from "../../spec/async.js";
import { oneLine } from "../../spec/values.js";

const WAIT_MINUTES = 10;

export interface RedirectListener {
  url: string;
  /** `iss` names the server that has sent the code, which the SDK checks. */
  received: Promise<{ code: string; iss?: string }>;
  close: () => void;
}

/** Only a request with this `state` counts, so no other page can end the sign-in. The port 0 takes any free one. */
export async function listenForRedirect(
  port: number,
  state: string,
  signal: AbortSignal,
): Promise<RedirectListener> {
  const server = createServer();
  let timer: NodeJS.Timeout | undefined;
  const redirected = new Promise<{ code: string; iss?: string }>((resolve, reject) => {
    timer = setTimeout(
      () => reject(new Error(`nobody signed in within ${WAIT_MINUTES} minutes`)),
      WAIT_MINUTES * 60_000,
    ).unref();
    server.on("request", ({ url = "" }, response) => {
      const query = Object.fromEntries(new URLSearchParams(url.replace(/^[^?]*/, "")));
      response.setHeader("content-type", "text/plain; charset=utf-8");
      if (query.state !== state)
        return void response.writeHead(400).end("This is not the sign-in that awf waits for.");
      const { code, iss, error = "no code", error_description: description = error } = query;
      response.end(
        `${code ? "Access was granted." : "Access was not granted."} You can close this page, and go back to awf.`,
        () => {
          if (code) resolve({ code, iss });
          else reject(new Error(`access was not granted (${oneLine(description, 200)})`));
        },
      );
    });
  });
  const received = untilAborted(redirected, signal);
  // The sign-in can fail before anything awaits this.
  received.catch(() => {});
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`,
    received,
    close() {
      clearTimeout(timer);
      server.close().closeAllConnections();
    },
  };
}
