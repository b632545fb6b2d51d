// One goal through the supervisor. It runs offline unless an endpoint is configured.
// node examples/built-ins/supervisor.mjs ["a question" [a folder of documents]]
import { createRuntime, supervisor } from "awf";

const [goal = "What does a route's budget count?", docs] = process.argv.slice(2);

const awf = createRuntime({ docs });
const result = await awf.compile(supervisor()).invoke({ goal });
await awf.close();

console.log(`${result.output}\n\n${result.status} on ${result.provider}`);
