// Compares one plain call with refine, hive and supervisor, each on a job that it claims, on the model in the settings.
// node bench/quality.mjs DATA refine|hive|supervisor FROM COUNT [REPORT.json]
// DATA holds tables/banking77-test.csv, tables/sentiment-sentences.csv and scifact/. docs/project/quality.md has their sources.

import { hash } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Papa from "papaparse";
import { reportMarkdown } from "../dist/api/evaluation-text.js";
import { createRuntime } from "../dist/index.js";

const [data, job, from, count, out] = process.argv.slice(2);
const read = (file) => readFileSync(join(data, file), "utf8");
const table = (file) => Papa.parse(read(file), { header: true, skipEmptyLines: true }).data;
const lines = (file) => read(file).trim().split("\n").map(JSON.parse);
const shuffled = (rows, salt = "") =>
  rows
    .map((row) => ({ row, rank: hash("sha256", salt + JSON.stringify(row)) }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .map(({ row }) => row);
const chosen = (cases) => cases.slice(Number(from), Number(from) + Number(count));
const wordsOf = (text) => text.toLowerCase().match(/[a-z]+/g) ?? [];
/** The first five letters stand for a word, so that "charged" matches "charge". Short words say nothing of a topic. */
const stemsOf = (text) => new Set(wordsOf(text).flatMap((word) => (word.length > 3 ? word.slice(0, 5) : [])));
const shared = (a, b) => [...stemsOf(a)].filter((stem) => stemsOf(b).has(stem)).length;

const JOBS = {
  /** A subject line for a customer's message must keep to its length, and name the topic that people have labelled. */
  refine: () => ({
    cases: chosen(shuffled(table("tables/banking77-test.csv"))),
    goal: "Write a subject line of at most ten words for this message to a bank: {{text}}",
    workflow: ["agent", "refine"],
    expect: "category",
    scorer: (output, category) =>
      wordsOf(output).length <= 10 && shared(output, category.replaceAll("_", " ")) > 0,
  }),

  /** One of four customers has complained. The review's first point must be nearest in its words to that complaint. */
  hive() {
    const rows = shuffled(table("tables/sentiment-sentences.csv")).filter(
      ({ source, text }) => source === "amazon" && stemsOf(text).size >= 4,
    );
    const [bad, good] = ["negative", "positive"].map((label) =>
      rows.filter((row) => row.label === label).map(({ text }) => text),
    );
    const cases = bad.slice(0, good.length / 3).map((complaint, index) => ({
      feedback: shuffled([complaint, ...good.slice(3 * index, 3 * index + 3)], "order")
        .map((text) => `- ${text}`)
        .join("\n"),
      complaint,
    }));
    const firstPoint = (review) =>
      /^\s*(?:\d+\.|[-*]) (.+)/m.exec(review)?.[1] ?? review.trim().split(/(?<=[.!?])\s/)[0];
    return {
      cases: chosen(cases),
      goal: "Review this feedback on our product, and list its problems, the most serious first.\n{{feedback}}",
      variants: [
        { workflow: "agent" },
        { name: "hive", workflow: "hive", options: { departments: ["quality", "service", "risk"] } },
      ],
      expect: "complaint",
      scorer(review, complaint, { feedback }) {
        const others = feedback.split("\n").filter((line) => line !== `- ${complaint}`);
        const overlap = (text) => shared(firstPoint(review), text) / stemsOf(text).size;
        return others.every((other) => overlap(complaint) > overlap(other));
      },
    };
  },

  /** The first source that the answer names must be an abstract that people have judged to bear on the claim. */
  async supervisor(awf, home) {
    const docs = join(home, "abstracts");
    mkdirSync(docs);
    for (const { id, title, text } of lines("scifact/corpus.jsonl"))
      writeFileSync(join(docs, `${id}.md`), `# ${title}\n\n${text}\n`);
    const judged = table("scifact/qrels.tsv").map(Object.values);
    const cases = [];
    for (const { id, text: claim } of chosen(shuffled(lines("scifact/queries.jsonl")))) {
      // The plain call gets the passages that the supervisor's first search finds.
      const passages = await awf.callTool("knowledge_search", { query: claim }, { docs });
      cases.push({
        claim,
        passages,
        relevant: judged.flatMap(([query, doc]) => (query === id ? doc : [])).join(" "),
      });
    }
    const question = "What do the documents say about this claim? {{claim}}";
    return {
      cases,
      docs,
      variants: [
        {
          name: "agent",
          goal: `{{passages}}\n\n${question}\nName your source in square brackets, exactly as it is cited above.`,
        },
        { name: "supervisor", workflow: "supervisor", options: { maxSteps: 2 }, goal: question },
      ],
      expect: "relevant",
      scorer: (answer, relevant) => relevant.split(" ").includes(/(\d+)\.md/.exec(answer)?.[1]),
    };
  },
};

const home = mkdtempSync(join(tmpdir(), "awf-quality-"));
const awf = createRuntime({ home });
try {
  const { cases, ...options } = await JOBS[job](awf, home);
  const evaluation = await awf.evaluate(cases, { ...options, concurrency: 4, out });
  console.log(`${reportMarkdown(evaluation)}\n\n${evaluation.status}: ${evaluation.reason ?? ""}`);
} finally {
  await awf.close();
  rmSync(home, { recursive: true });
}
