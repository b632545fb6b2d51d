import type { Spec, Work } from "../schema.js";
import type { Scope } from "../values.js";

/** What a model chooses in place of a passage's id. It is not empty, since some endpoints refuse that in an enum. */
export const NO_SOURCE = "none";

/** What stands in a sentence in place of an invented source. */
export const REMOVED_SOURCE = "(source removed)";

/** A piece of text that a run has retrieved or was given. */
export interface RetrievedPassage {
  /** The id by which it is cited, such as `guide.md:12`. Several passages can share one, as on one page. */
  source: string;
  heading?: string;
  text: string;
}

/** A citation that code has checked against a passage of the run. */
export interface Source {
  /** The citation as the output has it, such as `guide.md:12`, `report.pdf, page 3` or `memory #4`. */
  source: string;
  /** Unset if the passage is not from a file. */
  file?: string;
  /** The line in a text file. */
  line?: number;
  /** Where the passage is in a file that has no lines, such as `page 3`. */
  place?: string;
  /** The passage's text. */
  text: string;
  /** The words that were quoted from the passage, if any were. */
  quote?: string;
}

/** What a run that cites keeps beside its fields. No field's name can start with `$`. */
export interface CitationState extends Scope {
  $passages?: RetrievedPassage[];
  /** The sources of the last step that cited. */
  $sources?: Source[];
}

/** It is empty unless the workflow, or one that it calls, has an agent that cites. */
export function initialCitationState(spec: Spec): CitationState {
  return Object.values(spec.nodes).some(cites) ? { $passages: [], $sources: [] } : {};
}

function cites(work: Work): boolean {
  const { each, call, parallel, workflows } = work;
  if (work.cites || (each && cites(each))) return true;
  const parts = typeof call === "object" ? call.nodes : (parallel ?? workflows);
  return parts !== undefined && Object.values<Work>(parts).some(cites);
}
