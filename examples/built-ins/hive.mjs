// Six departments review a file in two waves.
// It runs offline unless an endpoint is configured.
import { fileURLToPath } from "node:url";
import { createRuntime, hive } from "awf";

const workflow = hive({ waves: 2 });

const awf = createRuntime();
const result = await awf.compile(workflow).invoke({
  goal: "Should we rely on these caps overnight?",
  files: [fileURLToPath(new URL("../../docs/reference/runs/caps.md", import.meta.url))],
});
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${result.output}\n\n${result.status} on ${result.provider}`);
