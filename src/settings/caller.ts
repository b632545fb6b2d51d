import { type Caps, mergeCaps } from "../spec/caps.js";

/** Who makes a request. Relative paths start from its `cwd`. */
export type Caller =
  /** The user who runs awf, through the library, the command or the studio. */
  | { kind: "operator"; cwd: string }
  /** A client of `awf serve`, such as a host's model. It reads only inside `roots`, and its caps cannot exceed `ceilings`. */
  | { kind: "guest"; cwd: string; roots: readonly string[]; ceilings: Caps };

/** Merges sets of caps, with later ones winning, and lowers the result to a guest's ceilings. */
export function allowedCaps(caller: Caller, ...layers: (Caps | undefined)[]): Caps {
  return lowerCaps(mergeCaps(...layers), caller.kind === "guest" ? caller.ceilings : {});
}

/** Returns the lower of each cap and its ceiling. A cap that is not set takes the ceiling's value. */
export function lowerCaps(caps: Caps, ceilings: Caps): Caps {
  const lowered = { ...caps };
  for (const [name, ceiling] of Object.entries(ceilings) as [keyof Caps, number][])
    lowered[name] = Math.min(caps[name] ?? ceiling, ceiling);
  return lowered;
}
