import { existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hashOf } from "../files/hash.js";
import { isInside, isRealPathInside } from "../files/text.js";

export const TRUST_ADVICE = "If the files in this folder are yours, run: awf trust";

/** One file for each trusted folder, so that two processes never rewrite one list. */
function markOf(home: string, folder: string): string {
  return join(home, "trusted", hashOf(realpathSync(folder)));
}

export function isTrusted(home: string, folder: string): boolean {
  return existsSync(markOf(home, folder));
}

export function setTrust(home: string, folder: string, trusted: boolean): void {
  const mark = markOf(home, folder);
  if (!trusted) return rmSync(mark, { force: true });
  mkdirSync(dirname(mark), { recursive: true, mode: 0o700 });
  writeFileSync(mark, `${folder}\n`);
}

export const LEADS_OUT = `is a link that leads out of this folder. ${TRUST_ADVICE}`;

/** Whether a file is a link out of an untrusted launch folder, which could name any of the user's files. */
export function isStranger(
  file: string,
  place: { cwd: string; home: string; isTrusted: () => boolean },
): boolean {
  const { cwd, home } = place;
  return isInside(file, cwd) && !isInside(file, home) && !isRealPathInside(file, [cwd]) && !place.isTrusted();
}
