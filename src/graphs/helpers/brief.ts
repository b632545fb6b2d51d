import { z } from "zod";
import { Unknown } from "../../spec/plan/unknown.js";
import { hasSourceForm } from "../../spec/run/source-names.js";
import { REMOVED_SOURCE } from "../../spec/run/sources.js";
import { definePureTool } from "../../spec/tool.js";
import { type Finding, layOutBrief, parseNotes } from "./brief-layout.js";

const NO_ANSWER = "The documents that were searched have no answer to this.";
const NO_SUPPORT = "No finding could be traced to a passage of the documents.";
/** The filter takes longer brackets for prose. */
const MAX_SOURCE_LENGTH = 500;

/** The source comes first, so that a model chooses a passage and reads from it before it makes a claim. */
export const finding = z.strictObject({
  source: z.string(),
  quote: z.string().default("").describe("A few words, copied exactly from that passage"),
  text: z.string().min(1),
  unsupported: z.boolean().default(false),
});

type CheckedFinding = Finding & { unsupported: boolean };

/**
 * Prepares checked findings, or else notes, for `draft_brief`: it marks those that have no source, and says so if
 * none has one. It also lays out the fact to store, which has only the supported ones.
 */
export const markFindings = definePureTool({
  name: "mark_findings",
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
    const [abovePassages = "", passages] = search.split(/^\[/m, 2);
    // A file that could not be read may be why there is no answer. A search names those above its first passage.
    const warnings = remark(abovePassages.match(/^Warning: .*/gm) ?? []);
    const lines = all.map(withMark);
    const marked = notes ? remark(lines.map(asNote)) : lines;
    if (supported.length > 0) {
      // The next step may rest on a finding that is left out.
      const isSound = supported.length === all.length && !nextStep.includes(REMOVED_SOURCE);
      return {
        marked,
        fact: layOutBrief(goal, supported, isSound ? nextStep : ""),
      };
    }
    if (all.some(({ unsupported }) => unsupported))
      return { marked: [...remark([NO_SUPPORT]), ...marked, ...warnings], fact: "" };
    // A model that had passages to cite must not get a claim into the brief by citing none.
    return { marked: [...remark([NO_ANSWER]), ...(passages ? [] : marked), ...warnings], fact: "" };
  },
});

/** `draft_brief` reads a finding with no source as notes, and gives each of its lines an entry. */
function remark(lines: string[]): Finding[] {
  return lines.length > 0 ? [{ text: lines.join("\n"), source: "" }] : [];
}

function asNote({ text, source }: Finding): string {
  return source ? `${text} [${source}]` : text;
}

/** The notes have been filtered, so whatever ends a line in the form of a source is a true one. */
function findingsIn(notes: string): CheckedFinding[] {
  return parseNotes(notes.replace(/\][.;\s]*?$/gm, "]"))
    .filter(({ text }) => text.trim() !== "")
    .map(({ text, source }) =>
      source.length <= MAX_SOURCE_LENGTH && hasSourceForm(source)
        ? { text, source, unsupported: false }
        : { text, source: "", unsupported: true },
    );
}

function withMark({ text, source, unsupported }: CheckedFinding): Finding {
  const mark = unsupported ? "unsupported" : "no source";
  return { text: source ? text : `${text.replace(/\s+/g, " ")} (${mark})`, source };
}
