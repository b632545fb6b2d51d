/** A guest is a caller that is not the user, such as a host's model. What the user has set binds it. */

import type { Engine } from "../api/open.js";
import { type Caps, mergeCaps } from "../spec/caps.js";
import type { RunOptions } from "../store/runs/run.js";

/** The user can raise the caps in the settings. For a guest they are ceilings. */
export function allowedCaps({ place, settings }: Engine, ...layers: (Caps | undefined)[]): Caps {
  const caps = mergeCaps(...layers);
  const ceilings = Object.entries(place.roots ? settings.caps : {}) as [keyof Caps, number][];
  for (const [name, ceiling] of ceilings) caps[name] = Math.min(caps[name] ?? ceiling, ceiling);
  return caps;
}

/** The user can widen the queue of requests for a run. A guest can only where the settings leave it at its default. */
export function allowedInFlight({ settings }: Engine, { isGuest }: RunOptions, wanted: number): number {
  const isBound = isGuest && settings.sources.some(({ values }) => values.maxInFlight !== undefined);
  return Math.max(settings.policy.maxInFlight, isBound ? 0 : wanted);
}
