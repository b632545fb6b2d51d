import Sqlite from "better-sqlite3";
import { z } from "zod";
import type { ToolSpec } from "../models/model.js";
import { definePureTool, type PureTool } from "../spec/tool.js";
import { clip, oneLine } from "../spec/values.js";
import { normalizeForIndex, phrasesOf } from "../store/memory/words.js";
import { matchAny, TOKENIZER } from "../store/sqlite/search.js";
import { MAX_RESULT_LENGTH } from "./paging.js";

/** An agent with more tools than this searches for those it needs, and calls them through one tool. */
export const MAX_LISTED_TOOLS = 20;
const MAX_FOUND = 5;

/** The tool that calls a search result. It keeps the agent's tool list the same from turn to turn. */
export function callToolSpec(name: string): ToolSpec {
  return {
    name,
    description: "Calls a tool that find_tools has found.",
    parameters: {
      type: "object",
      properties: {
        name: { type: "string", description: "The tool's name" },
        arguments: {
          type: "object",
          description: "Its arguments, as its parameters ask for",
          additionalProperties: true,
        },
      },
      required: ["name", "arguments"],
    },
  };
}

export function findToolsHelper(tools: readonly ToolSpec[]): PureTool {
  const names = clip(tools.map(({ name }) => name).join(", "), 3000);
  return definePureTool({
    name: "find_tools",
    description: `Finds the tools for a job, which you can then call. Search before you say that something cannot be done. They are: ${names}`,
    input: z.object({ query: z.string().describe("What you want to do, or a tool's name") }),
    run: ({ query }) => formatResults(searchTools(tools, query)),
  });
}

/** Parameter schemas can be long, so lower-ranked matches omit theirs if the result would not fit. */
function formatResults(found: ToolSpec[]): object[] {
  let remaining = MAX_RESULT_LENGTH / 2;
  return found.map(({ name, description, parameters }, index) => {
    remaining -= JSON.stringify(parameters).length;
    const shown = index === 0 || remaining > 0 ? parameters : "Search for its name to see them.";
    return { name, description: oneLine(description, 300), parameters: shown };
  });
}

function searchTools(tools: readonly ToolSpec[], question: string): ToolSpec[] {
  const splitWords = (text: string): string => text.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ");
  const query = matchAny(phrasesOf(splitWords(question)));
  if (!query) return [];
  const db = new Sqlite(":memory:");
  try {
    db.exec(`CREATE VIRTUAL TABLE tools USING fts5 (name, description, ${TOKENIZER})`);
    const insert = db.prepare("INSERT INTO tools VALUES (?, ?)");
    for (const { name, description } of tools) insert.run(splitWords(name), normalizeForIndex(description));
    const select = db.prepare<unknown[], number>(
      "SELECT rowid - 1 FROM tools WHERE tools MATCH ? ORDER BY bm25(tools, 3, 1), rowid LIMIT ?",
    );
    const found = select
      .pluck()
      .all(query, MAX_FOUND)
      .flatMap((index) => tools[index] ?? []);
    const exact = tools.filter(({ name }) => name === question.trim());
    return [...new Set([...exact, ...found])].slice(0, MAX_FOUND);
  } finally {
    db.close();
  }
}
