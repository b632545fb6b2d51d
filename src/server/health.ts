import type { Api } from "../api/api.js";
import { untilAborted } from "../spec/async.js";
import type { App } from "./http.js";

export const HEALTH_PATHS = ["/healthz", "/readyz"];
const READY_MS = 2000;

/** `/healthz` checks the process, and `/readyz` its store too. Both are public, so neither says why it fails. */
export function addHealthRoutes(app: App, api: () => Promise<Api>, stopping: AbortSignal): void {
  const isReady = async (): Promise<boolean> => {
    await (await api()).pingStore();
    return !stopping.aborted;
  };
  app.all("/healthz", (c) => c.json({ ok: true }));
  app.all("/readyz", async (c) => {
    const ok = await untilAborted(isReady(), AbortSignal.timeout(READY_MS)).catch(() => false);
    return c.json({ ok }, ok ? 200 : 503);
  });
}
