import { outputText, statusLine } from "../../api/result-text.js";
import type { Observer } from "../../runs/observer.js";
import type { RunEvent, TextEvent } from "../../spec/run/events.js";
import { type Result, usageText } from "../../spec/run/result.js";
import { showWarning } from "../execute.js";
import { note, noteRunIfOutputFails, print, stripControls } from "../terminal/output.js";
import { Progress } from "../terminal/progress.js";
import { askAtTerminal } from "../terminal/prompt.js";
import { detailsOf } from "../views/result.js";

/** Prints one turn, with its answer as it arrives. A single agent shows its tool calls, and a workflow its route. */
export async function showTurn(
  work: (observer: Observer) => Promise<Result>,
  { signal, isOneAgent }: { signal: AbortSignal; isOneAgent: boolean },
): Promise<void> {
  const progress = isOneAgent ? undefined : new Progress();
  let answer = "";
  let isLineOpen = false;
  const endLine = (): void => {
    if (isLineOpen) process.stdout.write("\n");
    isLineOpen = false;
  };
  const showText = ({ text, replaces }: TextEvent): void => {
    progress?.end();
    if (replaces) endLine();
    answer = replaces ? text : answer + text;
    process.stdout.write(stripControls(text));
    if (text) isLineOpen = !text.endsWith("\n");
  };
  const onEvent = (event: RunEvent): void => {
    // A question is put at the prompt, or shown with the result.
    if (event.type === "text") return event.kind === "answer" ? showText(event) : undefined;
    if (progress && !answer) return progress.onEvent(event);
    if (!["tool", "delay", "outage", "warning", "progress"].includes(event.type)) return;
    endLine();
    if (event.type === "tool") note(`  ${event.tool}${event.ok ? "" : " failed"}`, "dim");
    else if (event.type === "delay" || event.type === "outage") note(`  ${event.message}`, "dim");
    else showWarning(event);
  };
  const ask = process.stdin.isTTY ? askAtTerminal(progress) : undefined;
  const askUser: Observer["askUser"] = ask && ((...request) => (endLine(), ask(...request)));
  const result = await work({ signal, onEvent, streamText: process.stdout.isTTY, askUser }).finally(() => {
    endLine();
    progress?.end();
  });
  noteRunIfOutputFails(result.run);
  if (!answer) print(outputText(result.output));
  if (result.status === "done") return note(usageText(result.usage), "dim");
  if (result.status === "cancelled") return note("The turn was stopped. /resume continues it.", "yellow");
  note([statusLine(result), ...detailsOf(result)].join("\n"), "yellow");
  if (result.status === "waiting") note("/resume asks again, and /cancel discards the turn.", "dim");
}
