import { AgentCard } from "@a2a-js/sdk";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import type { Api } from "../../api/api.js";
import { asText } from "../../spec/values.js";
import { type App, disconnection, type HttpContext, readObject, sendEvents } from "../http.js";
import { A2aTasks } from "./tasks.js";

/** Serves the agent card, and A2A's JSON-RPC binding in the versions 1.0 and 0.3. */
export function addA2aRoutes(
  app: App,
  paths: { card: string; rpc: string },
  guest: () => Promise<Api>,
  { publish: published, stopping }: { publish: readonly string[]; stopping: AbortSignal },
): void {
  const tasksFor = async (c: HttpContext): Promise<A2aTasks> => {
    // The card advertises the address that the caller used. The guard has already checked the Host header.
    const url = `${c.req.header("x-forwarded-proto") === "https" ? "https" : "http"}://${c.req.header("host")}${paths.rpc}`;
    return new A2aTasks(await guest(), published, {
      url,
      signal: AbortSignal.any([disconnection(c), stopping]),
    });
  };

  app.all(paths.card, async (c) => c.json(AgentCard.toJSON(await (await tasksFor(c)).getAgentCard())));

  app.all(paths.rpc, async (c) => {
    const tasks = await tasksFor(c);
    const body = await readObject(c);
    // The methods of 0.3 have a slash in their names, and its clients send no version.
    const isOld = asText(body.method).includes("/");
    const requestedVersion = c.req.header("a2a-version") || (isOld ? "0.3" : "1.0");
    const transport = isOld ? new LegacyJsonRpcTransportHandler(tasks) : new JsonRpcTransportHandler(tasks);
    const failure = (thrown: unknown): object => {
      const error = isOld
        ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(thrown)
        : JsonRpcTransportHandler.mapToJSONRPCError(thrown);
      return { jsonrpc: "2.0", id: body.id ?? null, error };
    };
    try {
      validateVersion(requestedVersion, await tasks.getAgentCard(), "JSONRPC");
      const answer = await transport.handle(body, new ServerCallContext({ requestedVersion }));
      if (!(Symbol.asyncIterator in answer)) return c.json(answer);
      // A request that fails before its first event is answered with plain JSON.
      const { value: first } = await answer.next();
      const events = async function* (): AsyncGenerator {
        yield first;
        yield* answer;
      };
      return sendEvents(c, events(), failure);
    } catch (thrown) {
      return c.json(failure(thrown));
    }
  });
}
