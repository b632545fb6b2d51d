import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

/** An endpoint on loopback that takes `delayOf(prompt, count)` ms to answer with `reply`. */
export async function slowModel(delayOf, reply = "ok") {
  let count = 0;
  const answer = async (request, response) => {
    const { messages } = await json(request);
    const delay = delayOf(messages.at(-1).content, count++);
    if (delay > 0) await sleep(delay);
    const choices = [{ index: 0, finish_reason: "stop", message: { role: "assistant", content: reply } }];
    response.setHeader("content-type", "application/json");
    const [input, output] = [JSON.stringify(messages), reply].map(({ length }) => Math.ceil(length / 4));
    const usage = { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
    response.end(JSON.stringify({ choices, usage }));
  };
  const server = createServer(
    (request, response) => void answer(request, response).catch(() => response.destroy()),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { baseUrl: `http://127.0.0.1:${server.address().port}/v1`, close: () => server.close() };
}
