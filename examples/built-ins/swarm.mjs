// A front desk hands a customer to the right peer, who can hand back.
// It runs offline unless an endpoint is configured.
import { createRuntime, swarm } from "awf";

const workflow = swarm({
  agents: [
    {
      name: "desk",
      description: "Finds out what is wanted.",
      system: "You greet customers and pass them on.",
    },
    { name: "billing", description: "Explains charges.", system: "You explain charges.", handoffs: ["desk"] },
  ],
  maxHandoffs: 4,
});

const awf = createRuntime();
const result = await awf.compile(workflow).invoke({ goal: "Why was I charged twice in May?" });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${result.output}\n\n${result.status} on ${result.provider}`);
