// Three agents in order, each on the output of the one before.
// It runs offline unless an endpoint is configured.
import { createRuntime, pipeline } from "awf";

const workflow = pipeline({
  agents: ["researcher", "writer", { name: "translator", system: "You translate the text into French." }],
});

const awf = createRuntime();
const result = await awf.compile(workflow).invoke({ goal: "Explain what a cap on tokens is." });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${result.output}\n\n${result.status} on ${result.provider}`);
