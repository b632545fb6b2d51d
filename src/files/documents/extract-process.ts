/**
 * The program that `Extractor` starts. A thread's own limits do not cover the buffers that a file unpacks
 * into, so this process watches its whole memory while the thread works. It also ends when its parent does.
 */
import { Worker } from "node:worker_threads";
import type { Extraction } from "./extracted.js";
import { type DocumentLimits, exceedsMb } from "./limits.js";

const MEMORY_CHECK_MS = 50;

const limits: DocumentLimits = JSON.parse(process.argv[2] ?? "");
const tooLarge = `reading it takes more memory than the limit of ${limits.memoryMb} MB`;

/** A signal ends the process at once, whereas an exit would wait for the thread. */
function end(): void {
  process.kill(process.pid, "SIGKILL");
}

function giveUp(fault: string): void {
  process.send?.({ fault, isTransient: true } satisfies Extraction, end);
}

const thread = new Worker(new URL("extract-thread.js", import.meta.url), {
  workerData: limits,
  resourceLimits: { maxOldGenerationSizeMb: limits.memoryMb },
});
thread.on("message", (done: Extraction) => process.send?.(done));
thread.on("error", ({ code, message }: NodeJS.ErrnoException) =>
  giveUp(code === "ERR_WORKER_OUT_OF_MEMORY" ? tooLarge : `its reader failed (${message})`),
);
process.on("message", (file) => thread.postMessage(file));
process.on("disconnect", end);
// Ctrl-C in a terminal reaches this process too, but the parent decides what stops.
process.on("SIGINT", () => {});
setInterval(() => exceedsMb(process.memoryUsage.rss(), limits.memoryMb) && giveUp(tooLarge), MEMORY_CHECK_MS);
