import { compilePatterns } from "../data/patterns.js";
import type { Spec } from "../schema.js";
import { TIME_LIMIT } from "../time-limit.js";
import { allWork, ownWork, type Path } from "../traverse.js";
import { clip } from "../values.js";
import { type Problem, problemAt } from "./problem.js";
import { resultMismatch } from "./results.js";
import { templateWarnings } from "./templates.js";

/** What is allowed in a spec and the specs inside it, but should be changed. */
export function specWarnings(spec: Spec | undefined): Problem[] {
  return spec ? [...mistakeWarnings(spec), ...slowPatterns(spec)] : [];
}

function slowPatterns(spec: Spec, root: Path = []): Problem[] {
  const ofFields = (["input", "state"] as const).flatMap((key) =>
    Object.entries(spec[key]).flatMap(([name, type]) => patternWarnings(type, [...root, key, name])),
  );
  const ofWork = ownWork(spec, root).flatMap(({ work: { returns, agent, call }, at }) => [
    ...patternWarnings(returns, [...at, "returns"]),
    ...patternWarnings(agent?.format, [...at, "agent", "format"]),
    ...(typeof call === "object" ? slowPatterns(call, [...at, "call"]) : []),
  ]);
  return [...ofFields, ...ofWork];
}

/** Likely mistakes that a run would pay for, in a spec and the specs inside it. */
export function mistakeWarnings(spec: Spec): Problem[] {
  return allWork(spec).flatMap((placed) => {
    const { work, spec: own, at } = placed;
    const name = String(at.at(-1));
    const mismatch = own.nodes[name] === work ? resultMismatch(own, name, at) : undefined;
    const parent = own.nodes[String(at.at(-2))];
    return [
      ...(mismatch && !mismatch.isCertain ? [mismatch.problem] : []),
      ...templateWarnings(placed, parent?.each === work ? parent : undefined),
    ];
  });
}

/** Warns of each pattern in a type that cannot be matched in linear time. */
export function patternWarnings(type: unknown, path: Path): Problem[] {
  return compilePatterns(type).flatMap(({ pattern, obstacle }) => {
    if (!obstacle) return [];
    const message = `The pattern ${clip(pattern, 200)} cannot be matched in linear time, because ${obstacle}. A value is refused if its match takes longer than ${TIME_LIMIT}.`;
    return [problemAt(path, "slow_pattern", message)];
  });
}
