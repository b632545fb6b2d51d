// A loopback provider with direct requests and batches, in OpenAI's form and in Anthropic's. It follows the types of
// their SDKs and the limits and errors in their docs, and shares no code with awf.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

export const FORMS = ["openai", "anthropic"] as const;
export type Form = (typeof FORMS)[number];

/** A request in either form. `results` are those of the tools that the model has called so far. */
export interface Asked {
  system: string;
  prompt: string;
  results: string[];
  mayCall: boolean;
  body: any;
}
export type Reply = string | { call: string; args: object } | { status: number; message: string };

/** A reply that OpenAI's form reports as cut off. */
export const CUT_OFF = "It was a dark and";

export interface ServerOptions {
  respond: (asked: Asked) => Reply;
  /** If false, a batch stays open until `end` is called. */
  endsAtOnce?: boolean;
  /** The most requests that may be queued. */
  queueLimit?: number;
  /** Called before and after a route's work, such as `create`. A status that it returns is sent in place of the answer. */
  on?: (route: string, when: "before" | "after") => unknown;
}

interface Batch {
  id: string;
  form: Form;
  createdAt: number;
  requests: { id: string; body: any }[];
  status: string;
  results: object[];
  succeeded: number;
  fields: object;
}

const ERROR_TYPES = {
  400: "invalid_request_error",
  402: "billing_error",
  404: "not_found_error",
  429: "rate_limit_error",
};
const errorBody = (status: number, message: string) => ({
  type: "error",
  error: { type: ERROR_TYPES[status] ?? "api_error", message },
});
const refuse = (status: number, message: string) => Object.assign(new Error(message), { status });
const textOf = (content) =>
  Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? "");
const jsonl = (lines: object[]) => lines.map((line) => `${JSON.stringify(line)}\n`).join("");
const isOpen = ({ status }: Batch) => ["validating", "in_progress", "cancelling"].includes(status);

function askedIn(body): Asked {
  const { messages, system, tools, tool_choice: choice } = body;
  const blocks = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  const results = [
    ...messages.filter(({ role }) => role === "tool"),
    ...blocks.filter(({ type }) => type === "tool_result"),
  ];
  return {
    system: textOf(system ?? messages.find(({ role }) => role === "system")?.content),
    prompt: messages.flatMap(({ role, content }) => (role === "user" && textOf(content)) || []).at(-1),
    results: results.map(({ content }) => textOf(content)),
    mayCall: tools !== undefined && (choice?.type ?? choice) !== "none",
    body,
  };
}

function replyBody(form: Form, body, reply: string | { call: string; args: object }) {
  const [input, output] = [body.messages, reply].map((part) => Math.ceil(JSON.stringify(part).length / 4));
  const isText = typeof reply === "string";
  if (form === "anthropic") {
    const block = isText
      ? { type: "text", text: reply }
      : { type: "tool_use", id: "toolu_1", name: reply.call, input: reply.args };
    const usage = { input_tokens: input, output_tokens: output };
    return {
      type: "message",
      role: "assistant",
      content: [block],
      stop_reason: isText ? "end_turn" : "tool_use",
      usage,
    };
  }
  const call = !isText && {
    id: "call_1",
    type: "function",
    function: { name: reply.call, arguments: JSON.stringify(reply.args) },
  };
  const message = {
    role: "assistant",
    content: isText ? reply : null,
    tool_calls: call ? [call] : undefined,
  };
  return {
    object: "chat.completion",
    service_tier: body.service_tier ?? "default",
    choices: [
      { index: 0, message, finish_reason: reply === CUT_OFF ? "length" : isText ? "stop" : "tool_calls" },
    ],
    usage: { prompt_tokens: input, completion_tokens: output, total_tokens: input + output },
  };
}

