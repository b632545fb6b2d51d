import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { AwfError, messageOf } from "../spec/errors.js";

/** Creates the file, readable only by the user, so that an unwritable path fails early. */
export function checkWritable(file: string, setting: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    appendFileSync(file, "", { mode: 0o600 });
  } catch (error) {
    throw new AwfError("bad_setting", `Bad setting ${setting}: ${messageOf(error)}.`);
  }
}
