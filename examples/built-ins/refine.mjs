// A writer revises until a critic approves.
// It runs offline unless an endpoint is configured.
import { createRuntime, refine } from "awf";

const workflow = refine({
  maxRevisions: 3,
  critic: { name: "editor", system: "You approve a text only if nothing can be cut." },
});

const awf = createRuntime();
const result = await awf.compile(workflow).invoke({ goal: "Describe green tea in two sentences." });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${result.output}\n\n${result.status} on ${result.provider}`);
