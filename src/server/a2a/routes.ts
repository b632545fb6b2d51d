/** Serves A2A's JSON-RPC binding, in the versions 1.0 and 0.3. */

import type { IncomingMessage } from "node:http";
import { AgentCard } from "@a2a-js/sdk";
import { LegacyJsonRpcTransportHandler } from "@a2a-js/sdk/compat/v0_3/server";
import { JsonRpcTransportHandler, ServerCallContext, validateVersion } from "@a2a-js/sdk/server";
import type { Engine } from "../../api/open.js";
import { asText } from "../../spec/values.js";
import { A2A_PATHS } from "../app.js";
import { departure, readObject, sendEvent, sendJson } from "../exchange.js";
import type { Handler } from "../listen.js";
import { A2aTasks } from "./tasks.js";

export function a2aFront(guest: () => Promise<Engine>, published: readonly string[]): Handler {
  return async (request, response, { pathname }) => {
    const tasks = new A2aTasks(await guest(), published, {
      url: `${originOf(request)}${A2A_PATHS.rpc}`,
      left: departure(response),
    });
    if (pathname === A2A_PATHS.card)
      return sendJson(response, 200, AgentCard.toJSON(await tasks.getAgentCard()));

    const body = await readObject(request);
    // The methods of 0.3 have a slash in their names, and its clients send no version.
    const isOld = asText(body.method).includes("/");
    const requestedVersion = asText(request.headers["a2a-version"]) || (isOld ? "0.3" : "1.0");
    const transport = isOld ? new LegacyJsonRpcTransportHandler(tasks) : new JsonRpcTransportHandler(tasks);
    try {
      validateVersion(requestedVersion, await tasks.getAgentCard(), "JSONRPC");
      const answer = await transport.handle(body, new ServerCallContext({ requestedVersion }));
      if (!(Symbol.asyncIterator in answer)) return sendJson(response, 200, answer);
      for await (const event of answer) sendEvent(response, event);
    } catch (thrown) {
      const error = isOld
        ? LegacyJsonRpcTransportHandler.mapToLegacyJSONRPCError(thrown)
        : JsonRpcTransportHandler.mapToJSONRPCError(thrown);
      const failure = { jsonrpc: "2.0", id: body.id ?? null, error };
      if (!response.headersSent) return sendJson(response, 200, failure);
      sendEvent(response, failure);
    }
    response.end();
  };
}

/** As the caller reached it. The guard has checked the host. */
function originOf({ headers }: IncomingMessage): string {
  return `${headers["x-forwarded-proto"] === "https" ? "https" : "http"}://${headers.host}`;
}
