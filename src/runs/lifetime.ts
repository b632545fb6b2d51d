import { AwfError } from "../spec/errors.js";

/** Runs before tracked work is stopped. It returns what to wait for after that. */
type ShutdownHook = () => Promise<() => Promise<void>>;

/** Tracks a runtime's work, so that closing the runtime stops that work and waits for it. */
export class Lifetime {
  readonly #tracked = new Map<AbortController, Promise<unknown>>();
  readonly #hooks: ShutdownHook[] = [];
  #closed: Promise<void> | undefined;

  constructor(private readonly releaseResources: () => Promise<void>) {}

  async track<T>(work: (stop: AbortController) => Promise<T>): Promise<T> {
    if (this.#closed) throw new AwfError("refused", "This runtime is closed. Create another.");
    const stop = new AbortController();
    const done = work(stop);
    this.#tracked.set(stop, done);
    return done.finally(() => this.#tracked.delete(stop));
  }

  get isClosed(): boolean {
    return this.#closed !== undefined;
  }

  beforeClose(hook: ShutdownHook): void {
    this.#hooks.push(hook);
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  async #close(): Promise<void> {
    const afterwards = this.#hooks.length > 0 ? await Promise.all(this.#hooks.map((hook) => hook())) : [];
    for (const stop of this.#tracked.keys()) stop.abort(new AwfError("closed", "Its runtime was closed."));
    await Promise.allSettled([...this.#tracked.values(), ...afterwards.map((wait) => wait())]);
    await this.releaseResources();
  }
}
