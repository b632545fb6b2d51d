/** Loading the tools takes longer than all else that a host waits for at the start, so the build writes down what they are. */
import { readFileSync, writeFileSync } from "node:fs";
import type { McpTool } from "./tool.js";

const FILE = new URL("../tools.json", import.meta.url);

export async function writeManifest(): Promise<void> {
  writeFileSync(FILE, JSON.stringify((await import("./tools/all.js")).fixedTools()));
}

/** Each loads its code when it is first called. */
export function readManifest(): McpTool[] {
  return (JSON.parse(readFileSync(FILE, "utf8")) as Omit<McpTool, "call">[]).map((listed) => {
    let loaded: Promise<McpTool> | undefined;
    const load = (): Promise<McpTool> =>
      (loaded ??= import("./tools/all.js").then(({ fixedTool }) => fixedTool(listed)));
    return { ...listed, call: async (args, call) => (await load()).call(args, call) };
  });
}
