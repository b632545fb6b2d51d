// One agent, whose output is JSON that fits a schema.
// It runs offline unless an endpoint is configured.
import { agent, createRuntime } from "awf";
import { z } from "zod";

const workflow = agent({
  system: "You sort support mail for {{shop}}.",
  vars: { shop: "a tea shop" },
  schema: z.object({ topic: z.enum(["billing", "delivery"]), isUrgent: z.boolean() }),
});

const awf = createRuntime();
const result = await awf
  .compile(workflow)
  .invoke({ goal: "My parcel has not come, and the party is tomorrow." });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${JSON.stringify(result.output)}\n\n${result.status} on ${result.provider}`);
