// The goal's words pick a workflow, and the first line of the route says why.
// It runs offline unless an endpoint is configured.
import { auto, createRuntime } from "awf";

const workflow = auto();

const awf = createRuntime();
const result = await awf.compile(workflow).invoke({ goal: "Compare tea and coffee for a long drive." });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${String(result.output)}\n\n${result.status} on ${result.provider}`);
