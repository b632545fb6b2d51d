import type { Command } from "commander";
import { z } from "zod";
import { signatureOf } from "../../api/arguments.js";
import { TOOLSETS, WAIT_SECONDS } from "../../mcp/tool.js";
import { contextSchema } from "../../settings/run-context.js";
import { addFlags } from "../flags.js";

const text = z.string().min(1);
const toolset = z.enum([...TOOLSETS, "all"]).meta({ format: "name" });

export const serviceSchema = z.object({
  allowDir: z.array(text).default([]).describe("A folder whose files callers may name"),
  toolsets: z
    .array(toolset)
    .default([])
    .describe(`More tools: ${toolset.options.join(", ")}`),
  waitSeconds: z
    .number()
    .min(0)
    .max(WAIT_SECONDS.most)
    .default(WAIT_SECONDS.usual)
    .describe("How long a tool call waits for its run, unless the call sets waitSeconds"),
});

export const httpSchema = z.object({
  host: text
    .default("127.0.0.1")
    .describe("The address to listen on. Any address other than loopback requires AWF_SERVER_TOKEN"),
  port: z.int().min(0).max(65_535).default(7467).describe("The port, or 0 for any free one"),
  path: z
    .string()
    .regex(
      /^\/(?!(sse|messages|a2a|healthz|readyz)\/?$|v1\/)[\w~/-]*$/,
      "expected a path such as /mcp, other than /sse, /messages, /a2a, /healthz, /readyz and those in /v1/",
    )
    .default("/mcp")
    .describe("Where MCP is served"),
  publish: z
    .array(text.meta({ format: "name" }))
    .default([])
    .describe("A workflow to publish as a skill over A2A"),
  allowHost: z
    .array(text)
    .default([])
    .describe("A host name that clients may use for this server, such as a proxy's"),
  allowOrigin: z
    .array(text)
    .default([])
    .describe("The origin of a web page that may call this server, such as https://app.example.com"),
  idleSeconds: z
    .number()
    .min(0.1)
    .max(604_800)
    .default(1800)
    .describe("How long an idle client's session is kept"),
});

/** Adds the server flags that apply to every transport. `awf install` passes them on to `awf serve`. */
export function addServerFlags(command: Command): void {
  const { docs, vault, vaultWrite, namespace, caps, account } = contextSchema.shape;
  const served = serviceSchema.extend({ docs, vault, vaultWrite, namespace });
  addFlags(command, signatureOf(served), "What it serves:");
  addFlags(command, signatureOf(z.object({ caps, account })), "Limits on every caller's run:");
}
