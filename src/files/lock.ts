import { accessSync, constants, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { hashOf } from "./hash.js";
import { statOf } from "./text.js";

/** A lock is held for only one write, so an older lock was left by a process that was killed. */
const STALE_MS = 3000;

/** Runs `work` while holding a lock that keeps other awf processes from writing the file. */
export function withLock<T>(file: string, work: () => T): T {
  const lock = lockFileOf(file);
  while (!tryLock(lock)) {
    // Another process may have replaced the stale lock with its own, so it is checked again under a second lock.
    if (isStale(lock)) withLock(lock, () => isStale(lock) && rmSync(lock, { force: true }));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1 + Math.random() * 5);
  }
  try {
    return work();
  } finally {
    rmSync(lock, { force: true });
  }
}

/** The same for work that waits, such as a request. A lock that is older than `staleMs` is taken over. */
export async function withSlowLock<T>(file: string, staleMs: number, work: () => Promise<T>): Promise<T> {
  const lock = lockFileOf(file);
  while (!tryLock(lock)) {
    if (isStale(lock, staleMs)) withLock(lock, () => isStale(lock, staleMs) && rmSync(lock, { force: true }));
    await sleep(50);
  }
  return work().finally(() => rmSync(lock, { force: true }));
}

function lockFileOf(file: string): string {
  return join(sharedFolder(), `awf-${hashOf(file)}.lock`);
}

/** `tmpdir()` follows a variable, which a host's child process and a terminal do not always share. */
function sharedFolder(): string {
  try {
    accessSync("/tmp", constants.W_OK);
    return "/tmp";
  } catch {
    return tmpdir();
  }
}

function isStale(lock: string, staleMs = STALE_MS): boolean {
  const lockedAt = statOf(lock)?.mtimeMs;
  return lockedAt !== undefined && Math.abs(Date.now() - lockedAt) > staleMs;
}

function tryLock(lock: string): boolean {
  try {
    writeFileSync(lock, "", { flag: "wx" });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") return false;
    throw error;
  }
}
