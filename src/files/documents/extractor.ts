import { type ChildProcess, spawn } from "node:child_process";
import { join } from "node:path";
import { createMutex } from "../../spec/async.js";
import { AwfError } from "../../spec/errors.js";
import { PACKAGE_ROOT } from "../package.js";
import type { Extraction } from "./extracted.js";
import type { DocumentLimits } from "./limits.js";

const PROGRAM = join(PACKAGE_ROOT, "dist/readers/extract-process.js");
const IDLE_MS = 5000;
/** A file that took this long was large, and the memory that it leaves behind must not count against the next. */
const LARGE_FILE_MS = 2000;

/** Reads documents one at a time in a child process, which is started on demand and ends when it is idle. */
export class Extractor {
  readonly #inTurn = createMutex();
  #child: ChildProcess | undefined;
  #idle: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(private readonly limits: DocumentLimits) {}

  extract(file: string, signal?: AbortSignal): Promise<Extraction> {
    return this.#inTurn(async () => {
      signal?.throwIfAborted();
      this.#checkOpen();
      clearTimeout(this.#idle);
      const startedAt = performance.now();
      const done = await this.#ask(file, signal);
      this.#checkOpen();
      const wasLarge = performance.now() - startedAt > LARGE_FILE_MS;
      if (wasLarge || ("fault" in done && done.isTransient)) this.#stop();
      else this.#idle = setTimeout(() => this.#stop(), IDLE_MS).unref();
      return done;
    });
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#idle);
    this.#stop();
  }

  #checkOpen(): void {
    if (this.#isClosed)
      throw new AwfError("refused", "The runtime is closed, so it reads no more documents.");
  }

  #ask(file: string, signal?: AbortSignal): Promise<Extraction> {
    const child = this.#child?.connected ? this.#child : this.#start();
    const { seconds } = this.limits;
    return new Promise((resolve) => {
      const finish = (done: Extraction): void => {
        clearTimeout(timer);
        child.off("message", finish).off("error", onError).off("close", onClose);
        signal?.removeEventListener("abort", onAbort);
        resolve(done);
      };
      const fail = (fault: string): void => finish({ fault, isTransient: true });
      const onAbort = (): void => fail("reading it was cancelled");
      const onError = ({ message }: Error): void => fail(`its reader could not run (${message})`);
      const onClose = (code: number | null, killedBy: string | null): void =>
        fail(`its reader stopped with ${killedBy ?? `code ${code}`}`);
      // The timer also keeps this process alive, which the child does not.
      const timer = setTimeout(
        fail,
        1000 * seconds,
        `reading it takes longer than the limit of ${seconds} s`,
      );
      child.on("message", finish).on("error", onError).on("close", onClose);
      signal?.addEventListener("abort", onAbort);
      if (child.connected) child.send(file);
    });
  }

  #start(): ChildProcess {
    // The child parses files from anywhere, so it gets none of the keys in the environment.
    const child = spawn(process.execPath, [PROGRAM, JSON.stringify(this.limits)], {
      env: { ELECTRON_RUN_AS_NODE: "1", LD_LIBRARY_PATH: process.env.LD_LIBRARY_PATH },
      stdio: ["ignore", "ignore", "ignore", "ipc"],
      windowsHide: true,
    });
    child.on("error", () => {}).unref();
    child.channel?.unref();
    this.#child = child;
    return child;
  }

  #stop(): void {
    this.#child?.kill("SIGKILL");
    this.#child = undefined;
  }
}
