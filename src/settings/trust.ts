import { existsSync, mkdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { hashOf } from "../files/hash.js";
import { isInside, isRealPathInside } from "../files/text.js";

export const TRUST_ADVICE = "If the files in this folder are yours, run: awf trust";

/** Each trusted folder has its own marker file, so that two processes never rewrite the same list. */
function markerFile(home: string, folder: string): string {
  return join(home, "trusted", hashOf(realpathSync(folder)));
}

export function isTrusted(home: string, folder: string): boolean {
  return existsSync(markerFile(home, folder));
}

export function setTrust(home: string, folder: string, trusted: boolean): void {
  const marker = markerFile(home, folder);
  if (!trusted) return rmSync(marker, { force: true });
  mkdirSync(dirname(marker), { recursive: true, mode: 0o700 });
  writeFileSync(marker, `${folder}\n`);
}

export const UNTRUSTED_LINK = `is a link that leads out of this folder. ${TRUST_ADVICE}`;

/** Whether a file is a symlink out of an untrusted launch folder. It could point at any of the user's files. */
export function isUntrustedLink(
  file: string,
  settings: { cwd: string; home: string; isTrusted: () => boolean },
): boolean {
  const { cwd, home } = settings;
  const leadsOut = isInside(file, cwd) && !isInside(file, home) && !isRealPathInside(file, [cwd]);
  return leadsOut && !settings.isTrusted();
}
