import { randomUUID } from "node:crypto";
import { z } from "zod";
import { loadTool, toolScopeFor } from "../catalog/catalog.js";
import type { SourceError } from "../catalog/toolbox.js";
import { standaloneSearch } from "../runs/memory/search.js";
import { contextSchema } from "../settings/run-context.js";
import type { JsonSchema } from "../spec/data/fields.js";
import { AwfError } from "../spec/errors.js";
import { type Permission, permissionFor, permissionTypos } from "../spec/permissions.js";
import { parametersOf, type Tool } from "../spec/tool.js";
import { withoutImages } from "../tools/image-results.js";
import { MODEL_SEARCHES, ORIGIN } from "../tools/origin.js";
import { deniedError, parseToolArguments, runTool } from "../tools/run-tool.js";
import { flag, jsonObject, operation } from "./operation.js";

const { namespace, docs, vault, vaultWrite, data } = contextSchema.shape;

const server = z.string().min(1).describe("The server's name in mcpServers");

export interface ListedTool extends Pick<Tool, "name" | "description" | "effect"> {
  input: JsonSchema;
  /** `built-in`, `code`, a module's file, or the setting that declares the tool. */
  source: string;
  permission: Permission;
}

export const TOOL_OPERATIONS = {
  tools: operation({
    description: "List the available tools, and check that each module, server and folder can be used",
    input: z.strictObject({ vault, vaultWrite }),
    async perform(
      { catalog, settings },
      context,
    ): Promise<{ tools: ListedTool[]; errors: SourceError[]; warnings?: string[] }> {
      const { toolbox } = catalog;
      const tools = new Map<string, ListedTool>();
      const errors: SourceError[] = [];
      const warnings: string[] = [];
      for (const { source, error, ...group } of await toolbox.groups(toolScopeFor(catalog, context), ["*"])) {
        if (error) errors.push({ source, message: error.message });
        warnings.push(...(group.warnings ?? []));
        for (const tool of group.tools) {
          const { name, description, effect } = tool;
          const permission = permissionFor(tool, settings.permissions);
          tools.set(name, { name, description, effect, input: parametersOf(tool), source, permission });
        }
      }
      errors.push(...toolbox.missingFolders(), ...(await toolbox.unreachableAgents()));
      for (const message of permissionTypos(settings.permissions, [...tools.keys()]))
        errors.push({ source: "permissions", message });
      return { tools: [...tools.values()], errors, ...(warnings.length > 0 && { warnings }) };
    },
  }),

  callTool: operation({
    description: "Call one tool, outside any run",
    input: z.strictObject({
      tool: z.string().describe("A tool's name"),
      args: jsonObject.default({}).describe("The tool's arguments, as JSON"),
      approve: flag("Approve the call, if the tool requires approval"),
      namespace,
      docs,
      vault,
      vaultWrite,
      data,
    }),
    args: ["tool", "args"],
    async perform(deps, { tool: name, args, approve, data, ...context }, observer) {
      const { signal = new AbortController().signal, onEvent } = observer;
      const { catalog, settings } = deps;
      const tool = await loadTool(catalog, name, context);
      const permission = permissionFor(tool, settings.permissions);
      if (permission === "deny") throw deniedError(name);
      const parsed = parseToolArguments(tool, args);
      if (permission === "ask" && !approve) {
        throw new AwfError(
          "approval",
          `The tool ${name} needs a person's approval, so it was not called. A person can run: awf tools call ${name} JSON --approve`,
        );
      }
      const searchContext = MODEL_SEARCHES.tools.includes(name)
        ? await standaloneSearch(deps, { signal, onEvent })
        : undefined;
      const given = { signal, data, idempotencyKey: randomUUID(), [ORIGIN]: { searchContext } };
      return withoutImages(await runTool(tool, parsed, given, settings.toolTimeout));
    },
  }),

  login: operation({
    description: "Sign in to a remote MCP server with OAuth",
    input: z.strictObject({
      server,
      printUrl: flag("Print the URL of the sign-in page instead of opening a browser"),
    }),
    args: ["server"],
    async perform({ catalog }, { server, printUrl }, { signal = new AbortController().signal, onEvent }) {
      const show = async (url: string): Promise<void> => {
        onEvent?.({ type: "progress", message: `Grant awf access on this page: ${url}` });
        // The address has been shown, so a machine with no browser needs no error.
        if (!printUrl) await (await import("open")).default(url).catch(() => {});
      };
      await catalog.toolbox.server(server).signIn(show, signal);
      return { server };
    },
  }),

  logout: operation({
    description: "Delete the tokens of a remote MCP server",
    input: z.strictObject({ server }),
    args: ["server"],
    perform: async ({ catalog }, { server }) => ({
      server,
      wasSignedIn: await catalog.toolbox.server(server).signOut(),
    }),
  }),
};
