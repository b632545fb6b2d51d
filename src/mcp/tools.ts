import type { CallToolResult, Tool } from "@modelcontextprotocol/sdk/types.js";
import { BUILT_IN } from "../graphs/catalog.js";
import { runArguments, type Signature, signatureOf, workflowSignature } from "../runtime/arguments.js";
import { attend } from "../runtime/attend.js";
import type { Engine } from "../runtime/engine.js";
import { type Caller, OPERATIONS } from "../runtime/operations.js";
import { perform } from "../runtime/perform.js";
import { outputText, statusLine } from "../runtime/report.js";
import { AwfError, choices } from "../spec/errors.js";
import type { Fields } from "../spec/fields.js";
import { permissionFor } from "../spec/permissions.js";
import type { Result } from "../spec/result.js";
import { parametersOf } from "../spec/tool.js";
import { asText } from "../spec/values.js";
import { describeWait } from "../spec/waiting.js";
import type { HostUser } from "./elicit.js";

export interface McpTool extends Tool {
  call: (args: Record<string, unknown>, caller: Caller, user: HostUser) => Promise<CallToolResult>;
}

/** The options of a run that a host's model may set. */
const RUN_OPTIONS = [
  "thread",
  "docs",
  "namespace",
  "model",
  "effort",
  "concurrency",
  "maxCalls",
  "maxTokens",
  "maxUsd",
  "timeout",
];

/** The tools that a host's model may call itself. All others are for agents. */
const SERVED = /^(knowledge_search|calculator|draft_brief|memory_(recall|store)|vault_\w+)$/;

/** What a built-in tool's caller may choose, which inside a run is fixed. */
const TOOL_OPTIONS: Record<string, string[]> = {
  knowledge_search: ["docs"],
  memory_recall: ["namespace"],
  memory_store: ["namespace"],
};

export function mcpTools(engine: Engine): McpTool[] {
  const workflows = Object.entries(BUILT_IN).map(([name, entry]) => {
    const signature = workflowSignature(entry);
    const fields = { ...signature.fields, ...runFields(RUN_OPTIONS) };
    return tool(
      name.replaceAll("-", "_"),
      signature.description,
      { ...signature, fields },
      false,
      async (args, caller, user) => {
        const result = await perform(engine, "run", runArguments(entry, args), caller);
        return runReply(await attend(engine, result, user.person, caller));
      },
    );
  });

  const served = [...engine.toolbox.atHand(engine.settings).values()].filter(
    (known) => SERVED.test(known.name) && permissionFor(known, engine.settings.permissions) !== "deny",
  );
  const tools = served.map((known) => {
    const { name, description, effect } = known;
    const input = parametersOf(known);
    const options = runFields(TOOL_OPTIONS[name] ?? []);
    const signature = {
      fields: { ...(input.properties as Fields), ...options },
      required: input.required ?? [],
    };
    return tool(name, description, signature, effect === "none", async (given, caller, user) => {
      const { docs, namespace, ...args } = given;
      const call = (approve: boolean): Promise<unknown> =>
        perform(engine, "callTool", { tool: name, args, docs, namespace, approve }, caller);
      const value = await call(false).catch(async (error: AwfError) => {
        const decision =
          error.code === "approval" ? await user.decide({ tool: name, args: given }) : undefined;
        if (!decision) throw error;
        if (decision.approved) return call(true);
        throw new AwfError("denied", `The user denied this call. ${decision.reason ?? ""}`.trim());
      });
      return { content: [{ type: "text", text: asText(value) }] };
    });
  });
  return [...workflows, ...tools];
}

function runFields(names: string[]): Fields {
  const fields = Object.entries(signatureOf(OPERATIONS.run.input).fields);
  return Object.fromEntries(fields.filter(([name]) => names.includes(name)));
}

function tool(
  name: string,
  description: string,
  { fields, required }: Signature,
  readOnlyHint: boolean,
  call: McpTool["call"],
): McpTool {
  return {
    name,
    description,
    inputSchema: { type: "object", properties: plain(fields), required },
    annotations: { readOnlyHint, destructiveHint: /^vault_(write|set)/.test(name) },
    async call(args, caller, user) {
      const stray = Object.keys(args).find((key) => !Object.hasOwn(fields, key));
      if (stray !== undefined)
        throw new AwfError(
          "bad_input",
          `${name} has no argument "${stray}". ${choices(Object.keys(fields))}`,
        );
      return call(args, caller, user);
    },
  };
}

/** The text stands alone, for hosts that ignore structured content. */
function runReply(result: Result): CallToolResult {
  const asked = result.waiting.map(describeWait);
  const advice =
    asked.length > 0 && "Only a person can answer that. Show them the command, and do not run it yourself.";
  const text = [
    statusLine(result),
    ...new Set([result.reason, ...asked]),
    advice,
    ...result.warnings,
    outputText(result.output),
  ]
    .filter(Boolean)
    .join("\n\n");
  return {
    content: [{ type: "text", text }],
    structuredContent: { ...result },
    isError: result.status === "failed",
  };
}

/** Without awf's own formats and its mark for an unset field, which hosts would refuse or show to their model. */
function plain(fields: Fields): Fields {
  const isOwn = (key: string, value: unknown): boolean =>
    (key === "default" && value === null) ||
    (key === "format" && ["name", "items", "files"].includes(value as string));
  return JSON.parse(JSON.stringify(fields, (key, value) => (isOwn(key, value) ? undefined : value)));
}
