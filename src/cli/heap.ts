import { setFlagsFromString } from "node:v8";

/**
 * By default, V8 lets the heap grow to four times its live data before it collects garbage. For a run over a long
 * list that is hundreds of megabytes. Only a process that exists for one run changes this, and never the library.
 */
export function collectGarbageSooner(): void {
  setFlagsFromString("--heap-growing-percent=30");
}
