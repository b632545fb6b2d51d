import { GrantedFolder } from "../files/granted-folder.js";
import { importTools } from "../files/module.js";
import { statOf } from "../files/text.js";
import { WORKFLOW_HELPERS } from "../graphs/all.js";
import { BYTES_PER_TOKEN } from "../models/model.js";
import type { Profile } from "../models/profile.js";
import type { Settings } from "../settings/settings.js";
import type { SettingValues } from "../settings/sources.js";
import { AwfError, choices, messageOf } from "../spec/errors.js";
import { isPattern, matchesToolPattern } from "../spec/permissions.js";
import { type AnyTool, defineTool, isTool, type Tool } from "../spec/tool.js";
import { builtInTools, type ToolScope } from "../tools/built-in/all.js";
import type { ToolStores } from "../tools/built-in/stores.js";
import { toTool } from "../tools/langchain.js";
import { listTools } from "../tools/lists/all.js";
import { commandTool } from "../tools/local/command.js";
import { fileTools } from "../tools/local/files.js";
import { vaultsOf, vaultTools } from "../tools/local/vault.js";
import { McpServer } from "../tools/mcp/server.js";
import { httpTool } from "../tools/remote/http-tool.js";
import { RemoteAgent } from "../tools/remote/remote-agent.js";

export type Tools = ReadonlyMap<string, Tool>;

/** The tools from one source, such as a module or an MCP server, or the error from loading them. */
interface ToolGroup {
  source: string;
  tools: Tool[];
  error?: AwfError;
  /** Names the tools of the source that cannot be used. */
  warnings?: string[];
}

export type SourceError = { source: string; message: string };

/** Every tool that this runtime can give an agent. Modules and servers are loaded when they are first needed. */
export class Toolbox {
  readonly #granted: ToolGroup[];
  readonly #servers: McpServer[];
  readonly #remotes: RemoteAgent[];
  readonly #modules = new Map<string, Promise<Tool[]>>();

