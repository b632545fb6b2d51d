import type { JsonSchema } from "../../spec/data/fields.js";
import type { Item } from "../../spec/data/items.js";
import type { RetrievedPassage } from "../../spec/run/sources.js";
import { asText, oneLine } from "../../spec/values.js";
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

  /** A claim that has failed once does not pass by dropping its source, so `isRepair` asks for one. */
  check(reply: unknown, { isRepair = false } = {}): CheckedReply {
    const known = { passages: this.passages, given: asText(this.step.scope.goal), invented: this.#invented };
    const checked = checkReply(reply, this.type, known, !isRepair);
    this.#invented = [...this.#invented, ...checked.invented];
    return checked;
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
