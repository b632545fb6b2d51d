import type { ChildProcessWithoutNullStreams } from "node:child_process";
import spawn from "cross-spawn";

export interface Group {
  child: ChildProcessWithoutNullStreams;
  /** Resolves once its output has ended, and rejects if it could not be started. */
  ended: Promise<{ code: number | null; signal: string | null }>;
  /** Asks all of its processes to end, and soon after kills them. */
  stop: () => void;
}

const GRACE_MS = 1000;

/** Starts a program with no shell, in a process group of its own, so that whatever it starts ends with it. */
export function startGroup(
  [program = "", ...args]: readonly string[],
  options: { cwd?: string; env: NodeJS.ProcessEnv },
): Group {
  const hasGroups = process.platform !== "win32";
  const child = spawn(program, args, {
    ...options,
    detached: hasGroups,
    windowsHide: true,
  }) as ChildProcessWithoutNullStreams;
  const send = (signal: NodeJS.Signals): void => {
    try {
      if (child.pid) process.kill(hasGroups ? -child.pid : child.pid, signal);
    } catch {
      // All of them have ended.
    }
  };
  const kill = (): void => send("SIGKILL");
  let timer: NodeJS.Timeout | undefined;
  process.setMaxListeners(process.getMaxListeners() + 1).on("exit", kill);
  child.stdin.on("error", () => {});
  child.once("exit", () => {
    kill();
    // A process that has left the group could hold the pipes open for ever.
    setTimeout(() => [child.stdout, child.stderr].map((pipe) => pipe.destroy()), GRACE_MS).unref();
  });
  const ended = new Promise<Awaited<Group["ended"]>>((resolve, reject) => {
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
