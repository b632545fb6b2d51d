// A support chat behind a web server. Answers stream, each customer has an account, and a refund waits for staff.
//
//   node examples/apps/support-chat.mjs serve [PORT]   then open the address, and sign in as ada, bob or staff
//   node examples/apps/support-chat.mjs check          before a deploy: could this code resume the runs that wait?
//
// Stop the server while a refund waits, start it again, and approve the refund as staff. It is paid once.
// With no command, it plays one conversation and exits. With no AWF_BASE_URL, a script plays the model.
import { timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { agent, createRuntime, defineTool } from "awf";
import { scriptedModel } from "awf/testing";
import { z } from "zod";

// These two stand for your own sign-in and your own database.
const USERS = [
  { name: "ada", password: "ada-demo" },
  { name: "bob", password: "bob-demo" },
  { name: "staff", password: "staff-demo", isStaff: true },
];
const ORDERS = [
  { order: "A-17", customer: "ada", item: "teapot", cents: 4200 },
  { order: "B-23", customer: "bob", item: "kettle", cents: 3100 },
];
const CALLS_PER_DAY = Number(process.env.CALLS_PER_DAY ?? 100);

const refund = defineTool({
  name: "refund",
  description: "Pays one of the customer's orders back in full.",
  input: z.object({ order: z.string() }),
  approval: "required",
  run({ order }, { data, idempotencyKey }) {
    // The customer comes from the sign-in and the amount from the order. The model chooses neither.
    const found = ORDERS.find((one) => one.order === order && one.customer === data.customer);
    if (!found) throw new Error(`This customer has no order ${order}.`);
    // Your payment provider's call goes here.
    console.log(`REFUND ${found.cents} cents for ${order} to ${data.customer}, key ${idempotencyKey}`);
    return "Refunded.";
  },
});

const support = agent({
  name: "support-chat",
  system: "You help the customers of a kitchen shop. Refund an order if it came broken.",
  tools: [refund],
});

function play({ prompt, messages }) {
  const last = messages.at(-1);
  if (last.role === "tool")
    return last.content === "Refunded." ? "Your money is on its way." : "I cannot refund that.";
  if (prompt.includes('"status":"pending"')) return "Your refund is still with our staff.";
  const [order] = /\b[A-Z]-\d+\b/.exec(prompt.split("\n").at(-1)) ?? [];
  return order ? { toolCalls: [{ name: "refund", args: { order } }] } : "Which order is it about?";
}

const awf = createRuntime({ model: process.env.AWF_BASE_URL ? undefined : scriptedModel(play) });
// Code cannot be stored, so every process that may continue a run compiles the workflow.
awf.compile(support);

/** A result's own `reason` is for you, so the customer gets these words for it. */
function noticeFor({ status, code }) {
  if (status === "done") return "";
  if (status === "waiting")
    return "A member of our staff has to approve this. You can keep writing meanwhile.";
  if (code === "account") return "You have reached today's limit. Please come back tomorrow.";
  return code === "busy"
    ? "I am still working on your last message."
    : "Something went wrong. Please try again.";
}

/** Answers with lines of JSON: the run's text events as they come, and then its status. */
async function chat({ name }, body, response) {
  const { text } = z.object({ text: z.string().trim().min(1).max(2000) }).parse(body);
  await awf.setAccount(name, { maxCalls: CALLS_PER_DAY, per: "day" });
  response.setHeader("content-type", "application/x-ndjson");
  const send = (event) => response.write(`${JSON.stringify(event)}\n`);
  const options = {
    thread: `support/${name}`,
    namespace: name,
    account: name,
    data: { customer: name },
    whenWaiting: "continue",
    streamText: true,
    onEvent: (event) => event.type === "text" && send(event),
  };
  const result = await awf.run(support, { goal: text }, options).catch((error) => {
    if (error.code !== "busy") console.error(error);
    return { status: "refused", code: error.code };
  });
  send({ type: "end", status: result.status, notice: noticeFor(result) });
}

async function history({ name }) {
  try {
    const turns = await awf.history(`support/${name}`, { namespace: name, limit: 1000 });
    return turns.map(({ asked, answered }) => ({ asked, answered }));
  } catch (error) {
    if (error.code === "not_found") return [];
    throw error;
  }
}

async function approvals() {
  const pending = await awf.approvals({ status: "pending" });
  const describe = async ({ id, run, tool, args }) => ({
    id,
    customer: (await awf.show(run)).account,
    tool,
    args,
  });
  return Promise.all(pending.map(describe));
}

async function decide({ name: by }, body) {
  const { id, approved } = z.object({ id: z.string(), approved: z.boolean() }).parse(body);
  const { status } = await (approved
    ? awf.approve(id, { by })
    : awf.deny(id, "Our staff declined it.", { by }));
  return { status };
}

const CUSTOMER_ROUTES = { "GET /history": history, "POST /messages": chat };
const STAFF_ROUTES = { "GET /approvals": approvals, "POST /approvals": decide };

const credentialsOf = ({ name, password }) => `Basic ${btoa(`${name}:${password}`)}`;

function userOf({ headers }) {
  const given = Buffer.from(headers.authorization ?? "");
  return USERS.find((user) => {
    const wanted = Buffer.from(credentialsOf(user));
    return wanted.length === given.length && timingSafeEqual(wanted, given);
  });
}

async function handle(request, response) {
  const { method, url, headers } = request;
  const user = userOf(request);
  if (!user) return response.writeHead(401, { "www-authenticate": 'Basic realm="support"' }).end();
  if (url === "/")
    return response.writeHead(200, { "content-type": "text/html; charset=utf-8" }).end(pageFor(user));
  const route = (user.isStaff ? STAFF_ROUTES : CUSTOMER_ROUTES)[`${method} ${url}`];
  if (!route) return response.writeHead(404).end();
  // A form on another site cannot send this content type.
  const isSmallJson =
    headers["content-type"] === "application/json" && Number(headers["content-length"]) < 20_000;
  if (method === "POST" && !isSmallJson) return response.writeHead(400).end();
  try {
    response.setHeader("content-type", "application/json");
    response.end(
      JSON.stringify(await route(user, method === "POST" ? await json(request) : undefined, response)),
    );
  } catch (error) {
    const isBadRequest = error instanceof z.ZodError || error instanceof SyntaxError;
    const status = isBadRequest ? 400 : ({ not_found: 404, refused: 409 }[error.code] ?? 500);
    if (status === 500) console.error(error);
    response.writeHead(status).end();
  }
}

// What customers and models write goes into the page through textContent alone, so it stays text.
const pageFor = ({ isStaff }) => `<!doctype html>
<title>Support</title>
<style>body { font: 16px system-ui; max-width: 40em; margin: 2em auto } p { white-space: pre-wrap } .user { font-weight: bold }</style>
<main></main>
${isStaff ? "" : '<form><input aria-label="Message" size="50" maxlength="2000" required> <button>Send</button></form>'}
<script type="module">
const main = document.querySelector("main");
const add = (tag, textContent, className = "") => main.appendChild(Object.assign(document.createElement(tag), { textContent, className }));
const get = async (path) => (await fetch(location.origin + path)).json();
const post = (path, body) => fetch(location.origin + path, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
${isStaff ? STAFF_SCRIPT : CUSTOMER_SCRIPT}
</script>`;

const CUSTOMER_SCRIPT = `
document.querySelector("form").onsubmit = async (submit) => {
  submit.preventDefault();
  const text = document.querySelector("input").value;
  submit.target.reset();
  add("p", text, "user");
  const answer = add("p", "", "answer");
  const reader = (await post("/messages", { text })).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\\n");
    rest = lines.pop();
    for (const event of lines.map((line) => JSON.parse(line))) {
      if (event.type === "text") answer.textContent = event.replaces ? event.text : answer.textContent + event.text;
      else if (event.notice) add("p", event.notice, "notice");
    }
  }
};
for (const { asked, answered } of await get("/history")) {
  add("p", asked, "user");
  add("p", answered, "answer");
}`;

const STAFF_SCRIPT = `
const pending = await get("/approvals");
if (pending.length === 0) add("p", "Nothing waits for approval.");
for (const { id, customer, tool, args } of pending) {
  add("p", customer + ": " + tool + " " + JSON.stringify(args));
  for (const approved of [true, false])
    add("button", approved ? "Approve" : "Deny").onclick = () => post("/approvals", { id, approved }).then(() => location.reload());
}`;

async function serve(port = "8080") {
  // A kill can leave a turn half done, or an approved call not yet made. Each continues from where it stopped.
  for (const status of ["interrupted", "waiting"]) {
    for (const { run } of await awf.runs({ workflow: "support-chat", status, limit: 1000 }))
      if ((await awf.show(run)).remedy?.action === "resume") awf.resume(run).catch(console.error);
  }
  const server = createServer((request, response) => void handle(request, response));
  await once(server.listen(Number(port), "127.0.0.1"), "listening");
  const address = `http://127.0.0.1:${server.address().port}`;
  console.log(`Listening on ${address}`);
  return { server, address };
}

async function check() {
  const { runs } = await awf.check(support, { runs: true });
  for (const { run, reason } of runs.blocked) console.log(`${run}: ${reason}`);
  console.log(`${runs.blocked.length} of ${runs.total} unfinished runs could not be resumed.`);
  process.exitCode = runs.blocked.length > 0 ? 1 : 0;
  await awf.close();
}

async function demo() {
  const { server, address } = await serve(0);
  const [ada, , staff] = USERS;
  const call = async (user, path, body) => {
    const headers = { authorization: credentialsOf(user), "content-type": "application/json" };
    const response = await fetch(address + path, {
      headers,
      ...(body && { method: "POST", body: JSON.stringify(body) }),
    });
    const text = await response.text();
    console.log(`${user.name} ${path} ${body?.text ?? ""}\n${text.trim()}\n`);
    return text;
  };
  await call(ada, "/messages", { text: "Order A-17 came broken." });
  await call(ada, "/messages", { text: "Any news?" });
  for (const { id } of JSON.parse(await call(staff, "/approvals")))
    await call(staff, "/approvals", { id, approved: true });
  await call(ada, "/history");
  server.close();
  await awf.close();
}

const [command = "demo", ...args] = process.argv.slice(2);
await { serve, check, demo }[command](...args);
