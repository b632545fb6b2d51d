import type { Api } from "../api/api.js";
import { missingPackageHandler } from "../files/optional-packages.js";
import { addHealthRoutes, HEALTH_PATHS } from "./health.js";
import { type App, onClose, refusal } from "./http.js";
import { openaiRoutes } from "./openai/routes.js";

export const A2A_PATHS = { card: "/.well-known/agent-card.json", rpc: "/a2a" };
export const PUBLIC_PATHS = [...HEALTH_PATHS, A2A_PATHS.card];
const MAX_OPEN = 1000;

/** Adds the routes of `awf serve --http` other than MCP: health checks, the chat API and A2A. */
export async function addServiceRoutes(
  app: App,
  { guest, publish, stopping }: { guest: () => Promise<Api>; publish: string[]; stopping: AbortSignal },
): Promise<void> {
  addHealthRoutes(app, guest, stopping);

  let open = 0;
  app.on("ALL", ["/v1/*", A2A_PATHS.rpc, A2A_PATHS.card], ({ env }, next) => {
    if (open >= MAX_OPEN)
      throw refusal(503, `This server has its limit of ${MAX_OPEN} open requests. Try again later.`);
    open++;
    onClose(env.outgoing, () => open--);
    return next();
  });
  app.route("/v1", openaiRoutes(guest));

  for (const name of publish) await (await guest()).workflows.get(name);
  if (publish.length > 0) {
    // The A2A SDK is an optional package.
    const { addA2aRoutes } = await import("./a2a/routes.js").catch(missingPackageHandler("A2A"));
    addA2aRoutes(app, A2A_PATHS, guest, { publish, stopping });
  }
  app.on("ALL", Object.values(A2A_PATHS), () => {
    throw refusal(404, "This server publishes no workflow over A2A. Its operator can, with --publish NAME.");
  });
}
