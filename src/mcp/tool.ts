import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { Api } from "../api/api.js";
import type { Described } from "../api/arguments.js";
import type { Result } from "../spec/run/result.js";
import type { Host } from "./host.js";
import { inputSchemaOf } from "./schema.js";

export const TOOLSETS = [
  "agents",
  "memory",
  "threads",
  "usage",
  "limits",
  "prices",
  "models",
  "health",
] as const;
export type Toolset = (typeof TOOLSETS)[number];

/** Many hosts cut a call at 60 s. */
export const WAIT_SECONDS = { usual: 45, most: 3600 };

export type Arguments = Record<string, unknown>;

/** One call of a tool, while it is open. */
export interface Call {
  /** As this caller may use it. */
  api: Api;
  host: Host;
  /** Tells every client that has subscribed to the run. */
  onRunStopped: (result: Result) => void;
  /** Fires when the client gives up. That ends the call, and never a run. */
  signal: AbortSignal;
  /** When the call is due, by `performance.now()`, if it may take so many seconds or else the server's usual. */
  dueAt: (seconds?: number) => number;
  /** Tells a client that has asked for it how the work stands. */
  report: (progress: string) => void;
}

const ANNOTATIONS = {
  reads: { readOnlyHint: true, openWorldHint: false },
  adds: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  changes: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  /** It calls models, and whatever tools its agents have. */
  runs: { readOnlyHint: false },
} satisfies Record<string, Tool["annotations"]>;

export interface McpTool extends Described {
  name: string;
  does: keyof typeof ANNOTATIONS;
  /** The workflow that it runs, if it is one's own tool. */
  workflow?: string;
  /** It is served only with this toolset. */
  toolset?: Toolset;
  /** It is one of the agents' tools, and so subject to permissions. */
  isDirect?: boolean;
  call: (args: Arguments, call: Call) => Promise<CallToolResult>;
}

export function listing({ name, description, does, ...signature }: McpTool): Tool {
  return { name, description, inputSchema: inputSchemaOf(signature), annotations: ANNOTATIONS[does] };
}

export function textReply(text: string): CallToolResult {
  return { content: [{ type: "text", text }] };
}
