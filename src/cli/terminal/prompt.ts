import { createInterface } from "node:readline/promises";
import type { AskUser } from "../../runs/observer.js";
import { describeCall } from "../../spec/run/waiting.js";
import { note } from "./output.js";
import type { Progress } from "./progress.js";

/** Prompts the user at the terminal. Ctrl-C, Ctrl-D or an empty line leaves the request waiting. */
export function askAtTerminal(progress: Progress | undefined): AskUser {
  let isInputClosed = false;
  const ask = async (prompt: string): Promise<string> => {
    const lines = createInterface({ input: process.stdin, output: process.stderr });
    const closed = new Promise<undefined>((resolve) => lines.once("close", resolve));
    const line = await Promise.race([lines.question(prompt).catch(() => undefined), closed]);
    lines.close();
    isInputClosed = line === undefined;
    return line?.trim() ?? "";
  };

  const askUser: AskUser = async (waiting, { refusal }) => {
    const { id } = waiting;
    if (isInputClosed) return undefined;
    if (waiting.kind === "question") {
      note(refusal ?? `\n${waiting.question.trim()}`, "yellow");
      const text = await ask("Your answer, or Enter for later: ");
      return text ? { id, kind: "question", value: text } : undefined;
    }
    // The user has to look up whether a lost call took effect, so a yes/no prompt is not offered for that.
    if (waiting.kind !== "approval") return undefined;
    note(`\nThe run wants to call: ${describeCall(waiting)}`, "yellow");
    for (;;) {
      const choice = await ask("Approve? y, n, or Enter for later: ");
      if (choice === "") return undefined;
      if (/^y(es)?$/i.test(choice)) return { id, kind: "approval", value: { approved: true } };
      if (!/^no?$/i.test(choice)) continue;
      const reason = (await ask("The reason, if any: ")) || undefined;
      return { id, kind: "approval", value: { approved: false, reason } };
    }
  };
  return (...request) => progress?.pauseFor(() => askUser(...request)) ?? askUser(...request);
}
