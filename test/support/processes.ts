import { execFileSync } from "node:child_process";

/** Those of these processes that are still at work. One that only waits to be reaped is not. */
export function alive(pids: (string | number)[]) {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,stat="], { encoding: "utf8" })
    .split("\n")
    .map((row) => row.trim().split(/\s+/));
  return pids.filter((pid) => rows.some(([id, state]) => id === String(pid) && !state.startsWith("Z")));
}
