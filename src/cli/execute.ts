import type { Api } from "../api/api.js";
import { openApi, type RuntimeOptions } from "../api/open.js";
import { messageWithCommand } from "../api/remedy-commands.js";
import type { OperationName } from "../operations/all.js";
import type { Emit, RunEvent } from "../spec/run/events.js";
import { isRecord } from "../spec/values.js";
import { collectGarbageSooner } from "./heap.js";
import { shutdownSignal } from "./signals.js";
import { BatchLines } from "./terminal/batch-lines.js";
import { note, noteRunIfOutputFails, print } from "./terminal/output.js";
import { Progress } from "./terminal/progress.js";
import { askAtTerminal } from "./terminal/prompt.js";
import { VIEWS } from "./views/all.js";
import type { View } from "./views/view.js";

/** Opens a runtime for one command, and closes it afterwards. */
export async function withApi(options: RuntimeOptions, work: (api: Api) => Promise<void>): Promise<void> {
  const api = openApi(options);
  try {
    await work(api);
  } finally {
    await api.close();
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
  if (view.executesRun) collectGarbageSooner();
  const signal = view.executesRun ? shutdownSignal() : undefined;
  // Calling exit, instead of dying from the signal, also ends the child processes that a tool has started.
  if (view.command.startsWith("tools")) shutdownSignal().addEventListener("abort", () => process.exit(130));
  return withApi(options, async (api) => {
    const progress = view.executesRun && (!json || process.stderr.isTTY) ? new Progress() : undefined;
    const isInteractive = view.executesRun && !json && process.stdin.isTTY && process.stderr.isTTY;
    const observer = {
      signal,
      leavesBatch: true,
      onEvent: progress?.onEvent ?? (view.executesRun ? undefined : noteWarnings()),
      tokens: progress?.isLive,
      askUser: isInteractive ? askAtTerminal(progress) : undefined,
    };
    const output = await api.perform(name, input, observer).finally(() => progress?.end());

    if (view.executesRun && isRecord(output) && typeof output.run === "string")
      noteRunIfOutputFails(output.run);
    if (json) print(JSON.stringify(view.asJson?.(output) ?? output, null, 2));
    else view.show(output, { ...input });
    const hasLeftBatch = signal?.aborted && isRecord(output) && output.code === "batch";
    process.exitCode = hasLeftBatch ? 130 : (view.exitCode?.(output) ?? 0);
  });
}

/** For a command that has no display of progress. `awf wait` still says how a run's batches are getting on. */
function noteWarnings(): Emit {
  const batchLines = new BatchLines();
  return (event) => {
    if (event.type !== "batch") return showWarning(event);
    for (const line of batchLines.linesFor(event)) note(line, "dim");
  };
}

export function showWarning(event: RunEvent): void {
  if (event.type === "warning") note(messageWithCommand(event), "yellow");
  else if (event.type === "progress") note(event.message, "dim");
}
