import type { ChildProcessWithoutNullStreams } from "node:child_process";
import spawn from "cross-spawn";

export interface ProcessGroup {
  child: ChildProcessWithoutNullStreams;
  /** Resolves when the program's output closes, and rejects if the program could not be started. */
  ended: Promise<{ code: number | null; signal: string | null }>;
  /** Sends SIGTERM to the whole group, and SIGKILL after a grace period. */
  stop: () => void;
}

const GRACE_MS = 1000;

/** Starts a program without a shell, in its own process group, so that its children end with it. */
export function startProcessGroup(
  [program = "", ...args]: readonly string[],
  options: { cwd?: string; env: NodeJS.ProcessEnv },
): ProcessGroup {
  const hasGroups = process.platform !== "win32";
  const spawnOptions = { ...options, detached: hasGroups, windowsHide: true };
  const child = spawn(program, args, spawnOptions) as ChildProcessWithoutNullStreams;
  const send = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid) process.kill(hasGroups ? -child.pid : child.pid, signal);
    } catch {
      // The whole group has already exited.
    }
  };
  const kill = (): void => send("SIGKILL");
  let timer: NodeJS.Timeout | undefined;
  process.setMaxListeners(process.getMaxListeners() + 1).on("exit", kill);
  child.stdin.on("error", () => {});
  child.once("exit", () => {
    kill();
    // A process that has left the group could hold the pipes open forever.
    setTimeout(() => [child.stdout, child.stderr].map((pipe) => pipe.destroy()), GRACE_MS).unref();
  });
  const ended = new Promise<Awaited<ProcessGroup["ended"]>>((resolve, reject) => {
    child.once("error", reject).once("close", (code, signal) => resolve({ code, signal }));
  }).finally(() => {
    clearTimeout(timer);
    process.off("exit", kill).setMaxListeners(process.getMaxListeners() - 1);
  });
  const stop = (): void => {
    if (child.exitCode !== null || child.signalCode !== null) return;
    send("SIGTERM");
    timer ??= setTimeout(kill, GRACE_MS);
  };
  return { child, ended, stop };
}
