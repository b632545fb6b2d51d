// Independent tasks at once, with a section for each.
// It runs offline unless an endpoint is configured.
import { createRuntime, parallel } from "awf";

const workflow = parallel({ agent: "writer" });

const awf = createRuntime();
const result = await awf
  .compile(workflow)
  .invoke({ goal: "Copy for a tea shop", tasks: ["A slogan", "A sign for the door", "A note on brewing"] });
await awf.close();

for (const { from, to, why } of result.route) console.log(`${from} → ${to}  ${why}`);
console.log(`\n${result.output}\n\n${result.status} on ${result.provider}`);
