import { outputText, statusLine } from "../../api/result-text.js";
import type { Observer } from "../../runs/observer.js";
import type { RunEvent } from "../../spec/run/events.js";
import { type Result, usageText } from "../../spec/run/result.js";
import { showWarning } from "../execute.js";
import { note, noteRunIfOutputFails, print, stripControls } from "../terminal/output.js";
import { Progress } from "../terminal/progress.js";
import { askAtTerminal } from "../terminal/prompt.js";
import { detailsOf } from "../views/result.js";

/** Prints one turn. A single agent's reply is streamed along with its tool calls. A workflow shows its route. */
export async function showTurn(
  work: (observer: Observer) => Promise<Result>,
  { signal, isOneAgent }: { signal: AbortSignal; isOneAgent: boolean },
): Promise<void> {
  const progress = isOneAgent ? undefined : new Progress();
  let streamed = "";
  let lastReply = "";
  const endLine = (): void => {
    if (streamed && !streamed.endsWith("\n")) process.stdout.write("\n");
    [lastReply, streamed] = [streamed || lastReply, ""];
  };
  const onEvent = (event: RunEvent): void => {
    if (event.type === "token") {
      const text = streamed ? event.text : event.text.trimStart();
      streamed += text;
      process.stdout.write(stripControls(text));
      return;
    }
    endLine();
    if (event.type === "tool") note(`  ${event.tool}${event.ok ? "" : " failed"}`, "dim");
    else if (event.type === "delay" || event.type === "outage") note(`  ${event.message}`, "dim");
    else showWarning(event);
  };
  const askUser = process.stdin.isTTY ? askAtTerminal(progress) : undefined;
  const observer = { signal, onEvent: progress?.onEvent ?? onEvent, tokens: process.stdout.isTTY, askUser };
  const result = await work(observer).finally(() => {
    endLine();
    progress?.end();
  });
  const output = outputText(result.output);
  noteRunIfOutputFails(result.run);
  if (output.trim() !== lastReply.trim()) print(output);
  if (result.status === "done") return note(usageText(result.usage), "dim");
  if (result.status === "cancelled") return note("Stopped. /resume goes on with it.", "yellow");
  note([statusLine(result), ...detailsOf(result)].join("\n"), "yellow");
  if (result.status === "waiting") note("/resume asks again, and /cancel drops the turn.", "dim");
}
