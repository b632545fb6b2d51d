// Summarises a folder under a cap. It runs offline unless an endpoint is configured.
// node examples/built-ins/map-reduce.mjs [a folder, a glob or a file of items]
import { fileURLToPath } from "node:url";
import { createRuntime, mapReduce } from "awf";

const [items = fileURLToPath(new URL("../../docs/guides", import.meta.url))] = process.argv.slice(2);

const awf = createRuntime();
const result = await awf
  .compile(mapReduce({ concurrency: 4 }))
  .invoke(
    { goal: "What happens to a run that is stopped?", items },
    { context: { caps: { maxTokens: 200_000 } } },
  );
await awf.close();

console.log(result.output);
console.log(`\n${result.status} after ${result.usage.calls} calls. ${result.reason ?? ""}`);
