// Labels a few tickets, first as a sample and then in full. It runs offline unless an endpoint is configured.
// node examples/built-ins/extract.mjs [a .csv, .xlsx or .jsonl file with a column named text]
import { createRuntime, extract } from "awf";
import { z } from "zod";

const TICKETS = [
  { id: "001", text: "I was charged twice for May." },
  { id: "002", text: "The app crashes when I open settings." },
  { id: "003", text: "Please add a dark theme." },
];
const [items = TICKETS] = process.argv.slice(2);

const labels = extract({
  schema: z.object({ topic: z.enum(["billing", "bug", "other"]), urgent: z.boolean() }),
  columns: ["text"],
});
const input = { goal: "Label this support ticket.", items };

const awf = createRuntime();
const { sample } = await awf.run(labels, input, { sample: 2 });
console.log(`All ${sample?.total} rows would take about ${sample?.projected?.tokens.estimate} tokens.`);
const result = await awf.run(labels, input, { reuse: "last", caps: { maxTokens: 1_000_000 } });
await awf.close();

console.table(result.output);
console.log(`${result.status} after ${result.usage.calls} more calls. ${result.reason ?? ""}`);
