import { type Spec, WORK_KEYS, type Work, type WorkKind } from "./schema.js";

/** The keys of a kind of work, with those that it always has marked as required. */
type Keys<Always extends keyof Work, Optional extends keyof Work> = Required<Pick<Work, Always>> &
  Pick<Work, Optional>;

/** What each kind of work has once its workflow is checked and its names are resolved. */
export interface WorkByKind {
  agent: Keys<"agent", keyof typeof WORK_KEYS.agent | "history">;
  tool: Keys<"tool", "args">;
  code: Keys<"code", keyof typeof WORK_KEYS.code | "tools">;
  call: Pick<Work, "args" | "history"> & { call: Spec };
  ask: Keys<"ask", never>;
  map: Keys<"map" | "each", keyof typeof WORK_KEYS.map | "concurrency">;
  parallel: Keys<"parallel", "concurrency">;
  /** A node that does no work, and only routes. */
  junction: Work;
}

/** A piece of work with its kind, as a discriminated union. A spec marks the kind by which key is present. */
export type TypedWork<K extends keyof WorkByKind = keyof WorkByKind> = {
  [One in K]: { kind: One; work: WorkByKind[One] };
}[K];

/** The kinds whose key a piece of work has. `check` refuses work that has more than one. */
export function kindsOf(work: Work): WorkKind[] {
  return (Object.keys(WORK_KEYS) as WorkKind[]).filter((kind) => work[kind] !== undefined);
}

export function withKind(work: Work): TypedWork {
  return { kind: kindsOf(work)[0] ?? "junction", work } as TypedWork;
}