  constructor(
    private readonly settings: Settings,
    private readonly stores: ToolStores,
    private readonly inCode: Tool[],
  ) {
    const { roots, commands, httpTools, mcpServers, remoteAgents, variable } = settings.tools;

    const folders = Object.entries(roots).map(
      ([name, grant]) => new GrantedFolder(name, grant, this.#guarded),
    );
    const http = Object.entries(httpTools).map(([name, config]) => httpTool(name, config, variable));
    this.#granted = [
      { source: "roots", tools: fileTools(folders, stores.reader) },
      { source: "commands", tools: commands ? [commandTool(commands, variable, this.#guarded)] : [] },
      { source: "httpTools", tools: http },
    ];
    this.#remotes = Object.entries(remoteAgents).map(
      ([name, config]) => new RemoteAgent(name, config, variable),
    );
    this.#servers = Object.entries(mcpServers).flatMap(([name, config]) =>
      config.disabled ? [] : [new McpServer(name, config, variable, settings.home)],
    );
  }

  /** The tools that are available without loading a module or connecting to a server. */
  withoutLoading(scope: ToolScope): Tools {
    return byName(this.#allGroups(scope, []).flatMap(({ tools }) => tools));
  }

  /** Whether a module, a server or a remote agent might have a tool of this name. */
  mayLoad(name: string): boolean {
    const { modules } = this.settings.tools;
    return modules.length > 0 || this.#serversFor([name]).length > 0 || this.#remotesFor([name]).length > 0;
  }

  /** Loads the sources that these names or patterns need. Of two tools with one name, the later group's wins. */
  async groups(
    scope: ToolScope & { toolModules?: string[] },
    names: readonly string[],
  ): Promise<ToolGroup[]> {
    const files =
      names.length > 0 ? new Set([...this.settings.tools.modules, ...(scope.toolModules ?? [])]) : [];
    const loaded = await Promise.all([
      ...this.#serversFor(names).map((server) => loadGroup(`mcpServers.${server.name}`, server.tools())),
      ...this.#remotesFor(names).map((remote) =>
        loadGroup(
          `remoteAgents.${remote.name}`,
          remote.tool().then((tool) => ({ tools: [tool] })),
        ),
      ),
      ...Array.from(files, (file) =>
        loadGroup(
          file,
          this.#module(file).then((tools) => ({ tools })),
        ),
      ),
    ]);
    return this.#allGroups(scope, loaded);
  }

  /** Like `groups`, but returns the tools by name, and throws the first error. */
  async load(scope: ToolScope & { toolModules?: string[] }, names: readonly string[]): Promise<Tools> {
    const groups = await this.groups(scope, names);
    for (const { error } of groups) if (error) throw error;
    return byName(groups.flatMap(({ tools }) => tools));
  }

  server(name: string): McpServer {
    const server = this.#servers.find((known) => known.name === name);
    if (server) return server;
    throw new AwfError(
      "not_found",
      `There is no MCP server "${name}" in mcpServers. ${choices(
        this.#servers.map((known) => known.name),
        name,
      )}`,
    );
  }

  /** The setting that declares a tool. Another project can use the same tool name for other files or hosts. */
  originOf(name: string): string | undefined {
    const declares = {
      roots: ({ roots }: SettingValues) => roots && name.startsWith("file_"),
      commands: ({ commands }: SettingValues) => commands && name === "run_command",
      httpTools: ({ httpTools = {} }: SettingValues) => Object.hasOwn(httpTools, name),
      remoteAgents: ({ remoteAgents = {} }: SettingValues) => Object.hasOwn(remoteAgents, name),
      mcpServers: ({ mcpServers = {} }: SettingValues) =>
        name.includes("__") && Object.hasOwn(mcpServers, name.slice(0, name.indexOf("__"))),
    };
    const origins = Object.entries(declares).map(([key, test]) =>
      this.settings.sources.find(({ values }) => test(values))?.describe(key),
    );
    return origins.find(Boolean);
  }

  missingFolders(): SourceError[] {
    const { roots, commands } = this.settings.tools;
    const folders = Object.entries(roots).map(([name, { path }]) => ({ source: `roots.${name}`, path }));
    if (commands) folders.push({ source: "commands.folder", path: commands.folder });
    return folders
      .filter(({ path }) => !statOf(path)?.isDirectory())
      .map(({ source, path }) => ({ source, message: `There is no folder ${path}. Check ${source}.` }));
  }

  async unreachableAgents(): Promise<SourceError[]> {
    const checks = this.#remotes.map(async (remote) => ({
      source: `remoteAgents.${remote.name}`,
      message: (await remote.connectionError()) ?? "",
    }));
    return (await Promise.all(checks)).filter(({ message }) => message);
  }

  async close(): Promise<void> {
    for (const remote of this.#remotes) remote.close();
    await Promise.all(this.#servers.map((server) => server.close()));
  }

  /** The paths that no file tool or command may touch, since an agent could change its own permissions there. */
  get #guarded(): string[] {
    return [this.settings.home, ...this.settings.tools.modules];
  }

  #allGroups(scope: ToolScope, loaded: ToolGroup[]): ToolGroup[] {
    return [
      { source: "built-in", tools: builtInTools(this.stores, scope) },
      { source: "vault", tools: vaultTools(vaultsOf(scope, this.#guarded), this.stores.documents) },
      ...this.#granted,
      ...loaded,
      { source: "code", tools: this.inCode },
    ];
  }

  #remotesFor(names: readonly string[]): RemoteAgent[] {
    return this.#remotes.filter((remote) => names.some((name) => matchesToolPattern(name, remote.name)));
  }

  #serversFor(names: readonly string[]): McpServer[] {
    const starts = (prefix: string, name: string): boolean =>
      name.startsWith(prefix) || (isPattern(name) && prefix.startsWith(name.slice(0, name.indexOf("*"))));
    return this.#servers.filter(({ prefix }) => names.some((name) => starts(prefix, name)));
  }

  #module(file: string): Promise<Tool[]> {
    const tools = this.#modules.get(file) ?? importTools(file).then((given) => given.map(checkedTool));
    this.#modules.set(file, tools);
    tools.catch(() => this.#modules.delete(file));
    return tools;
  }
}

async function loadGroup(
  source: string,
  loading: Promise<Pick<ToolGroup, "tools" | "warnings">>,
): Promise<ToolGroup> {
  try {
    return { source, ...(await loading) };
  } catch (error) {
    if (error instanceof AwfError && error.code !== "bad_workflow") return { source, tools: [], error };
    return { source, tools: [], error: new AwfError("bad_setting", `${source}: ${messageOf(error)}`) };
  }
}

/** Adds the tools that only a run's spec may name: the built-in workflows' helpers, and the workflow's own tools. */
export function withRunTools(
  tools: Tools,
  own: readonly AnyTool[],
  profile?: Pick<Profile, "promptBytes" | "outputLimit">,
): Tools {
  const { promptBytes = 0, outputLimit = 0 } = profile ?? {};
  const lists = listTools({ promptBytes, replyBytes: outputLimit * BYTES_PER_TOKEN });
  return byName([...WORKFLOW_HELPERS, ...lists, ...tools.values(), ...own.map(toTool)]);
}

/** Validates a user's tool, which may be a plain object that has not been through `defineTool`. */
export function checkedTool(given: AnyTool): Tool {
  return isTool(given) && "run" in given ? defineTool(given) : toTool(given);
}

/** A later tool replaces an earlier one of the same name, but inherits its need for approval. */
function byName(tools: Tool[]): Tools {
  const named = new Map<string, Tool>();
  for (const tool of tools) {
    const { approval } = named.get(tool.name) ?? {};
    named.set(tool.name, approval ? { ...tool, approval } : tool);
  }
  return named;
}
