import type { Engine } from "../api/open.js";
import { untilAborted } from "../spec/async.js";
import { sendJson } from "./exchange.js";
import { Refusal } from "./guard.js";
import type { Handler } from "./listen.js";

export const HEALTH_PATHS = ["/healthz", "/readyz"];

const READY_MS = 2000;

/** `/healthz` answers while the process does, and `/readyz` while its store does too. They need no token, and so give no cause. */
export function health(engine: () => Promise<Engine>, stopping: AbortSignal): Handler {
  const isReady = async (): Promise<boolean> => {
    await (await engine()).store.db.read("SELECT 1");
    return !stopping.aborted;
  };
  return async (_request, response, { pathname }) => {
    if (!HEALTH_PATHS.includes(pathname))
      throw new Refusal(404, `This serves only ${HEALTH_PATHS.join(" and ")}.`);
    const ok =
      pathname === "/healthz" ||
      (await untilAborted(isReady(), AbortSignal.timeout(READY_MS)).catch(() => false));
    sendJson(response, ok ? 200 : 503, { ok });
  };
}
