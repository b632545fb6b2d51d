import { z } from "zod";
import type { DocumentMatches } from "../../memory/file-index.js";
import { AwfError } from "../../spec/errors.js";
import { defineTool, type Tool } from "../../spec/tool.js";
import { plural } from "../../spec/values.js";
import { originOf } from "../origin.js";
import { withCitation } from "./citation.js";
import type { ToolStores } from "./stores.js";

export const searchInput = z.strictObject({
  query: z.string().describe("A question or keywords, in ordinary words"),
  limit: z.int().min(1).max(20).default(5).describe("The most passages"),
});

export function knowledgeSearch({ documents, library }: ToolStores, paths: readonly string[]): Tool {
  return defineTool({
    name: "knowledge_search",
    description:
      "Finds the passages of the user's documents that best match a question, each with file and line.",
    input: searchInput,
    effect: "none",
    async run({ query, limit }, context) {
      const { searchContext } = originOf(context);
      const usesLibrary = paths.length === 0 && !(await library.isEmpty());
      const found = await (usesLibrary
        ? library.search(query, limit, searchContext)
        : documents.search(paths, query, limit, searchContext));
      if (found.files === 0) {
        const reason = found.skipped[0] ?? "The added folders have none.";
        throw new AwfError("tool", `No document can be searched. ${reason}`);
      }
      const isManual = !usesLibrary && paths.length === 0;
      return passagesText(found, isManual ? "awf's manual" : `the ${plural(found.files, "file")} searched`);
    },
  });
}

export function passagesText({ passages, skipped }: DocumentMatches, where: string): string {
  const blocks = passages.map(({ file, line, place, heading, text }) =>
    withCitation(place ? `${file}, ${place}` : `${file}:${line}`, heading, text),
  );
  const more = skipped.length > 3 ? [`${plural(skipped.length - 3, "more file")} could not be read.`] : [];
  const notes = [...skipped.slice(0, 3), ...more].map((note) => `Warning: ${note}`);
  return [...notes, ...(blocks.length > 0 ? blocks : [`No passage in ${where} matches.`])].join("\n\n");
}
