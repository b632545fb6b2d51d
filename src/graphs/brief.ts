import { z } from "zod";
import { Unknown } from "../spec/plan/unknown.js";
import { definePureTool } from "../spec/tool.js";
import { type Finding, layOutBrief, parseNotes } from "../tools/built-in/draft-brief.js";

const NO_ANSWER = "The documents that were searched have no answer to this.";
const NO_SUPPORT = "No finding could be traced to a passage of the documents.";

/** The source comes first, so that a model chooses a passage and reads from it before it makes a claim. */
export const finding = z.strictObject({
  source: z.string(),
  quote: z.string().default("").describe("A few words, copied exactly from that passage"),
  text: z.string().min(1),
  unsupported: z.boolean().default(false),
});

/** Lays out checked findings, or else notes, twice: as the brief, and as a fact that has only the supported ones. */
export const checkedBrief = definePureTool({
  name: "checked_brief",
  input: z.object({
    goal: z.string(),
    findings: z.array(finding).default([]),
    notes: z.string().default(""),
    nextStep: z.string().default(""),
    /** The search's result, whose first lines name the files that could not be read. */
    search: z.string().default(""),
  }),
  bound: () => new Unknown(),
  run({ goal, findings, notes, nextStep, search }) {
    const fromNotes = parseNotes(notes)
      // Brackets that are not in the form of a source, as in "[sic]", have not been checked.
      .map(({ text, source }) => ({ text, source: /\.\w+(:\d|, )|^memory #/.test(source) ? source : "" }))
      .filter(({ text }) => text.trim() !== "")
      .map((note) => ({ ...note, unsupported: note.source === "" }));
    const all = [...findings, ...fromNotes];
    const supported = all.filter(({ source }) => source !== "");
    const marked = all.map(({ text, source, unsupported }): Finding => {
      return { text: source ? text : `${text} (${unsupported ? "unsupported" : "no source"})`, source };
    });
    const verdict = all.some(({ unsupported }) => unsupported) ? NO_SUPPORT : NO_ANSWER;
    const warnings = search.split(/^\[/m, 1)[0]?.match(/^Warning: .*/gm) ?? [];
    const remarks = supported.length > 0 ? warnings : [verdict, ...warnings];
    // The next step may rest on a finding that is left out.
    const keptStep = supported.length === all.length ? nextStep : "";
    return {
      brief: layOutBrief(goal, marked, nextStep, remarks),
      fact: supported.length > 0 ? layOutBrief(goal, supported, keptStep) : "",
    };
  },
});
