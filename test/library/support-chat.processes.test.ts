import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { ROOT, workspace } from "../support/command.js";
import { endpoint, never } from "../support/endpoint.js";
import { soon } from "../support/mcp.js";

const EXAMPLE = join(ROOT, "examples/apps/support-chat.mjs");

/** A model that asks for a refund whenever a message names an order, even if one is pending. */
function clerk({ body, prompt }) {
  const last = body.messages.at(-1);
  if (last.role === "tool")
    return last.content === "Refunded." ? "Your money is on its way." : "You have asked already.";
  const [order] = /[A-Z]-\d+/.exec(prompt.split("\n").at(-1)) ?? [];
  if (order) return { toolCalls: [{ name: "refund", args: { order } }] };
  return prompt.includes('"status":"pending"') ? "It is still with our staff." : "Hello there.";
}

async function shop(respond: any = clerk, env = {}) {
  const model = await endpoint(respond);
  const space = workspace({}, { AWF_BASE_URL: model.baseUrl, ...env });
  const outputs: { stdout: string; stderr: string }[] = [];
  const serve = async () => {
    const { child, output, ended } = space.launch(process.execPath, [EXAMPLE, "serve", "0"]);
    outputs.push(output);
    const address = await soon(() => (/http:\S+(?=\n)/.exec(output.stdout) as string[])[0]);
    const call = (name, path, body?) =>
      fetch(address + path, {
        headers: {
          authorization: `Basic ${btoa(`${name}:${name}-demo`)}`,
          "content-type": "application/json",
        },
        ...(body && { method: "POST", body: JSON.stringify(body) }),
      });
    const get = async (name, path): Promise<any> => (await call(name, path)).json();
    const say = async (name, text) => {
      const lines = (await (await call(name, "/messages", { text })).text()).trim().split("\n");
      const events = lines.map((line) => JSON.parse(line));
      const pieces = events.slice(0, -1).map((event) => event.text);
      return { ...events.at(-1), pieces, answer: pieces.join("") };
    };
    return { call, get, say, kill: () => (child.kill("SIGKILL"), ended) };
  };
  const refunds = () => outputs.flatMap(({ stdout }) => stdout.match(/^REFUND [^,]*/gm) ?? []);
  return {
    serve,
    refunds,
    model,
    run: (...args) => space.launch(process.execPath, [EXAMPLE, ...args]).ended,
  };
}

describe("examples/apps/support-chat.mjs", () => {
  it("streams, goes on while a refund waits, and pays it once after a restart", async () => {
    const { serve, refunds, run } = await shop();
    const first = await serve();
    expect((await first.say("ada", "Hi")).pieces).toEqual(["Hell", "o th", "ere."]);
    expect(await first.say("ada", "Order A-17 came broken.")).toMatchObject({
      status: "waiting",
      pieces: [],
    });
    expect(await first.say("ada", "Any news?")).toMatchObject({
      status: "done",
      answer: "It is still with our staff.",
    });
    await first.kill();
    expect(await run("check")).toMatchObject({
      code: 0,
      stdout: "0 of 1 unfinished runs could not be resumed.\n",
    });

    const second = await serve();
    expect((await second.say("ada", "Refund A-17 now!")).answer).toBe("You have asked already.");
    expect((await second.say("bob", "Any news?")).answer).toBe("Hello there.");
    const pending = await second.get("staff", "/approvals");
    expect(pending).toMatchObject([{ customer: "ada", tool: "refund", args: { order: "A-17" } }]);
    const decision = { id: pending[0].id, approved: true };
    expect((await second.call("ada", "/approvals", decision)).status).toBe(404);
    expect(refunds()).toEqual([]);

    const twice = await Promise.all([1, 2].map(() => second.call("staff", "/approvals", decision)));
    expect(twice.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409]);
    await second.kill();
    const third = await serve();
    expect((await third.get("ada", "/history")).at(-1)).toEqual({
      asked: "Order A-17 came broken.",
      answered: "Your money is on its way.",
    });
    await third.kill();
    expect(refunds()).toEqual(["REFUND 4200 cents for A-17 to ada"]);
  });

  it("does not pay again if it is killed between the payment and the answer", async () => {
    let hangs = true;
    const { serve, refunds, model } = await shop((seen) =>
      hangs && seen.body.messages.at(-1).role === "tool" ? never() : clerk(seen),
    );
    const first = await serve();
    await first.say("ada", "Order A-17 came broken.");
    const [{ id }] = await first.get("staff", "/approvals");
    const approval = first.call("staff", "/approvals", { id, approved: true }).catch(() => {});
    await soon(() => expect(model.requests).toHaveLength(2));
    await Promise.all([first.kill(), approval]);
    hangs = false;

    const second = await serve();
    await soon(async () =>
      expect(await second.get("ada", "/history")).toMatchObject([{ answered: "Your money is on its way." }]),
    );
    await second.kill();
    expect(refunds()).toHaveLength(1);
  });

  it("limits each customer by an account of their own, and refuses strangers and bad input", async () => {
    const { say, call } = await (await shop(clerk, { CALLS_PER_DAY: "1" })).serve();
    await say("ada", "Hi");
    expect(await say("ada", "Hi again")).toMatchObject({
      status: "exhausted",
      notice: expect.stringContaining("limit"),
    });
    expect((await say("bob", "Hi")).status).toBe("done");
    expect((await call("eve", "/history")).status).toBe(401);
    expect((await call("bob", "/messages", { text: " " })).status).toBe(400);
  });

  it("plays a conversation by itself, with no endpoint", async () => {
    const { code, stdout, stderr } = await workspace().launch(process.execPath, [EXAMPLE]).ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    expect(stdout).toMatch(/still with our staff.*"done".*REFUND 4200.*on its way/s);
  });
});
