/** Checks and refines the values that a step stores. */
import { typeOfResult, validatorOf } from "../spec/data/fields.js";
import { type Refiner, refinerOf, resultRefiner, valueOrThrow } from "../spec/data/refinements.js";
import type { RefineAssigned } from "../spec/data/update.js";
import { parse } from "../spec/errors.js";
import type { Spec, Work, WorkKind } from "../spec/schema.js";
import { writtenType } from "../spec/traverse.js";
import type { ExecutorDeps, NodeServices, Step } from "./step.js";

type ResultParser = (result: unknown, step: Step) => unknown;

/** Returns a function that checks a step's result against the fields that it fills. */
export function resultParser(
  work: Work,
  { fields, services }: Pick<ExecutorDeps<WorkKind>, "fields" | "services">,
): ResultParser {
  const type = typeOfResult(fields);
  if (!type) return (result) => result;
  const validator = validatorOf(type);
  // An agent and a question refine their own results, since they can ask again.
  const isRefined = work.agent !== undefined || work.ask !== undefined;
  const refine = resultRefiner(isRefined ? {} : fields, (name) => services.gate.describe(name));
  const mismatch = `does not fit ${Object.keys(fields).join(", ")}`;
  return (result, step) => {
    const what = `The result of ${step.node} ${mismatch}`;
    const refined = valueOrThrow(refine(result), "bad_value", what);
    const parsed = parse(validator, refined, "bad_value", what);
    return work.each || work.parallel ? refined : parsed;
  };
}

/** Returns a function that refines the values of a node's `set` and `add`. Unsetting a field needs no check. */
export function assignmentRefiner(spec: Spec, node: string, { gate }: NodeServices): RefineAssigned {
  const refiners = new Map<string, Refiner>();
  return (value, field, isAdded) => {
    if (value == null || !spec.refinements) return value;
    const what = `${node} cannot ${isAdded ? "add to" : "set"} ${field}`;
    const refine =
      refiners.get(what) ?? refinerOf(writtenType(spec, field, isAdded), (name) => gate.describe(name));
    refiners.set(what, refine);
    return valueOrThrow(refine(value), "bad_value", what);
  };
}