export async function batchServer(options: ServerOptions) {
  const files = new Map<
    string,
    { id: string; filename: string; purpose: string; created_at: number; text: string }
  >();
  const batches: Batch[] = [];
  const deleted = new Set<string>();
  /** The bodies of the requests that were answered, and so billed. */
  const billed = { direct: [] as string[], batch: [] as string[] };
  const routes: string[] = [];
  let count = 0;

  const addFile = (filename: string, purpose: string, text: string) => {
    const file = {
      id: `file-${++count}`,
      filename,
      purpose,
      created_at: Math.floor(Date.now() / 1000),
      text,
    };
    return files.set(file.id, file).get(file.id)!;
  };
  const fileObject = ({ text, ...file }) => ({
    ...file,
    object: "file",
    bytes: text.length,
    status: "processed",
  });

  const answer = (form: Form, body, way: keyof typeof billed): { status: number; body: any } => {
    const reply = options.respond(askedIn(body));
    if (typeof reply !== "string" && "status" in reply)
      return { status: reply.status, body: errorBody(reply.status, reply.message) };
    billed[way].push(JSON.stringify([body.system, body.messages]));
    return { status: 200, body: replyBody(form, body, reply) };
  };

  /** Ends a batch after it has answered a share of its requests. Its results come in another order. */
  const endBatch = (batch: Batch, status = "completed", share = 1) => {
    const outcomes = batch.requests.map(({ id, body }, index) => ({
      custom_id: id,
      ...(index < batch.requests.length * share
        ? answer(batch.form, body, "batch")
        : { status: 0, body: null }),
    }));
    const shuffled = [0, 1, 2].flatMap((rest) =>
      outcomes.filter((_, index) => index % 3 === rest).toReversed(),
    );
    Object.assign(batch, { status, succeeded: outcomes.filter((outcome) => outcome.status === 200).length });
    if (batch.form === "anthropic") {
      const skipped = { type: status === "expired" ? "expired" : "canceled" };
      batch.results = shuffled.map(({ custom_id, status: code, body }) => ({
        custom_id,
        result:
          code === 200
            ? { type: "succeeded", message: body }
            : code
              ? { type: "errored", error: body }
              : skipped,
      }));
      return;
    }
    const error = { code: `batch_${status}`, message: "This request could not be executed in time." };
    const fileOf = (lines: typeof shuffled) => {
      const line = ({ custom_id, status: status_code, body }) =>
        status_code
          ? { custom_id, response: { status_code, body }, error: null }
          : { custom_id, response: null, error };
      return lines.length > 0
        ? addFile(`${batch.id}.jsonl`, "batch_output", jsonl(lines.map(line))).id
        : null;
    };
    Object.assign(batch.fields, {
      output_file_id: fileOf(shuffled.filter((outcome) => outcome.status === 200)),
      error_file_id: fileOf(shuffled.filter((outcome) => outcome.status !== 200)),
    });
  };

  const hasRoomFor = ({ length }: unknown[], but?: Batch) =>
    batches
      .filter((batch) => isOpen(batch) && batch !== but)
      .reduce((sum, { requests }) => sum + requests.length, length) <= (options.queueLimit ?? Infinity);

  const addBatch = (form: Form, requests: Batch["requests"], fields = {}) => {
    if (requests.length > (form === "openai" ? 50_000 : 100_000))
      throw refuse(400, "Too many requests in one batch.");
    if (new Set(requests.map(({ id }) => id)).size < requests.length)
      throw refuse(400, "Duplicate custom_id.");
    if (requests.some(({ id, body }) => !/^[\w-]{1,64}$/.test(id) || body.stream))
      throw refuse(400, "Invalid request.");
    if (form === "anthropic" && !hasRoomFor(requests))
      throw refuse(429, "This request would exceed your limit of batch requests in the processing queue.");
    const status = form === "openai" ? "validating" : "in_progress";
    const batch = {
      id: `batch_${++count}`,
      form,
      createdAt: Date.now(),
      requests,
      status,
      results: [],
      succeeded: 0,
      fields,
    };
    batches.push(batch);
    return batch;
  };

  /** A batch moves on by one status each time that it has been looked at. OpenAI reports a full queue only then. */
  const moveOn = (batch: Batch) => {
    const errors = {
      data: [{ code: "token_limit_exceeded", message: "Enqueued token limit reached for the model." }],
    };
    if (batch.status === "validating" && !hasRoomFor(batch.requests, batch))
      Object.assign(batch, { status: "failed", fields: { ...batch.fields, errors } });
    else if (batch.status === "validating") batch.status = "in_progress";
    else if (batch.status === "cancelling") endBatch(batch, "cancelled", 0.5);
    else if (batch.status === "in_progress" && options.endsAtOnce !== false) endBatch(batch);
  };

  const batchObject = (batch: Batch) => {
    const { id, form, createdAt, requests, status, results, succeeded, fields } = batch;
    if (form === "openai") {
      const failed = isOpen(batch) || status === "failed" ? 0 : requests.length - succeeded;
      const request_counts = { total: requests.length, completed: succeeded, failed };
      return {
        id,
        object: "batch",
        status,
        created_at: Math.floor(createdAt / 1000),
        request_counts,
        ...fields,
      };
    }
    const types = ["succeeded", "errored", "canceled", "expired"];
    const counts = types.map((type) => [
      type,
      results.filter(({ result }: any) => result.type === type).length,
    ]);
    return {
      id,
      type: "message_batch",
      processing_status: status === "cancelling" ? "canceling" : isOpen(batch) ? status : "ended",
      request_counts: { processing: isOpen(batch) ? requests.length : 0, ...Object.fromEntries(counts) },
      created_at: new Date(createdAt).toISOString(),
      results_url: isOpen(batch) ? null : `${origin}/v1/messages/batches/${id}/results`,
    };
  };

  const batchAt = (id: string) => {
    const batch = batches.find((one) => one.id === id && !deleted.has(id));
    if (!batch) throw refuse(404, `No batch found with id '${id}'.`);
    return batch;
  };
  const fileAt = (id: string) => {
    if (!files.has(id)) throw refuse(404, `No such File object: ${id}`);
    return files.get(id)!;
  };

  type Call = { form: Form; id: string; query: URLSearchParams; request: Response };
  const ROUTES: [string, string, (call: Call) => any][] = [
    [
      "direct",
      "POST /(?:chat/completions|messages)",
      async ({ form, request }) => {
        const { status, body } = answer(form, await request.json(), "direct");
        if (status !== 200) throw refuse(status, body.error.message);
        return body;
      },
    ],
    [
      "upload",
      "POST /files",
      async ({ request }) => {
        const form = await request.formData();
        const file = form.get("file") as File;
        if (form.get("purpose") !== "batch" || !file.name.endsWith(".jsonl"))
          throw refuse(400, "Invalid file.");
        return fileObject(addFile(file.name, "batch", await file.text()));
      },
    ],
    [
      "files",
      "GET /files",
      () => ({ object: "list", data: [...files.values()].map(fileObject), has_more: false }),
    ],
    ["results", "GET /files/(.+)/content", ({ id }) => fileAt(id).text],
    [
      "delete",
      "DELETE /files/(.+)",
      ({ id }) => ({ id, object: "file", deleted: files.delete(fileAt(id).id) }),
    ],
    [
      "create",
      "POST /batches",
      async ({ request }) => {
        const fields = await request.json();
        const lines = fileAt(fields.input_file_id)
          .text.trim()
          .split("\n")
          .map((line) => JSON.parse(line));
        if (
          fields.completion_window !== "24h" ||
          lines.some(({ method, url }) => method !== "POST" || !url.endsWith(fields.endpoint))
        )
          throw refuse(400, "Invalid batch.");
        return batchObject(
          addBatch(
            "openai",
            lines.map(({ custom_id: id, body }) => ({ id, body })),
            fields,
          ),
        );
      },
    ],
    [
      "create",
      "POST /messages/batches",
      async ({ request }) => {
        const { requests } = await request.json();
        return batchObject(
          addBatch(
            "anthropic",
            requests.map(({ custom_id: id, params: body }) => ({ id, body })),
          ),
        );
      },
    ],
    [
      "list",
      "GET (?:/messages)?/batches",
      ({ form, query }) => {
        const all = batches.filter((batch) => batch.form === form && !deleted.has(batch.id)).toReversed();
        const start = all.findIndex(({ id }) => id === (query.get("after") ?? query.get("after_id"))) + 1;
        // The pages are short, so that a client must turn them.
        const page = all.slice(start, start + Math.min(2, Number(query.get("limit") ?? 20)));
        const data = page.map(batchObject);
        page.forEach(moveOn);
        return {
          object: "list",
          data,
          has_more: start + page.length < all.length,
          last_id: page.at(-1)?.id ?? null,
        };
      },
    ],
    ["results", "GET /messages/batches/(.+)/results", ({ id }) => jsonl(batchAt(id).results)],
    [
      "cancel",
      "POST (?:/messages)?/batches/(.+)/cancel",
      ({ id }) => {
        if (!isOpen(batchAt(id))) throw refuse(400, "The batch has ended.");
        return batchObject(Object.assign(batchAt(id), { status: "cancelling" }));
      },
    ],
    [
      "status",
      "GET (?:/messages)?/batches/(.+)",
      ({ id }) => {
        const described = batchObject(batchAt(id));
        moveOn(batchAt(id));
        return described;
      },
    ],
    [
      "delete",
      "DELETE /messages/batches/(.+)",
      ({ id }) => {
        if (isOpen(batchAt(id))) throw refuse(400, "The batch has not ended.");
        deleted.add(id);
        return { id, type: "message_batch_deleted" };
      },
    ],
  ];

  const server = createServer((incoming, response) => {
    const { pathname, searchParams: query } = new URL(incoming.url ?? "", origin);
    const line = `${incoming.method} ${pathname.replace(/^\/(v1|openai)/, "")}`;
    const send = (status: number, body: unknown) =>
      response
        .writeHead(status, {
          "content-type": typeof body === "string" ? "application/octet-stream" : "application/json",
        })
        .end(typeof body === "string" ? body : JSON.stringify(body));
    const serve = async () => {
      const [name, pattern, work] = ROUTES.find((route) => new RegExp(`^${route[1]}$`).test(line)) ?? [];
      if (!name) throw refuse(404, "Unknown request URL.");
      routes.push(name);
      const request = new Response(await buffer(incoming), { headers: incoming.headers as any });
      const hook = async (when: "before" | "after") => {
        const status = await options.on?.(name, when);
        if (typeof status === "number") throw refuse(status, "The server had an error.");
        return status;
      };
      await hook("before");
      const form = pathname.includes("/messages") ? "anthropic" : "openai";
      const body = await work!({ form, query, request, id: new RegExp(`^${pattern}$`).exec(line)![1] });
      const after = await hook("after");
      if (typeof after !== "function") return send(200, body);
      // A function that the hook returns is called halfway through a download, which then breaks off.
      await new Promise((written) => response.write(body.slice(0, body.length * 0.8), written));
      await after();
      return response.destroy();
    };
    serve().catch(({ status = 500, message }) => send(status, errorBody(status, message)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as { port: number }).port}`;

  return {
    origin,
    options,
    batches,
    billed,
    routes,
    /** The settings of a runtime that uses this server. Both models have a batch price. */
    settings: (form: Form) => ({
      provider: form,
      baseUrl: `${origin}/v1`,
      apiKey: "sk-test-0123456789",
      model: form === "openai" ? "gpt-4o-mini" : "claude-haiku-4-5",
      retryDelay: 0.01,
    }),
    open: () => batches.filter(isOpen),
    end: (status?: string, share?: number) =>
      batches.filter(isOpen).forEach((batch) => endBatch(batch, status, share)),
    /** Adds a batch of someone else's. */
    addForeign: (form: Form, size: number) =>
      addBatch(
        form,
        Array.from({ length: size }, (_, at) => ({
          id: `other-${at}`,
          body: { messages: [{ role: "user", content: `Other ${at}` }] },
        })),
      ),
    forget: (id: string) => deleted.add(id),
    /** What the provider still holds: OpenAI's files, and Anthropic's batches. */
    held: () => [
      ...files.keys(),
      ...batches.filter(({ form, id }) => form === "anthropic" && !deleted.has(id)).map(({ id }) => id),
    ],
    /** The sizes of the batches that were accepted. */
    sizes: () => batches.filter(({ status }) => status !== "failed").map(({ requests }) => requests.length),
    /** How many requests were billed more than once. */
    repeats: () =>
      billed.batch.length + billed.direct.length - new Set([...billed.batch, ...billed.direct]).size,
    close: async () => {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}
