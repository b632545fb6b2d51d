// A support swarm in which a refund needs a person's approval. Each command is a process of its own:
//
//   node examples/apps/support-swarm.mjs ask "Order A-17 came broken"
//   node examples/apps/support-swarm.mjs approve ID
//   node examples/apps/support-swarm.mjs deny ID "Ask for a photo first"
//
// With no command, it asks and then approves. With no AWF_BASE_URL, a script plays the model.
import { createRuntime, defineTool, swarm } from "awf";
import { scriptedModel } from "awf/testing";
import { z } from "zod";

const findOrder = defineTool({
  name: "find_order",
  description: "Looks an order up.",
  input: z.object({ order: z.string() }),
  effect: "none",
  run: ({ order }) => ({ order, item: "teapot", cents: 4200 }),
});

const refund = defineTool({
  name: "refund",
  description: "Pays an order back.",
  input: z.object({ order: z.string(), cents: z.int().positive() }),
  approval: "required",
  run({ order, cents }, { data, idempotencyKey }) {
    // Your payment provider's call goes here. The customer comes from the service, and never from the model.
    console.log(`REFUND ${cents} cents for ${order} to ${data.customer}, key ${idempotencyKey}`);
    return "Refunded.";
  },
});

const support = swarm({
  name: "support",
  agents: [
    {
      name: "triage",
      system: "Greet the customer. Hand anything about money to billing.",
      handoffs: ["billing"],
    },
    {
      name: "billing",
      system: "Look the order up, and refund it if it came broken.",
      tools: [findOrder, refund],
      handoffs: [],
    },
  ],
});

function play({ tools, messages }) {
  const results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
  if (!tools.includes("refund")) return { json: { message: "This is one for billing.", next: "billing" } };
  if (results.length === 0) return { toolCalls: [{ name: "find_order", args: { order: "A-17" } }] };
  if (results.length === 1) return { toolCalls: [{ name: "refund", args: { order: "A-17", cents: 4200 } }] };
  const message = results[1] === "Refunded." ? "Your $42 are on their way." : "I cannot refund this yet.";
  return { json: { message, next: "finish" } };
}

const awf = createRuntime({ model: process.env.AWF_BASE_URL ? undefined : scriptedModel(play) });
// Code cannot be stored, so every process that may continue a run compiles the workflow.
const graph = awf.compile(support);

const commands = {
  ask: (goal) => graph.invoke({ goal }, { context: { data: { customer: "customer-7" } } }),
  approve: (id) => awf.approve(id, { by: "support lead" }),
  deny: (id, reason) => awf.deny(id, reason, { by: "support lead" }),
  demo: async () => commands.approve(show(await commands.ask("Order A-17 came broken")).waiting[0].id),
};

function show(result) {
  console.log(`${result.status}: ${result.output}`);
  for (const { id, tool, args } of result.waiting)
    console.log(`WAITING ${id} ${tool} ${JSON.stringify(args)}`);
  return result;
}

const [command = "demo", ...args] = process.argv.slice(2);
try {
  show(await commands[command](...args));
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await awf.close();
}
