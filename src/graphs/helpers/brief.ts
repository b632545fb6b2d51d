import { z } from "zod";
import { Unknown } from "../../spec/plan/unknown.js";
import { hasSourceForm } from "../../spec/run/source-names.js";
import { definePureTool } from "../../spec/tool.js";
import { type Finding, layOutBrief, parseNotes } from "./brief-layout.js";

const NO_ANSWER = "The documents that were searched have no answer to this.";
const NO_SUPPORT = "No finding could be traced to a passage of the documents.";

/** The source comes first, so that a model chooses a passage and reads from it before it makes a claim. */
export const finding = z.strictObject({
  source: z.string(),
  quote: z.string().default("").describe("A few words, copied exactly from that passage"),
  text: z.string().min(1),
  unsupported: z.boolean().default(false),
});

type CheckedFinding = Finding & { unsupported: boolean };

/** Lays out checked findings, or else notes, twice: as the brief, and as a fact that has only the supported ones. */
export const checkedBrief = definePureTool({
  name: "checked_brief",
  input: z.object({
    goal: z.string(),
    findings: z.array(finding).default([]),
    notes: z.string().default(""),
    nextStep: z.string().default(""),
    search: z.string().default(""),
  }),
  bound: () => new Unknown(),
  run({ goal, findings, notes, nextStep, search }) {
    const all = [...findings, ...findingsIn(notes)];
    const supported = all.filter(({ source }) => source !== "");
    const warnings = warningsIn(search);
    if (supported.length === 0) {
      const verdict = all.some(({ unsupported }) => unsupported) ? NO_SUPPORT : NO_ANSWER;
      return { brief: layOutBrief(goal, all.map(withMark), nextStep, [verdict, ...warnings]), fact: "" };
    }
    return {
      brief: layOutBrief(goal, all.map(withMark), nextStep, warnings),
      // The next step may rest on a finding that is left out.
      fact: layOutBrief(goal, supported, supported.length === all.length ? nextStep : ""),
    };
  },
});

/** The notes have been filtered, so whatever ends a line in the form of a source is a true one. */
function findingsIn(notes: string): CheckedFinding[] {
  return parseNotes(notes)
    .filter(({ text }) => text.trim() !== "")
    .map(({ text, source }) =>
      hasSourceForm(source) ? { text, source, unsupported: false } : { text, source: "", unsupported: true },
    );
}

function withMark({ text, source, unsupported }: CheckedFinding): Finding {
  return { text: source ? text : `${text} (${unsupported ? "unsupported" : "no source"})`, source };
}

/** A search's result names the files that could not be read, above its first passage. */
function warningsIn(search: string): string[] {
  const [abovePassages = ""] = search.split(/^\[/m, 1);
  return abovePassages.match(/^Warning: .*/gm) ?? [];
}
