import { GrantedFolder } from "../files/granted-folder.js";
import { importTools } from "../files/module.js";
import { statOf } from "../files/text.js";
import { HELPERS } from "../graphs/catalog.js";
import { BYTES_PER_TOKEN } from "../models/model.js";
import type { Profile } from "../models/profile.js";
import type { Settings } from "../settings/settings.js";
import type { Given, Key } from "../settings/sources.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { isPattern, matchesToolPattern } from "../spec/permissions.js";
import { type AnyTool, defineTool, isTool, type Tool } from "../spec/tool.js";
import { builtInTools, type ToolScope } from "../tools/built-in/all.js";
import { batchingTools } from "../tools/built-in/batching.js";
import type { ToolStores } from "../tools/built-in/stores.js";
import { toTool } from "../tools/langchain.js";
import { commandTool } from "../tools/local/command.js";
import { fileTools } from "../tools/local/files.js";
import { vaultsOf, vaultTools } from "../tools/local/vault.js";
import { httpTool } from "../tools/remote/http-tool.js";
import { McpServer } from "../tools/remote/mcp-server.js";
import { RemoteAgent } from "../tools/remote/remote-agent.js";

export type Tools = ReadonlyMap<string, Tool>;

/** Somewhere that tools come from, with its tools or with why it has none. */
export interface Shelf {
  source: string;
  tools: Tool[];
  error?: AwfError;
}

/** Every tool that this runtime can give an agent. Modules and servers are loaded when they are first needed. */
export class Toolbox {
  readonly #granted: Shelf[];
  readonly #inCode: Shelf;
  readonly #servers: McpServer[];
  readonly #remotes: RemoteAgent[];
  readonly #modules = new Map<string, Promise<Tool[]>>();

