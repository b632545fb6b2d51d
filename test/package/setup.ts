import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Installs the packed package into a project of its own, with none of the optional packages, and another zod than awf's. */
export default function setup() {
  const project = realpathSync(mkdtempSync(join(tmpdir(), "awf-package-")));
  const npm = (cwd, ...args) =>
    execFileSync("npm", [...args, "--ignore-scripts", "--silent"], { cwd, encoding: "utf8" });
  const tarball = npm(".", "pack", "--pack-destination", project).trim().split("\n").at(-1);
  const locked = (name) =>
    `${name}@${JSON.parse(readFileSync(`node_modules/${name}/package.json`, "utf8")).version}`;
  writeFileSync(join(project, "package.json"), '{ "type": "module", "private": true }');
  npm(
    project,
    "install",
    `./${tarball}`,
    "zod@4.3",
    "@langchain/langgraph@1",
    "@langchain/core@1",
    "langchain@1",
    ...["better-sqlite3", "typescript", "@types/node"].map(locked),
  );
  // Compiling SQLite's binding again would take minutes. Version 13 comes compiled.
  const binding = "node_modules/better-sqlite3/build/Release/better_sqlite3.node";
  if (existsSync(binding)) cpSync(binding, join(project, binding));
  process.env.TEST_PROJECT = project;
  return () => rmSync(project, { recursive: true, force: true });
}
