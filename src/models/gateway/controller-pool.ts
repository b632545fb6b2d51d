import { getEventListeners } from "node:events";

/**
 * Reuses the abort controllers of requests that have been answered. On Node 20, each new signal leaves about 1 KB
 * that only a full garbage collection frees, so a long map would grow by that much for every item.
 */
export class ControllerPool {
  readonly #idle: AbortController[] = [];

  take(): AbortController {
    return this.#idle.pop() ?? new AbortController();
  }

  /** Some clients leave their listeners on a signal, and such a controller is not used again. */
  giveBack(controller: AbortController): void {
    const { signal } = controller;
    if (!signal.aborted && getEventListeners(signal, "abort").length === 0) this.#idle.push(controller);
  }
}
