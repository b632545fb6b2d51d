import type { Api } from "../api/api.js";
import type { DescribedSignature } from "../api/arguments.js";
import type { Result } from "../spec/run/result.js";
import type { Host } from "./host.js";
import type { InputSchema, ToolResult } from "./protocol.js";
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

/** Many hosts time out a call after 60 s. */
export const WAIT_SECONDS = { usual: 45, most: 3600 };

export type Arguments = Record<string, unknown>;

/** A tool call that is in progress. */
export interface Call {
  /** The API, with this client as its guest. */
  api: Api;
  host: Host;
  /** Notifies every client that has subscribed to the run. */
  onRunStopped: (result: Result) => void;
  /** Called with the state of the run that the call's reply tells of. */
  onReply?: (result: Result) => void;
  /** Aborts when the client abandons the call. That never stops a run. */
  signal: AbortSignal;
  /** The call's deadline as a `performance.now()` time. `seconds` defaults to the server's `waitSeconds`. */
  dueAt: (seconds?: number) => number;
  /** Sends a progress notification, if the client asked for them. */
  report: (progress: string) => void;
}

const ANNOTATIONS = {
  reads: { readOnlyHint: true, openWorldHint: false },
  adds: { readOnlyHint: false, destructiveHint: false, openWorldHint: false },
  changes: { readOnlyHint: false, destructiveHint: true, openWorldHint: false },
  /** For a tool that starts a run, which calls models and whatever tools its agents have. */
  runs: { readOnlyHint: false },
};

export interface McpTool extends DescribedSignature {
  name: string;
  does: keyof typeof ANNOTATIONS;
  /** Set on a workflow's own tool, to the name of that workflow. */
  workflow?: string;
  /** The tool is served only if this toolset is enabled. */
  toolset?: Toolset;
  /** Whether this is an agent tool that the host calls directly. Such tools are subject to permissions. */
  isDirect?: boolean;
  call: (args: Arguments, call: Call) => Promise<ToolResult>;
}

export function toolDefinition({ name, description, does, ...signature }: McpTool): {
  name: string;
  description: string;
  inputSchema: InputSchema;
  annotations: object;
} {
  return { name, description, inputSchema: inputSchemaOf(signature), annotations: ANNOTATIONS[does] };
}

export function textReply(text: string): ToolResult {
  return { content: [{ type: "text", text }] };
}
