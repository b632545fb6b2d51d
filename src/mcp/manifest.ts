/** Loading the tools would be most of the server's start-up time, so the build writes their descriptions to a file. */
import { readFileSync, writeFileSync } from "node:fs";
import type { McpTool } from "./tool.js";

const FILE = new URL("../tools.json", import.meta.url);

export async function writeManifest(): Promise<void> {
  writeFileSync(FILE, JSON.stringify((await import("./tools/all.js")).fixedTools()));
}

/** Reads the tools' descriptions. Their code is loaded when one of them is first called. */
export function readManifest(): McpTool[] {
  return (JSON.parse(readFileSync(FILE, "utf8")) as Omit<McpTool, "call">[]).map((listed) => ({
    ...listed,
    call: async (args, call) => (await import("./tools/all.js")).fixedTool(listed).call(args, call),
  }));
}