  constructor(
    private readonly settings: Settings,
    private readonly stores: ToolStores,
    inCode: Tool[],
  ) {
    const { roots, commands, httpTools, mcpServers, remoteAgents, variable } = settings.tools;

    this.#inCode = { source: "code", tools: inCode };
    this.#granted = [
      {
        source: "roots",
        tools: fileTools(
          Object.entries(roots).map(([name, grant]) => new GrantedFolder(name, grant, this.#guarded)),
        ),
      },
      { source: "commands", tools: commands ? [commandTool(commands, variable, this.#guarded)] : [] },
      {
        source: "httpTools",
        tools: Object.entries(httpTools).map(([name, config]) => httpTool(name, config, variable)),
      },
    ];
    this.#remotes = Object.entries(remoteAgents).map(
      ([name, config]) => new RemoteAgent(name, config, variable),
    );
    this.#servers = Object.entries(mcpServers).flatMap(([name, config]) =>
      config.disabled ? [] : [new McpServer(name, config, variable)],
    );
  }

  /** The tools that need no loading. */
  atHand(reach: ToolScope): Tools {
    return byName(this.#shelves(reach, []).flatMap(({ tools }) => tools));
  }

  /** Whether a module, a server or a remote agent might have a tool of this name. */
  mayLoad(name: string): boolean {
    return (
      this.settings.tools.modules.length > 0 ||
      this.#serversFor([name]).length > 0 ||
      this.#remotesFor([name]).length > 0
    );
  }

  /** All that is needed for tools of these names or patterns. Of two tools with one name, the later wins. */
  async shelves(reach: ToolScope & { toolModules?: string[] }, names: readonly string[]): Promise<Shelf[]> {
    const shelf = (source: string, loading: Promise<Tool[]>): Promise<Shelf> =>
      loading.then(
        (tools) => ({ source, tools }),
        (error: unknown) => ({
          source,
          tools: [],
          error:
            error instanceof AwfError && error.code !== "bad_workflow"
              ? error
              : new AwfError("bad_setting", `${source}: ${messageOf(error)}`),
        }),
      );
    const files =
      names.length > 0 ? new Set([...this.settings.tools.modules, ...(reach.toolModules ?? [])]) : [];
    const loaded = await Promise.all([
      ...this.#serversFor(names).map((server) => shelf(`mcpServers.${server.name}`, server.tools())),
      ...this.#remotesFor(names).map((remote) =>
        shelf(
          `remoteAgents.${remote.name}`,
          remote.tool().then((tool) => [tool]),
        ),
      ),
      ...Array.from(files, (file) => shelf(file, this.#module(file))),
    ]);
    return this.#shelves(reach, loaded);
  }

  /** The same by name, or the first error. */
  async load(reach: ToolScope & { toolModules?: string[] }, names: readonly string[]): Promise<Tools> {
    const shelves = await this.shelves(reach, names);
    const { error } = shelves.find((shelf) => shelf.error) ?? {};
    if (error) throw error;
    return byName(shelves.flatMap(({ tools }) => tools));
  }

  /** Where the settings declare a tool. Another project can give the same name to other files or hosts. */
  originOf(name: string): string | undefined {
    const declares = {
      roots: ({ roots }: Given) => roots && name.startsWith("file_"),
      commands: ({ commands }: Given) => commands && name === "run_command",
      httpTools: ({ httpTools = {} }: Given) => Object.hasOwn(httpTools, name),
      remoteAgents: ({ remoteAgents = {} }: Given) => Object.hasOwn(remoteAgents, name),
      mcpServers: ({ mcpServers = {} }: Given) =>
        name.includes("__") && Object.hasOwn(mcpServers, name.slice(0, name.indexOf("__"))),
    };
    const origins = Object.entries(declares).map(([key, test]) =>
      this.settings.sources.find(({ values }) => test(values))?.describe(key as Key),
    );
    return origins.find(Boolean);
  }

  /** The granted folders that are not there. */
  absentFolders(): { source: string; message: string }[] {
    const { roots, commands } = this.settings.tools;
    const folders = [
      ...Object.entries(roots).map(([name, { path }]) => [`roots.${name}`, path]),
      ["commands.folder", commands?.folder],
    ];
    return folders.flatMap(([source = "", path]) =>
      path && !statOf(path)?.isDirectory()
        ? [{ source, message: `There is no folder ${path}. Check ${source}.` }]
        : [],
    );
  }

  async silentAgents(): Promise<{ source: string; message: string }[]> {
    const faults = await Promise.all(
      this.#remotes.map(async (remote) => ({
        source: `remoteAgents.${remote.name}`,
        message: (await remote.connectionError()) ?? "",
      })),
    );
    return faults.filter(({ message }) => message);
  }

  async close(): Promise<void> {
    for (const remote of this.#remotes) remote.close();
    await Promise.all(this.#servers.map((server) => server.close()));
  }

  /** What no file tool or command may reach, since it would let an agent change what it is allowed. */
  get #guarded(): string[] {
    return [this.settings.home, ...this.settings.tools.modules];
  }

  #shelves(reach: ToolScope, loaded: Shelf[]): Shelf[] {
    return [
      { source: "built-in", tools: builtInTools(this.stores, reach) },
      { source: "vault", tools: vaultTools(vaultsOf(reach, this.#guarded), this.stores.documents) },
      ...this.#granted,
      ...loaded,
      this.#inCode,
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

/** Adds what only a run's spec may name: the built-in workflows' helpers, and the workflow's own tools. */
export function forRun(
  tools: Tools,
  own: readonly AnyTool[],
  { promptBytes, outputLimit }: Pick<Profile, "promptBytes" | "outputLimit"> = {
    promptBytes: 0,
    outputLimit: 0,
  },
): Tools {
  return byName([
    ...HELPERS,
    ...batchingTools(promptBytes, outputLimit * BYTES_PER_TOKEN),
    ...tools.values(),
    ...own.map(toTool),
  ]);
}

/** It may be a plain object that has not been through `defineTool`. */
export function checkedTool(given: AnyTool): Tool {
  return isTool(given) && "run" in given ? defineTool(given) : toTool(given);
}

/** A tool that takes the name of one that needs approval needs it too. */
function byName(tools: Tool[]): Tools {
  const named = new Map<string, Tool>();
  for (const tool of tools) {
    const { approval } = named.get(tool.name) ?? {};
    named.set(tool.name, approval ? { ...tool, approval } : tool);
  }
  return named;
}
