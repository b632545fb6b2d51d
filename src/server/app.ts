import type { Engine } from "../api/open.js";
import { needs } from "../files/optional.js";
import { Refusal } from "./guard.js";
import { HEALTH_PATHS, health } from "./health.js";
import type { Handler } from "./listen.js";

/** What an HTTP server has beside MCP. Each front is loaded only where it is used. */

export const A2A_PATHS = { card: "/.well-known/agent-card.json", rpc: "/a2a" };
export const PUBLIC_PATHS = [...HEALTH_PATHS, A2A_PATHS.card];

const MAX_OPEN = 1000;

/** Answers the routes of the fronts, and leaves every other to `otherwise`. */
export async function withFronts(
  otherwise: Handler,
  { guest, publish, stopping }: { guest: () => Promise<Engine>; publish: string[]; stopping: AbortSignal },
): Promise<Handler> {
  for (const name of publish) await (await guest()).catalog.get(name);
  const a2a =
    publish.length > 0 && (await import("./a2a/routes.js").catch(needs("A2A"))).a2aFront(guest, publish);
  const frontAt = async (path: string): Promise<Handler | undefined> => {
    if (path.startsWith("/v1/")) return (await import("./openai/routes.js")).openaiFront(guest);
    if (!Object.values(A2A_PATHS).includes(path)) return undefined;
    if (a2a) return a2a;
    throw new Refusal(
      404,
      "This server publishes no workflow over A2A. Its operator can, with --publish NAME.",
    );
  };

  let open = 0;
  return async (request, response, url) => {
    if (HEALTH_PATHS.includes(url.pathname)) return health(guest, stopping)(request, response, url);
    const front = await frontAt(url.pathname);
    if (!front) return otherwise(request, response, url);
    if (open >= MAX_OPEN)
      throw new Refusal(503, `This server has its limit of ${MAX_OPEN} open requests. Try again later.`);
    open++;
    await front(request, response, url).finally(() => open--);
  };
}
