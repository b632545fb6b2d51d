import { createInterface } from "node:readline";

/** A paste comes as lines with hardly any time between them. */
const PASTE_MS = 20;

/** Gives the next message, or nothing once the person has left. */
export type Reader = (prompt: string) => Promise<string | undefined>;

/** From a pipe, each line is a message. */
export function reader(): Reader {
  if (process.stdin.isTTY) return atKeyboard([]);
  const lines = createInterface({ input: process.stdin, crlfDelay: Infinity })[Symbol.asyncIterator]();
  return async () => (await lines.next()).value;
}

/** It holds the terminal only while it asks, so that Ctrl-C and approvals reach a turn. */
function atKeyboard(history: string[]): Reader {
  return (prompt) =>
    new Promise((resolve) => {
      const lines = createInterface({
        input: process.stdin,
        output: process.stderr,
        prompt,
        history,
        historySize: 200,
      });
      const typed: string[] = [];
      let timer: NodeJS.Timeout | undefined;
      lines.on("line", (line) => {
        typed.push(line);
        clearTimeout(timer);
        timer = setTimeout(() => lines.close(), PASTE_MS);
      });
      lines.on("SIGINT", () => {
        if (lines.line === "") return lines.close();
        lines.write(null, { ctrl: true, name: "e" });
        lines.write(null, { ctrl: true, name: "u" });
      });
      lines.on("close", () => {
        if (typed.length === 0 || lines.line) process.stderr.write("\n");
        resolve(typed.length > 0 ? [...typed, lines.line].join("\n") : undefined);
      });
      lines.prompt();
    });
}
