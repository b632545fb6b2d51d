import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { AwfError, messageOf } from "../spec/errors.js";

/** Makes a file that only the user can read, or says at once why it cannot be written. */
export function checkWritable(file: string, setting: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(file, "", { mode: 0o600 });
  } catch (error) {
    throw new AwfError("bad_setting", `Bad setting ${setting}: ${messageOf(error)}.`);
  }
}
