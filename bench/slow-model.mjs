import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** An endpoint on loopback that takes `delayOf(prompt, count)` ms to answer. */
export async function slowModel(delayOf) {
  let count = 0;
  const answer = async (request, response) => {
    const { messages } = await json(request);
    await sleep(delayOf(messages.at(-1).content, count++));
    const choices = [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: "ok" } }];
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify({ choices, usage: { prompt_tokens: 9, completion_tokens: 1, total_tokens: 10 } }),
    );
  };
  const server = createServer(
    (request, response) => void answer(request, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, close: () => server.close() };
}
