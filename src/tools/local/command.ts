import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import type { Readable } from "node:stream";
import { z } from "zod";
import { statOf } from "../../files/text.js";
import { createMutex } from "../../spec/async.js";
import { AwfError } from "../../spec/errors.js";
import { defineTool, type Tool } from "../../spec/tool.js";
import { plural } from "../../spec/values.js";
import type { CommandsConfig } from "../config.js";
import type { VariableLookup } from "../variables.js";
import { startProcessGroup } from "./process-group.js";
import { sandboxCliPath, sandboxedCommand } from "./sandbox.js";

/** How many characters are kept from the start, and from the end, of both stdout and stderr. */
const KEPT_LENGTH = 25_000;
const INHERITED_ENV = ["LANG", "LC_ALL", "TZ", "SYSTEMROOT", "PATHEXT"];

/** A sandboxed command can neither read nor write the `guarded` paths. */
export function commandTool(
  config: CommandsConfig,
  lookUp: VariableLookup,
  guarded: readonly string[],
): Tool {
  const { allow, folder } = config;
  const isSandboxed = sandboxCliPath(config) !== undefined;
  // Run one at a time: the sandbox creates placeholders for protected files, and removes them on exit.
  const withLock = isSandboxed ? createMutex() : <T>(work: () => Promise<T>): Promise<T> => work();
  const rules = `Allowed: ${allow.map((words) => JSON.stringify(words)).join(", ")}. A last "*" stands for any further arguments.`;
  const isAllowed = (command: string[]): boolean =>
    allow.some((words) => {
      const fixed = words.at(-1) === "*" ? words.slice(0, -1) : words;
      if (fixed === words && command.length !== words.length) return false;
      return fixed.every((word, index) => word === command[index]);
    });

  return defineTool({
    name: "run_command",
    description: `Runs a program, with no shell and ${isSandboxed ? "in a" : "no"} sandbox. ${rules}`,
    input: z.strictObject({
      command: z
        .array(z.string().max(100_000), "expected a list of words, and not a shell line")
        .min(1)
        .max(1000)
        .describe("The program, then each argument"),
    }),
    // The tool enforces its own timeout by killing the process, so the call's outcome is always known.
    timeout: 86_400,
    async run({ command }, { signal }) {
      if (!isAllowed(command))
        throw new AwfError("refused", `The command ${JSON.stringify(command)} is not allowed. ${rules}`);
      if (!statOf(folder)?.isDirectory())
        throw new AwfError("bad_setting", `There is no folder ${folder} to run commands in.`);
      const scratch = await mkdtemp(join(tmpdir(), "awf-"));
      try {
        const home = join(scratch, "home");
        await mkdir(home);
        const words = await sandboxedCommand(command, config, { scratch, home, guarded });
        return await withLock(() => run(words, config, environmentOf(config, lookUp, home), signal));
      } finally {
        await rm(scratch, { recursive: true, force: true });
      }
    },
  });
}

function environmentOf({ env }: CommandsConfig, lookUp: VariableLookup, home: string): NodeJS.ProcessEnv {
  // A relative PATH entry could resolve to a program that an agent has just written.
  const PATH = (lookUp("PATH") ?? process.env.PATH ?? "").split(delimiter).filter(isAbsolute).join(delimiter);
  const passed = [...INHERITED_ENV, ...env].flatMap((name) => (lookUp(name) ? [[name, lookUp(name)]] : []));
  return { HOME: home, TMPDIR: home, CLAUDE_CODE_TMPDIR: home, ...Object.fromEntries(passed), PATH };
}

async function run(
  words: string[],
  { folder, timeout }: CommandsConfig,
  env: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<string> {
  signal.throwIfAborted();
  const { child, ended, stop } = startProcessGroup(words, { cwd: folder, env });
  child.stdin.end();
  const [stdout, stderr] = [captureHeadAndTail(child.stdout), captureHeadAndTail(child.stderr)];
  const deadline = AbortSignal.timeout(timeout * 1000);
  for (const one of [deadline, signal]) one.addEventListener("abort", stop);
  const { code, signal: exitSignal } = await ended;
  signal.throwIfAborted();
  const output = [stdout(), stderr() && `stderr:\n${stderr()}`].filter(Boolean).join("\n");
  if (code === 0 && !deadline.aborted) return output || "It ended with 0, and printed nothing.";
  const ending = deadline.aborted
    ? `was stopped at its time-out of ${plural(timeout, "second")}`
    : `ended with ${code ?? exitSignal}`;
  throw new AwfError("tool", `The command ${ending}.${output && `\n${output}`}`);
}

function captureHeadAndTail(stream: Readable): () => string {
  let [head, tail, length] = ["", "", 0];
  stream.setEncoding("utf8").on("data", (text: string) => {
    const room = KEPT_LENGTH - head.length;
    head += text.slice(0, room);
    tail = (tail + text.slice(room)).slice(-KEPT_LENGTH);
    length += text.length;
  });
  return () =>
    `${head}${length > 2 * KEPT_LENGTH ? `\n[${length - 2 * KEPT_LENGTH} characters were dropped.]\n` : ""}${tail}`.toWellFormed();
}
