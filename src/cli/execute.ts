import { perform } from "../api/api.js";
import type { Engine, RuntimeOptions } from "../api/open.js";
import type { Caller, OperationName } from "../operations/table.js";
import type { RunEvent } from "../spec/run/events.js";
import type { Result } from "../spec/run/result.js";
import { interruption } from "./interruption.js";
import { note, print } from "./terminal/output.js";
import { Progress } from "./terminal/progress.js";
import { VIEWS } from "./views/table.js";
import type { View } from "./views/view.js";

/** Opens an engine for one command. It is loaded only now, so that help and usage errors are quick. */
export async function withEngine(
  options: RuntimeOptions,
  work: (engine: Engine) => Promise<void>,
): Promise<void> {
  const engine = (await import("../api/open.js")).openEngine(options);
  try {
    await work(engine);
  } finally {
    await engine.close();
  }
}

/** Performs an operation, shows its output, and sets the exit code. */
export function execute(
  name: OperationName,
  input: object,
  json: boolean,
  options: RuntimeOptions = {},
): Promise<void> {
  const view = VIEWS[name] as View;
  const signal = view.drives ? interruption() : undefined;
  // Ending by exit, and not by the signal, ends the processes that a tool has started too.
  if (view.command.startsWith("tools")) interruption().addEventListener("abort", () => process.exit(130));
  return withEngine(options, async (engine) => {
    const progress = view.drives && (!json || process.stderr.isTTY) ? new Progress() : undefined;
    const caller = {
      signal,
      onEvent: progress?.onEvent ?? (view.drives ? undefined : showWarning),
      tokens: progress?.isLive,
    };
    const isAttended = view.drives && !json && process.stdin.isTTY && process.stderr.isTTY;
    const output = await perform(engine, name, input, caller)
      .then((first) =>
        isAttended && "status" in (first as object)
          ? attendAtTerminal(engine, first as Result, caller, progress)
          : first,
      )
      .finally(() => progress?.end());
    if (json) print(JSON.stringify(output, null, 2));
    else view.show(output, { ...input });
    process.exitCode = view.exitCode?.(output) ?? 0;
  });
}

export async function attendAtTerminal(
  engine: Engine,
  result: Result,
  caller: Caller,
  progress: Progress | undefined,
): Promise<Result> {
  const [{ attend }, { atTerminal }] = await Promise.all([
    import("../runs/attend.js"),
    import("./terminal/prompt.js"),
  ]);
  const person = atTerminal();
  return attend(
    engine,
    result,
    (...request) => progress?.aside(() => person(...request)) ?? person(...request),
    caller,
  );
}

export function showWarning(event: RunEvent): void {
  if (event.type === "warning") note(event.message, "yellow");
}
