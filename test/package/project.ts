import { cpSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { workspace } from "../support/command.js";

const MODULES = join(process.env.TEST_PROJECT!, "node_modules");

/** A user's project with these files, in which the packed awf is installed and on the path. */
export function project(files: Record<string, string> = {}) {
  const space = workspace(
    { "package.json": '{ "type": "module" }', ...files },
    { PATH: `${join(MODULES, ".bin")}${delimiter}${process.env.PATH}` },
  );
  symlinkSync(MODULES, join(space.cwd, "node_modules"));
  const sh = (line: string, env = {}) => {
    const { child, ended } = space.launch("bash", ["-c", line], env);
    child.stdin.end();
    return ended;
  };
  return {
    ...space,
    sh,
    copy: (from: string, to: string) => cpSync(from, join(space.cwd, to), { recursive: true }),
  };
}

export const TSC = "tsc --strict --skipLibCheck --module nodenext --target es2023 --types node";
