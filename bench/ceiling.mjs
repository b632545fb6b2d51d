// Sets a plan's ceiling beside what an endpoint that tries its hardest makes the run spend. The endpoint takes every
// loop, searches on every turn that allows it, fills every reply, and spoils the first try of each structured one.

import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { createRuntime } from "awf";

const BYTES_PER_TOKEN = 4;
const GOAL = "How should the billing service retry a failed charge?";
const WORDS = "the billing service should retry a failed charge after some time and then tell support".split(
  " ",
);

let written = 0;
/** Text that never repeats, since awf stops a reply that does. */
function prose(bytes) {
  let text = "";
  while (text.length < bytes)
    text += `${WORDS[written % WORDS.length]} ${++written % 9 === 0 ? `${written}. ` : ""}`;
  return text.slice(0, bytes).trim();
}

/** A value of this type whose texts share `bytes`. The first choice of each enum is the one that goes on. */
function filled(type, bytes) {
  if (type.enum) return type.enum[0];
  if (type.anyOf) return filled(type.anyOf[0], bytes);
  if (type.type === "array") return [filled(type.items, bytes)];
  if (type.type === "string") return prose(Math.min(bytes, type.maxLength ?? bytes));
  if (!type.properties) return type.type === "boolean" ? false : 1;
  const fields = Object.entries(type.properties);
  const texts = fields.filter(([name, own]) => !own.enum && name !== "quote").length;
  return Object.fromEntries(
    fields.map(([name, own]) => [name, name === "quote" ? "" : filled(own, Math.floor(bytes / texts))]),
  );
}

function replyTo(body, { fillsToolTurns }) {
  const bytes = BYTES_PER_TOKEN * (body.max_completion_tokens ?? body.max_tokens);
  const canSearch =
    body.tool_choice !== "none" && body.tools?.some((tool) => tool.function.name === "knowledge_search");
  if (canSearch) {
    const call = { name: "knowledge_search", arguments: JSON.stringify({ query: prose(60) }) };
    return {
      content: fillsToolTurns ? prose(bytes - 200) : "",
      tool_calls: [{ id: "1", type: "function", function: call }],
    };
  }
  const schema = body.response_format?.json_schema.schema;
  const isRepair = body.messages.at(-1).content.startsWith("That reply");
  return { content: schema && isRepair ? JSON.stringify(filled(schema, bytes - 500)) : prose(bytes) };
}

/** Returns the plan and the usage of one run. */
export async function ceilingOf(workflow, options = { fillsToolTurns: true }) {
  const server = createServer((request, response) => {
    if (request.method !== "POST") return void response.writeHead(404).end("{}");
    void json(request).then((body) => {
      const message = { role: "assistant", ...replyTo(body, options) };
      const tokensOf = (...parts) => Math.ceil(JSON.stringify(parts).length / BYTES_PER_TOKEN);
      const limit = body.max_completion_tokens ?? body.max_tokens;
      const usage = {
        prompt_tokens: tokensOf(body.messages, body.tools),
        completion_tokens: Math.min(limit, tokensOf(message)),
      };
      response.writeHead(200, { "content-type": "application/json" });
      response.end(JSON.stringify({ choices: [{ message, finish_reason: "stop" }], usage }));
    });
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  const home = mkdtempSync(join(tmpdir(), "awf-ceiling-"));
  const docs = join(home, "docs");
  mkdirSync(docs);
  for (let file = 0; file < 20; file++)
    writeFileSync(join(docs, `${file}.md`), Array.from({ length: 10 }, () => prose(700)).join("\n\n"));
  const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
  const awf = createRuntime({
    home,
    cwd: home,
    docs,
    baseUrl,
    apiKey: "key",
    model: "gpt-4o",
    stream: false,
  });
  try {
    const input =
      workflow === "map-reduce"
        ? { goal: GOAL, items: Array.from({ length: 100 }, () => prose(500)) }
        : { goal: GOAL };
    const plan = await awf.plan(workflow, input);
    const { usage, status, reason } = await awf.run(workflow, input);
    return { plan, usage, status, reason };
  } finally {
    await awf.close();
    server.close();
    rmSync(home, { recursive: true });
  }
}
