// Measures awf's search on a test collection in BEIR's layout, beside plain BM25.
// node bench/retrieval.mjs FOLDER [--embedding local:default] [--rerank local:OWNER/NAME] [--home DIR]
// FOLDER has corpus.jsonl, queries.jsonl, and qrels/test.tsv or qrels.tsv. With --home, a second run embeds nothing again.

import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { createRuntime } from "awf";
import Sqlite from "better-sqlite3";

const CUTOFF = 10;
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: { embedding: { type: "string" }, rerank: { type: "string" }, home: { type: "string" } },
});
const [folder] = positionals;
if (!folder) throw new Error("Name a folder in BEIR's layout.");

const linesOf = (file) => readFileSync(join(folder, file), "utf8").trim().split(/\r?\n/);
const recordsOf = (file) =>
  linesOf(file)
    .map((line) => JSON.parse(line))
    .map((record) => ({ ...record, id: String(record._id ?? record.id) }));

const corpus = recordsOf("corpus.jsonl");
const judgements = new Map();
for (const line of linesOf(existsSync(join(folder, "qrels.tsv")) ? "qrels.tsv" : "qrels/test.tsv").slice(1)) {
  const [query, document, gain] = line.split("\t");
  judgements.set(query, (judgements.get(query) ?? new Map()).set(document, Number(gain)));
}
const queries = recordsOf("queries.jsonl").filter(({ id }) => judgements.has(id));

const discounted = (gains) =>
  gains.slice(0, CUTOFF).reduce((sum, gain, rank) => sum + gain / Math.log2(rank + 2), 0);
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

/** Prints nDCG@10, and its difference from the first method's with a 95% interval. `search` gives positions in the corpus. */
async function measure(label, search, baseline) {
  const startedAt = performance.now();
  const scores = [];
  for (const query of queries) {
    const gains = judgements.get(query.id);
    const ranked = [...new Set(await search(query.text))].map(
      (position) => gains.get(corpus[position].id) ?? 0,
    );
    scores.push(discounted(ranked) / (discounted([...gains.values()].sort((a, b) => b - a)) || 1));
  }
  const ms = (performance.now() - startedAt) / queries.length;
  const differences = scores.map((score, index) => score - (baseline ?? scores)[index]);
  const gain = mean(differences);
  const margin = 1.96 * Math.sqrt(mean(differences.map((one) => (one - gain) ** 2)) / (queries.length - 1));
  const versus = baseline ? `, ${gain.toFixed(3)} ± ${margin.toFixed(3)} over plain BM25` : "";
  console.log(`${mean(scores).toFixed(3)}  ${label} (${ms.toFixed(0)} ms a query${versus})`);
  return scores;
}

/** Whole documents in SQLite's FTS5, with its stemmer and nothing else. */
function plainBm25() {
  const db = new Sqlite(":memory:");
  db.exec("CREATE VIRTUAL TABLE documents USING fts5 (text, tokenize = 'porter unicode61')");
  const insert = db.prepare("INSERT INTO documents (rowid, text) VALUES (?, ?)");
  corpus.forEach(({ title = "", text }, position) => insert.run(position, `${title} ${text}`));
  const select = db
    .prepare(`SELECT rowid FROM documents WHERE documents MATCH ? ORDER BY rank LIMIT ${CUTOFF}`)
    .pluck();
  return (query) =>
    select.all((query.match(/[\p{L}\p{N}]+/gu) ?? [""]).map((word) => `"${word}"`).join(" OR "));
}

const home = resolve(flags.home ?? mkdtempSync(join(tmpdir(), "awf-bench-")));
const documents = join(home, "documents");
if (!existsSync(documents)) {
  mkdirSync(documents, { recursive: true });
  // A file's name is searched too, so it must not be a word of a query.
  corpus.forEach(({ title = "", text }, position) =>
    writeFileSync(join(documents, `doc${position}.md`), `# ${title}\n\n${text}\n`),
  );
}

console.log(`nDCG@${CUTOFF} on ${queries.length} queries and ${corpus.length} documents`);
const baseline = await measure("plain BM25", plainBm25());
const { embedding: embeddingModel, rerank: rerankModel } = flags;
for (const [label, models] of [
  ["awf, keywords", {}],
  ...(embeddingModel ? [[`awf, keywords and ${embeddingModel}`, { embeddingModel }]] : []),
  ...(rerankModel ? [[`the same, reranked by ${rerankModel}`, { embeddingModel, rerankModel }]] : []),
]) {
  const awf = createRuntime({ home, ...models });
  const onEvent = ({ type, message }) => {
    if (type === "warning") throw new Error(message);
    console.error(message);
  };
  if (Object.values(models).some((name) => /^local:\w/.test(name)))
    await awf.downloadSearchModels({ onEvent });
  await awf.addDocs(documents, { onEvent });
  // A document ranks where its best passage does.
  const search = async (query) =>
    (await awf.searchDocs(query, { limit: 20, onEvent })).passages.map(({ file }) =>
      Number(/\d+/.exec(basename(file))),
    );
  await measure(label, search, baseline);
  await awf.close();
}
if (!flags.home) rmSync(home, { recursive: true });
