import { inlineMarkdown } from "../../spec/values.js";

export interface Finding {
  text: string;
  /** Empty if it has none. */
  source: string;
}

/** Writes a brief as Markdown. */
export function layOutBrief(goal: string, findings: Finding[], nextStep: string): string {
  const found = findings.filter(({ text }) => text.trim() !== "");
  const lines = found.map(
    ({ text, source }) =>
      `- ${inlineMarkdown(withoutSource(text, source))}${source.trim() && ` [${inlineMarkdown(source)}]`}`,
  );
  const lead = found.find(({ source }) => source.trim() !== "")?.source;
  const fallback = lead ? `Read ${lead} in full.` : "Ask again in other words, or search other files.";
  return [
    "# Brief",
    `## Goal\n\n${inlineMarkdown(goal)}`,
    `## Findings\n\n${lines.join("\n") || "Nothing was found."}`,
    `## Next step\n\n${inlineMarkdown(nextStep.trim() || fallback)}`,
  ].join("\n\n");
}

/** Models often copy a note with its trailing citation, and also pass that citation as the source. */
function withoutSource(text: string, source: string): string {
  const cited = ` [${source.trim()}]`;
  const ending = [cited, `${cited}.`].find((end) => text.endsWith(end));
  return ending ? `${text.slice(0, -ending.length)}${ending.slice(cited.length)}` : text;
}

/** Reads notes that have one fact a line, each with its source in square brackets at the end. */
export function parseNotes(text: string): Finding[] {
  return text.split("\n").map((line) => {
    const cut = line.endsWith("]") ? line.lastIndexOf(" [") : -1;
    return {
      text: line.slice(0, cut < 0 ? undefined : cut).replace(/^[-*] /, ""),
      source: cut < 0 ? "" : line.slice(cut + 2, -1),
    };
  });
}
