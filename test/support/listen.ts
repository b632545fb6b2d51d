import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

export interface Seen {
  body: any;
  url: string;
  headers: Record<string, unknown>;
  /** The last user message. */
  prompt: string;
  /** The client went away before the answer. */
  dropped: boolean;
}

export interface Answer {
  content?: string;
  toolCalls?: { name: string; args: unknown; more?: object }[];
  finish?: string;
  /** Input and output tokens, or null for a reply without usage. */
  usage?: [number, number] | null;
  status?: number;
  raw?: unknown;
  headers?: Record<string, string>;
  /** Further fields of the message, and of the usage. */
  message?: object;
  details?: object;
  /** The events of a stream, in place of those that the answer would give. */
  events?: unknown[];
  /** The connection ends halfway through. */
  breakOff?: boolean;
}

export type Respond = (request: Seen) => string | Answer | Promise<string | Answer>;

const pieces = (text: string): string[] => text.match(/.{1,4}/gs) ?? [];

/** A message as servers stream it: every text in small pieces, then its end, then the usage. */
function chunksOf({ tool_calls = [], ...fields }: any, finish_reason, usage) {
  const deltas = [
    ...Object.entries(fields).flatMap(([key, value]) =>
      (typeof value === "string" && key !== "role" ? pieces(value) : [value]).map((part) => ({
        [key]: part,
      })),
    ),
    ...tool_calls.flatMap(({ function: { name, arguments: args }, ...call }, index) => [
      { tool_calls: [{ ...call, index, function: { name } }] },
      ...pieces(args).map((part) => ({ tool_calls: [{ index, function: { arguments: part } }] })),
    ]),
  ];
  return [
    ...deltas.map((delta) => ({ choices: [{ delta }] })),
    { choices: [{ delta: {}, finish_reason }] },
    { choices: [], usage },
  ];
}

/** Where servers describe their models. */
const DESCRIBES = /\/(models|props|api\/(show|generate|ps))(\?|$)/;

/**
 * An OpenAI-compatible server on a loopback port of its own, which counts what it bills. `about` has its answer, or a function that gives it,
 * for each path that describes its models. Those requests are kept apart, as `questions`.
 */
export async function listen(respond: Respond, about: Record<string, unknown> = {}) {
  const requests: Seen[] = [];
  const questions: Pick<Seen, "url" | "headers">[] = [];
  const billed = { input: 0, output: 0 };

  const server = createServer((incoming, response) => {
    const { url = "", headers } = incoming;
    if (DESCRIBES.test(url)) {
      questions.push({ url, headers });
      const description = about[new URL(url, baseUrl).pathname];
      const send = (json) =>
        response
          .writeHead(json ? 200 : 404, { "content-type": "application/json" })
          .end(JSON.stringify(json ?? {}));
      const described = typeof description === "function" ? description() : Promise.resolve(description);
      return void described.then(send, () => response.destroy());
    }
    const answer = async () => {
      const body =
        incoming.method === "GET" ? { messages: [{ role: "user" }] } : JSON.parse(await text(incoming));
      const prompt = body.messages?.findLast(({ role }) => role === "user").content ?? "";
      const seen = { body, url, headers, prompt, dropped: false };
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
      const isStream = body.stream && status === 200 && !raw;
      const type = isStream ? "text/event-stream" : "application/json";
      response.writeHead(status, { "content-type": type, ...rest.headers });
      if (status !== 200 || raw) return response.end(JSON.stringify(raw ?? { error: { message: content } }));

      const counted = [
        Math.ceil(JSON.stringify(body.messages ?? body.input).length / 4),
        Math.ceil(content.length / 4),
      ];
      const [input, output] = rest.usage ?? counted;
      billed.input += input;
      billed.output += output;
      const tool_calls = toolCalls?.map(({ name, args, more }) => ({
        id: `id${Math.random()}`,
        type: "function",
        function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
        ...more,
      }));
      const usage =
        rest.usage === null
          ? undefined
          : {
              prompt_tokens: input,
              completion_tokens: output,
              total_tokens: input + output,
              ...rest.details,
            };
      const message = { role: "assistant", content, tool_calls, ...rest.message };
      const events = rest.events ?? chunksOf(message, finish, body.stream_options && usage);
      const whole = isStream
        ? events.map(
            (event: any) =>
              `${event.type ? `event: ${event.type}\n` : ""}data: ${event === "[DONE]" ? event : JSON.stringify(event)}\n\n`,
          )
        : pieces(
            JSON.stringify({
              id: "reply",
              model: body.model,
              choices: [{ index: 0, finish_reason: finish, message }],
              usage,
            }),
          );
      return response.end((rest.breakOff ? whole.slice(0, whole.length / 2) : whole).join(""));
    };
    answer().catch(() => response.destroy());
  });

  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as { port: number };
  const baseUrl = `http://127.0.0.1:${port}/v1`;
  const close = async () => {
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  };
  const reopen = () => once(server.listen(port, "127.0.0.1"), "listening");
  return { baseUrl, requests, questions, billed, close, reopen };
}
