import { createInterface } from "node:readline";

/** Lines that arrive within this interval are treated as one pasted message. */
const PASTE_MS = 20;

/** Returns the next message, or undefined at the end of input. */
type Reader = (prompt: string) => Promise<string | undefined>;

/** Reads messages from the keyboard, or one per line from a pipe. */
export function createReader(): Reader {
  if (process.stdin.isTTY) return keyboardReader();
  const lines = createInterface({ input: process.stdin, crlfDelay: Infinity })[Symbol.asyncIterator]();
  return async () => (await lines.next()).value;
}

/** Opens readline only while it prompts, so that Ctrl-C and approval prompts work during a turn. */
function keyboardReader(): Reader {
  const options = { input: process.stdin, output: process.stderr, history: [], historySize: 200 };
  return (prompt) =>
    new Promise((resolve) => {
      const lines = createInterface({ ...options, prompt });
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
