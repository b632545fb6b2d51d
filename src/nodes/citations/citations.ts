import type { JsonSchema } from "../../spec/data/fields.js";
import type { Item } from "../../spec/data/items.js";
import type { RetrievedPassage } from "../../spec/run/sources.js";
import { oneLine } from "../../spec/values.js";
import { type Step, titleOf } from "../step.js";
import { type CheckedReply, checkReply, FAULTS } from "./check.js";
import { distinctPassages, passagesInFile } from "./passages.js";

/** Checks the citations of one agent's step against what its run has retrieved so far. */
export class Citations {
  readonly inFiles: RetrievedPassage[];
  #invented: string[] = [];

  constructor(
    private readonly step: Step,
    private readonly type: JsonSchema,
    files: readonly Item[],
    /** The run's input, as text. */
    private readonly given: string,
  ) {
    this.inFiles = files.filter(({ image }) => !image).flatMap(passagesInFile);
  }

  /** It grows while the agent calls tools. */
  get retrieved(): RetrievedPassage[] {
    return distinctPassages([...(this.step.passages ?? []), ...this.step.progress.passages]);
  }

  get passages(): RetrievedPassage[] {
    return [...this.retrieved, ...this.inFiles];
  }

  check(reply: unknown): CheckedReply {
    const known = { passages: this.passages, given: this.given, invented: this.#invented };
    const checked = checkReply(reply, this.type, known);
    this.#invented = [...this.#invented, ...checked.invented];
    return checked;
  }

  /** Returns the step's result and records no failure. Without sources of its own, it leaves those of an earlier step. */
  filter(checked: CheckedReply): unknown {
    return checked.sources.length > 0 ? this.accept({ ...checked, faults: [] }) : checked.value;
  }

  /** Records a reply's sources, and a failure for each of its faults, and returns the step's result. */
  accept({ value, sources, faults }: CheckedReply): unknown {
    const { progress, path } = this.step;
    progress.sources = [...new Map(sources.map((source) => [JSON.stringify(source), source])).values()];
    for (const { claim, fault } of faults) {
      const message = `"${oneLine(claim, 300)}" is unsupported: ${FAULTS[fault]}.`;
      progress.failures.push({ node: titleOf(this.step), path, code: "unsupported", message });
    }
    return value;
  }
}
