import { listSourceFiles, type SourceFile, sourceFoldersOf, WORKFLOW_FILE } from "../files/source-folders.js";
import { statOf } from "../files/text.js";
import type { Settings } from "../settings/settings.js";
import { permissionFor } from "../spec/permissions.js";
import { readManifest } from "./manifest.js";
import type { McpTool, Toolset } from "./tool.js";

/** Some hosts show their model at most this many tools. */
const MAX_TOOLS = 40;
/** Hosts put a prefix before a name, and then allow 60 or 64 characters. */
const TOOL_NAME = /^[a-z][\w-]{0,39}$/i;

/** The server's tools, kept in step with the user's workflow files. Listing them does not open the API. */
export class ToolList {
  readonly #fixed: McpTool[];
  #latest: { version: string; tools: Promise<McpTool[]> } | undefined;

  constructor(
    private readonly settings: Settings,
    toolsets: readonly Toolset[],
  ) {
    this.#fixed = readManifest().filter(({ toolset }) => !toolset || toolsets.includes(toolset));
  }

  /** A text that changes whenever the list may have changed. */
  get version(): string {
    const files = this.#files().map(({ file }) => [file, statOf(file)?.mtimeMs, statOf(file)?.size]);
    return JSON.stringify([files, files.length > 0 && this.settings.isTrusted()]);
  }

  tools(): Promise<McpTool[]> {
    const { version } = this;
    if (this.#latest?.version !== version) this.#latest = { version, tools: this.#read() };
    return this.#latest.tools;
  }

  /** Finding one of awf's own tools does not wait for the user's files to load. */
  async find(name: string): Promise<McpTool | undefined> {
    const fixed = this.#fixed.find((tool) => tool.name === name && this.#isAllowed(tool));
    if (fixed && this.#files().every((file) => file.name !== fixed.workflow)) return fixed;
    const listed = (await this.tools()).find((tool) => tool.name === name);
    if (listed || this.#files().every((file) => file.name !== name)) return listed;
    // A workflow that the list has no place for can still be called by its name.
    return (await import("./tools/workflows.js")).userWorkflowTool(this.settings, name);
  }

  #isAllowed(tool: McpTool): boolean {
    return !tool.isDirect || permissionFor(tool, this.settings.permissions) !== "deny";
  }

  #files(): SourceFile[] {
    return listSourceFiles(sourceFoldersOf(this.settings, "workflows"), WORKFLOW_FILE);
  }

  async #read(): Promise<McpTool[]> {
    const { settings } = this;
    const names = this.#files().map(({ name }) => name);
    const own = new Set(names.filter((name) => TOOL_NAME.test(name)));
    const vault =
      settings.vault.length > 0 ? (await import("./tools/direct.js")).directVaultTools(settings) : [];
    const offered = [...this.#fixed, ...vault].filter((tool) => this.#isAllowed(tool));
    // A file named after a built-in workflow replaces it, so such files are added first, even beyond `MAX_TOOLS`.
    const replaced = offered.flatMap(({ workflow = "" }) => (own.has(workflow) ? [workflow] : []));
    const tools = offered.filter(({ workflow = "" }) => !own.has(workflow));
    for (const name of new Set([...replaced, ...own])) {
      // To leave room for 15 tools of the user's, `extract` gives up its place. It can still be called.
      const spare = tools.findIndex((tool) => tool.workflow === "extract" && this.#fixed.includes(tool));
      if (tools.length === MAX_TOOLS && spare >= 0 && !replaced.includes(name)) tools.splice(spare, 1);
      if (tools.length >= MAX_TOOLS && !replaced.includes(name)) break;
      const tool = await (await import("./tools/workflows.js")).userWorkflowTool(settings, name);
      if (tool && tools.every((known) => known.name !== tool.name)) tools.push(tool);
    }
    return tools;
  }
}
