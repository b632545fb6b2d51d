import type { z } from "zod";
import { choices, issueMessage, nearest } from "../errors.js";
import { type Spec, specSchema } from "../schema.js";
import type { Path } from "../traverse.js";
import { isRecord } from "../values.js";
import type { Problem } from "./problem.js";

interface Shape {
  /** As much of the workflow as could be read. */
  spec?: Spec;
  problems: Problem[];
  /** The parts that failed to parse, which `spec` replaces with harmless placeholders. */
  damaged: Path[];
}

/** Parses a spec. Parsing continues past an invalid part, so that later checks find the other problems. */
export function checkShape(data: unknown): Shape {
  const draft = deepCopy(data);
  const problems: Problem[] = [];
  let parsed = parseAndFix(draft, problems);
  // Parse again after fixing keys, because the value of a corrected key can contain more typos.
  for (let seen = 0; seen < problems.length; parsed = parseAndFix(draft, problems)) seen = problems.length;
  if (parsed.success) return { spec: parsed.data, problems, damaged: [] };

  const damaged = parsed.error.issues.map((issue) => {
    const path = pathOf(issue.path);
    const message = issueMessage(issue).replace(/^./, (first) => first.toUpperCase());
    problems.push({ code: "bad_shape", path, message: message.replace(/[^.?]$/, "$&.") });
    const part = path.slice(0, path[0] === "nodes" ? 3 : FIELD_SETS.includes(path[0]) ? 2 : 1);
    const isBadName = issue.code === "invalid_key" && part.length === 2;
    replace(draft, part, isBadName ? undefined : placeholderFor(part));
    return part;
  });
  return { spec: specSchema.safeParse(draft).data, problems, damaged };
}

const FIELD_SETS: unknown[] = ["input", "state", "budgets"];

/** Parses the draft. Reports each unknown key, and renames it to the likely key or deletes it. */
function parseAndFix(draft: unknown, problems: Problem[]): z.ZodSafeParseResult<Spec> {
  const parsed = specSchema.safeParse(draft, {
    error(issue) {
      if (issue.input === undefined)
        return `Add "${String(issue.path?.at(-1) ?? "a workflow")}", which is missing.`;
      if (issue.code !== "unrecognized_keys") return undefined;
      const object = issue.input;
      const unusedKeys = Object.keys((issue.inst as z.ZodObject).shape).filter((key) => !(key in object));
      for (const key of issue.keys) {
        const message = `There is no key "${key}". ${choices(unusedKeys, key)}`;
        problems.push({ code: "unknown_key", path: pathOf([...(issue.path ?? []), key]), message });
        const meant = nearest(key, unusedKeys);
        if (meant) object[meant] = object[key];
        delete object[key];
      }
      return undefined;
    },
  });
  // zod calls the error callback above lazily, when `parsed.error` is read.
  return parsed.error ? { success: false, error: parsed.error } : parsed;
}

function placeholderFor([top, name, key]: Path): unknown {
  if (name === undefined) return ["name", "start", "output"].includes(String(top)) ? "unknown" : undefined;
  if (top !== "nodes") return top === "budgets" ? 0 : {};
  return key === undefined ? { next: "done" } : key === "next" ? "done" : undefined;
}

function replace(draft: unknown, [key, ...rest]: Path, value: unknown): void {
  if (!isRecord(draft) || key === undefined) return;
  if (rest.length > 0) replace(draft[key], rest, value);
  else if (value === undefined) delete draft[key];
  else draft[key] = value;
}

/** A deep copy that drops undefined keys and unshares the objects that YAML aliases share. */
function deepCopy(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(deepCopy);
  if (!isRecord(value)) return value;
  const defined = Object.entries(value).filter(([, part]) => part !== undefined);
  return Object.fromEntries(defined.map(([key, part]) => [key, deepCopy(part)]));
}

function pathOf(keys: PropertyKey[]): Path {
  return keys.map((key) => (typeof key === "number" ? key : String(key)));
}
