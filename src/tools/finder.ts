import Sqlite from "better-sqlite3";
import { z } from "zod";
import { defineHelper, type Helper } from "../spec/tool.js";
import { clip, oneLine } from "../spec/values.js";
import { matchAny, TOKENIZER } from "../store/sqlite/search.js";
import { indexable, phrasesOf } from "../store/words.js";

/** An agent with more tools than this is offered only those that it has searched for. */
export const MAX_OFFERED = 20;
const MAX_FOUND = 5;

export interface Findable {
  name: string;
  description: string;
}

export function toolFinder(tools: readonly Findable[]): Helper {
  const names = clip(tools.map(({ name }) => name).join(", "), 3000);
  return defineHelper({
    name: "find_tools",
    description: `Finds the tools for a job, which you can then call. Search before you say that something cannot be done. They are: ${names}`,
    input: z.object({ query: z.string().describe("What you want to do, or a tool's name") }),
    run: ({ query }) =>
      ranked(tools, query).map(({ name, description }) => ({ name, description: oneLine(description, 300) })),
  });
}

function ranked(tools: readonly Findable[], question: string): Findable[] {
  const spaced = (text: string): string => text.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ");
  const query = matchAny(phrasesOf(spaced(question)));
  if (!query) return [];
  const db = new Sqlite(":memory:");
  try {
    db.exec(`CREATE VIRTUAL TABLE tools USING fts5 (name, description, ${TOKENIZER})`);
    const insert = db.prepare("INSERT INTO tools VALUES (?, ?)");
    for (const { name, description } of tools) insert.run(spaced(name), indexable(description));
    const select = db.prepare<unknown[], number>(
      "SELECT rowid - 1 FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 3, 1), rowid LIMIT ?",
    );
    const found = select
      .pluck()
      .all(query, MAX_FOUND)
      .flatMap((index) => tools[index] ?? []);
    return [...new Set([...tools.filter(({ name }) => name === question.trim()), ...found])].slice(
      0,
      MAX_FOUND,
    );
  } finally {
    db.close();
  }
}
