import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

export interface Seen {
  body: any;
  headers: Record<string, unknown>;
  /** The last user message. */
  prompt: string;
  /** The client went away before the answer. */
  dropped: boolean;
}

export interface Answer {
  content?: string;
  toolCalls?: { name: string; args: unknown }[];
  finish?: string;
  /** Input and output tokens, or null for a reply without usage. */
  usage?: [number, number] | null;
  status?: number;
  raw?: unknown;
}

export type Respond = (request: Seen) => string | Answer | Promise<string | Answer>;

/** An OpenAI-compatible server on a loopback port of its own, which counts what it bills. */
export async function listen(respond: Respond) {
  const requests: Seen[] = [];
  const billed = { input: 0, output: 0 };

  const server = createServer((incoming, response) => {
    const answer = async () => {
      const body = JSON.parse(await text(incoming));
      const prompt = body.messages.findLast(({ role }) => role === "user").content;
      const seen = { body, headers: incoming.headers, prompt, dropped: false };
      requests.push(seen);
      response.on("close", () => (seen.dropped = !response.writableFinished));
      const given = await respond(seen);
      const {
        content = "",
        toolCalls,
        finish = "stop",
        status = 200,
        raw,
        ...rest
      } = typeof given === "string" ? ({ content: given } as Answer) : given;
      response.writeHead(status, { "content-type": "application/json" });
      if (status !== 200 || raw) return response.end(JSON.stringify(raw ?? { error: { message: content } }));

      const counted = [Math.ceil(JSON.stringify(body.messages).length / 4), Math.ceil(content.length / 4)];
      const [input, output] = rest.usage ?? counted;
      billed.input += input;
      billed.output += output;
      const tool_calls = toolCalls?.map(({ name, args }) => ({
        id: `id${Math.random()}`,
        type: "function",
        function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
      }));
      const usage =
        rest.usage === null
          ? undefined
          : { prompt_tokens: input, completion_tokens: output, total_tokens: input + output };
      const choices = [
        { index: 0, finish_reason: finish, message: { role: "assistant", content, tool_calls } },
      ];
      return response.end(
        JSON.stringify({ id: "reply", object: "chat.completion", model: body.model, choices, usage }),
      );
    };
    answer().catch(() => response.destroy());
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  const baseUrl = `http://127.0.0.1:${(server.address() as { port: number }).port}/v1`;
  const close = async () => {
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  };
  return { baseUrl, requests, billed, close };
}

export async function endpoint(respond: Respond) {
  const server = await listen(respond);
  onTestFinished(server.close);
  return server;
}

export const never = () => new Promise<never>(() => {});
