import type { Caps } from "../spec/caps.js";
import { mergeCaps } from "../spec/caps.js";

/** Who makes a request. Relative paths start from its `cwd`. */
export type Caller =
  /** The user who runs awf, through the library, the command or the studio. */
  | { kind: "operator"; cwd: string }
  /** A client of `awf serve`, such as a host's model. It reads only inside `roots`, and no cap can pass its ceiling. */
  | { kind: "guest"; cwd: string; roots: readonly string[]; ceilings: Caps };

/** Merges caps, of which later ones win, and lowers them to a guest's ceilings. */
export function allowedCaps(caller: Caller, ...layers: (Caps | undefined)[]): Caps {
  const caps = mergeCaps(...layers);
  const ceilings = Object.entries(caller.kind === "guest" ? caller.ceilings : {}) as [keyof Caps, number][];
  for (const [name, ceiling] of ceilings) caps[name] = Math.min(caps[name] ?? ceiling, ceiling);
  return caps;
}
