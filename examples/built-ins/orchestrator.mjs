// A planner splits a goal for two workers, and a synthesiser joins their results.
// It runs offline unless an endpoint is configured.
import { createRuntime, orchestrator } from "awf";

const workflow = orchestrator({ workers: 2 });

const awf = createRuntime();
const result = await awf
  .compile(workflow)
  .invoke({ goal: "Plan a move to a new office. Cover the network. Cover the furniture." });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${result.output}\n\n${result.status} on ${result.provider}`);
