import { type Dirent, readdirSync, realpathSync } from "node:fs";
import { join, relative } from "node:path";
import { globSync } from "tinyglobby";

/** Folders that link to each other have more paths than a walk could finish, so it enters each only this often. */
const MAX_VISITS = 20;

/** The files that match a glob. Links are followed, and a file that several paths lead to is listed once. */
export function globOnce(pattern: string, cwd: string, ignore: string[]): string[] {
  let hasLinks = false;
  const visits = new Map<string, number>();
  const list = (folder: string): Dirent[] => {
    const target = realpathSync.native(folder);
    const count = (visits.get(target) ?? 0) + 1;
    visits.set(target, count);
    const entries = count > MAX_VISITS ? [] : readdirSync(folder, { withFileTypes: true });
    hasLinks ||= entries.some((entry) => entry.isSymbolicLink());
    return entries;
  };
  const fs = { readdirSync: list as unknown as typeof readdirSync };
  const files = globSync(pattern, { cwd, absolute: true, expandDirectories: false, ignore, fs });
  if (!hasLinks) return files;

  // A file keeps the path that has no link in it, or else the first one.
  const realCwd = realpathSync.native(cwd);
  const pathByTarget = new Map<string, string>();
  for (const file of files.sort()) {
    const target = realpathSync.native(file);
    const isDirect = target === join(realCwd, relative(cwd, file));
    if (isDirect || !pathByTarget.has(target)) pathByTarget.set(target, file);
  }
  return [...pathByTarget.values()];
}
