import type { Path } from "../traverse.js";

/** One thing wrong with a workflow. */
export interface Problem {
  /** A stable word, such as `unknown_field` or `unbounded_cycle`. */
  code: string;
  /** The keys that lead to the problem in the spec. */
  path: Path;
  /** What is wrong, and what to do. */
  message: string;
  /** Where the problem is, if the workflow was read from a file. */
  file?: string;
  line?: number;
}

export function problemAt(path: Path, code: string, message: string): Problem {
  return { code, path, message };
}

export function describeProblem({ file, line, path, message }: Problem): string {
  const place = file && line ? `${file}:${line}` : file;
  return [place, path.join("."), message].filter(Boolean).join(": ");
}
