// A goal is split at its punctuation, with no model call, and the parts run at once.
// It runs offline unless an endpoint is configured.
import { createRuntime, delegate } from "awf";

const workflow = delegate({ maxParallel: 2 });

const awf = createRuntime();
const result = await awf
  .compile(workflow)
  .invoke({ goal: "Name the release; list what changed in 2.5 and thank the testers" });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${result.output}\n\n${result.status} on ${result.provider}`);
