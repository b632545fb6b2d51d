import { readdirSync } from "node:fs";
import { join } from "node:path";
import { statOf } from "../files/text.js";
import type { ConfigFormat, ServerEntry } from "./format.js";
import { jsonFormat } from "./json.js";
import { tomlFormat } from "./toml.js";
import { yamlFormat } from "./yaml.js";

export const TOKEN_VARIABLE = "AWF_SERVER_TOKEN";

/** The facts about the user's machine that decide where hosts keep their config files. */
export interface Machine {
  home: string;
  platform: NodeJS.Platform;
  env: NodeJS.ProcessEnv;
}

export interface HostApp {
  title: string;
  format: ConfigFormat;
  /** The host's user-wide config file, if it has one that awf can write. */
  userFile?: (machine: Machine) => string;
  projectFile?: string;
  /** Builds the host's entry for a command. */
  commandEntry?: (launch: { command: string; args: string[] }, machine: Machine) => ServerEntry;
  /** The host's extra keys for a URL, and the keys that make it send the token in `TOKEN_VARIABLE`. */
  remote?: { keys?: ServerEntry; token?: ServerEntry };
  /** The key for the URL of each transport, if that is not `url`. */
  urlKeys?: { http: string; sse: string };
  /** Default keys for a new entry, which the user may change later. */
  defaults?: ServerEntry;
  nextStep: string;
}

function appData({ home, platform, env }: Machine): string {
  if (platform === "darwin") return join(home, "Library", "Application Support");
  if (platform === "win32") return env.APPDATA || join(home, "AppData", "Roaming");
  return env.XDG_CONFIG_HOME || join(home, ".config");
}

/** On Windows, Claude Desktop's MSIX package reads a private copy of the app data folder. */
function packagedAppData({ home, platform, env }: Machine): string | undefined {
  const packages = join(env.LOCALAPPDATA || join(home, "AppData", "Local"), "Packages");
  if (platform !== "win32" || !statOf(packages)) return undefined;
  const folders = readdirSync(packages)
    .filter((name) => name.startsWith("Claude_"))
    .map((name) => join(packages, name, "LocalCache", "Roaming"));
  return folders.find((folder) => statOf(join(folder, "Claude"))) ?? folders[0];
}

const bearer = (variable: string): ServerEntry => ({ headers: { Authorization: `Bearer ${variable}` } });

export const HOSTS: Record<string, HostApp> = {
  "claude-desktop": {
    title: "Claude Desktop",
    format: jsonFormat("mcpServers"),
    userFile: (machine) =>
      join(packagedAppData(machine) ?? appData(machine), "Claude", "claude_desktop_config.json"),
    nextStep: "Quit Claude Desktop, and start it again.",
  },
  "claude-code": {
    title: "Claude Code",
    format: jsonFormat("mcpServers"),
    userFile: ({ home, env }) => join(env.CLAUDE_CONFIG_DIR || home, ".claude.json"),
    projectFile: ".mcp.json",
    commandEntry: (launch) => ({ type: "stdio", ...launch }),
    remote: { keys: { type: "http" }, token: bearer(`\${${TOKEN_VARIABLE}}`) },
    nextStep: "Start Claude Code again. /mcp shows the server.",
  },
  cursor: {
    title: "Cursor",
    format: jsonFormat("mcpServers"),
    userFile: ({ home }) => join(home, ".cursor", "mcp.json"),
    projectFile: ".cursor/mcp.json",
    remote: { token: bearer(`\${env:${TOKEN_VARIABLE}}`) },
    nextStep: "Switch awf on in Cursor's MCP settings.",
  },
  vscode: {
    title: "VS Code",
    format: jsonFormat("servers"),
    userFile: (machine) => join(appData(machine), "Code", "User", "mcp.json"),
    projectFile: ".vscode/mcp.json",
    commandEntry: (launch) => ({ type: "stdio", ...launch }),
    remote: { keys: { type: "http" }, token: bearer(`\${env:${TOKEN_VARIABLE}}`) },
    nextStep: 'Start awf from the command "MCP: List Servers".',
  },
  codex: {
    title: "Codex",
    format: tomlFormat,
    userFile: ({ home, env }) => join(env.CODEX_HOME || join(home, ".codex"), "config.toml"),
    projectFile: ".codex/config.toml",
    remote: { token: { bearer_token_env_var: TOKEN_VARIABLE } },
    defaults: { tool_timeout_sec: 120 },
    nextStep:
      "Start Codex again. /mcp shows the server. Codex reads a project's config only if you have trusted that project.",
  },
  gemini: {
    title: "Gemini CLI",
    format: jsonFormat("mcpServers"),
    userFile: ({ home, env }) => join(env.GEMINI_CLI_HOME || home, ".gemini", "settings.json"),
    projectFile: ".gemini/settings.json",
    remote: { token: bearer(`\${${TOKEN_VARIABLE}}`) },
    urlKeys: { http: "httpUrl", sse: "url" },
    nextStep: "Start Gemini CLI again, in a folder that it trusts. /mcp shows the server.",
  },
  windsurf: {
    title: "Windsurf",
    format: jsonFormat("mcpServers"),
    userFile: ({ home }) => join(home, ".codeium", "windsurf", "mcp_config.json"),
    remote: { token: bearer(`\${env:${TOKEN_VARIABLE}}`) },
    urlKeys: { http: "serverUrl", sse: "serverUrl" },
    nextStep: "Refresh the MCP servers in Windsurf's Cascade panel.",
  },
  continue: {
    title: "Continue",
    format: yamlFormat,
    projectFile: ".continue/mcpServers/awf.yaml",
    remote: {
      keys: { type: "streamable-http" },
      token: { requestOptions: bearer(`\${{ secrets.${TOKEN_VARIABLE} }}`) },
    },
    nextStep: "Continue offers the tools in agent mode.",
  },
  trae: {
    title: "Trae",
    format: jsonFormat("mcpServers"),
    projectFile: ".trae/mcp.json",
    // Trae's command cannot contain a space, so start Node through a program whose path has none.
    commandEntry({ command, args }, { platform }) {
      if (!command.includes(" ")) return { command, args };
      return platform === "win32"
        ? { command: "cmd", args: ["/c", command, ...args] }
        : { command: "/usr/bin/env", args: [command, ...args] };
    },
    remote: {},
    nextStep: "Enable project MCP in Trae's settings.",
  },
};
