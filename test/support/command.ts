import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { databaseFor, folder } from "./scratch.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BIN = join(ROOT, "dist/bin/awf.js");

/** A launch folder and a home of their own, for running the built command in child processes. */
export function workspace(files: Record<string, string | Buffer> = {}, env: Record<string, string> = {}) {
  const cwd = folder(files);
  const home = folder();
  const environment = {
    PATH: process.env.PATH ?? "",
    HOME: home,
    AWF_HOME: home,
    AWF_DATABASE_URL: databaseFor(home) ?? "",
    AWF_RETRIES: "0",
    ...env,
  };

  const launch = (program: string, args: string[], more: Record<string, string> = {}) => {
    const child = spawn(program, args, { cwd, env: { ...environment, ...more } });
    onTestFinished(() => void child.kill("SIGKILL"));
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
    const ended = once(child, "close").then(([code]) => ({
      code,
      ...output,
      json: () => JSON.parse(output.stdout),
    }));
    return { child, output, ended };
  };
  const start = (args: string[], more?: Record<string, string>) =>
    launch(process.execPath, [BIN, ...args], more);
  const awf = (args: string[], more?: Record<string, string>) => start(args, more).ended;
  return { cwd, home, environment, launch, start, awf };
}
