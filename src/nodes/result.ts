import { typeOfResult, validatorOf } from "../spec/data/fields.js";
import { parse } from "../spec/errors.js";
import type { WorkKind } from "../spec/schema.js";
import type { ExecutorDeps, Step } from "./step.js";

type ResultParser = (result: unknown, step: Step) => unknown;

/** Returns a function that checks a step's result against the fields that it fills. */
export function resultParser({ fields }: Pick<ExecutorDeps<WorkKind>, "fields" | "services">): ResultParser {
  const type = typeOfResult(fields);
  if (!type) return (result) => result;
  const validator = validatorOf(type);
  const mismatch = `does not fit ${Object.keys(fields).join(", ")}`;
  return (result, step) => parse(validator, result, "bad_value", `The result of ${step.node} ${mismatch}`);
}
