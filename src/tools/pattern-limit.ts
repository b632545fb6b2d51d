import { patternsIn } from "../spec/data/patterns.js";
import { AwfError } from "../spec/errors.js";
import { createTimeLimiter, TIME_LIMIT } from "../spec/time-limit.js";

/** Runs another library's validator, which matches a schema's patterns by backtracking, within the time limit. */
export function withPatternTimeLimit<T>(schema: unknown, validate: () => T): T {
  if (patternsIn(schema).length === 0) return validate();
  return createTimeLimiter()(validate, () => {
    throw new AwfError("tool", `Matching the patterns of the tool's schema took longer than ${TIME_LIMIT}.`);
  });
}
