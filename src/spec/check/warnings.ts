import { compilePatterns } from "../data/patterns.js";
import type { Spec } from "../schema.js";
import { TIME_LIMIT } from "../time-limit.js";
import { ownWork, type Path } from "../traverse.js";
import { clip } from "../values.js";
import { type Problem, problemAt } from "./problem.js";

/** What is allowed in a spec and the specs inside it, but should be changed. */
export function specWarnings(spec: Spec | undefined, root: Path = []): Problem[] {
  if (!spec) return [];
  const ofFields = (["input", "state"] as const).flatMap((key) =>
    Object.entries(spec[key]).flatMap(([name, type]) => patternWarnings(type, [...root, key, name])),
  );
  const ofWork = ownWork(spec, root).flatMap(({ work: { returns, agent, call }, at }) => [
    ...patternWarnings(returns, [...at, "returns"]),
    ...patternWarnings(agent?.format, [...at, "agent", "format"]),
    ...(typeof call === "object" ? specWarnings(call, [...at, "call"]) : []),
  ]);
  return [...ofFields, ...ofWork];
}

/** Warns of each pattern in a type that cannot be matched in linear time. */
export function patternWarnings(type: unknown, path: Path): Problem[] {
  return compilePatterns(type).flatMap(({ pattern, obstacle }) => {
    if (!obstacle) return [];
    const message = `The pattern ${clip(pattern, 200)} cannot be matched in linear time, because ${obstacle}. A value is refused if its match takes longer than ${TIME_LIMIT}.`;
    return [problemAt(path, "slow_pattern", message)];
  });
}
