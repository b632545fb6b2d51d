/** Installs the protocol's own tools outside the project's dependencies. They need Node 22, whose folder INTEROP_NODE can name. */
import { execFileSync } from "node:child_process";
import { delimiter, dirname, join } from "node:path";
import { ROOT } from "../../support/command.js";

export const TOOLS = join(ROOT, "node_modules/.cache/interop");
export const PATH = [process.env.INTEROP_NODE ?? dirname(process.execPath), process.env.PATH].join(delimiter);
export const bin = (name: string) => join(TOOLS, name, "node_modules/.bin", name);

/** `command` is the program that the package has. Each gets a folder, since test files install at the same time. */
export function install(command: string, spec: string): void {
  execFileSync("npm", ["install", "--prefix", join(TOOLS, command), spec], { env: { ...process.env, PATH } });
}
