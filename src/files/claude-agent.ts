/** What Claude Code's agent files need beyond awf's own format. */
import { isPattern } from "../spec/permissions.js";

/** Its keys that awf has no use for, or that only narrow the tools. None of them is a misspelling. */
export const CLAUDE_KEYS = [
  "color",
  "permissionMode",
  "hooks",
  "maxTurns",
  "skills",
  "mcpServers",
  "memory",
  "background",
  "isolation",
  "initialPrompt",
];

const WRITING_TOOLS = ["Write", "Edit", "MultiEdit", "NotebookEdit", "Bash"];

/** A plain `description`, up to the next key. The examples in one have lines that start with `user:` and `assistant:`. */
const DESCRIPTION = /^description:[ \t]+(?!["'|>[{])(.*(?:\n(?!(?!user:|assistant:)[a-z]\w*:).*)*)/m;

/** Claude Code reads a description as text, even where it is not valid YAML. Every other line keeps its number. */
export function withQuotedDescription(yaml: string): string {
  return yaml.replace(DESCRIPTION, (_, text: string) => {
    const quoted = JSON.stringify(text.replaceAll("\\n", "\n").trim());
    return `description: ${quoted}${text.replace(/[^\n]/g, "")}`;
  });
}

/**
 * Removes each tool that a file forbids, and each name that could stand for one. awf runs no hooks and has no plan
 * mode, which may be what keeps an agent from writing, so a file with either gets no tool that writes.
 */
export function withoutForbidden(
  tools: string[],
  disallowed: string[],
  { permissionMode, hooks }: Record<string, unknown>,
): string[] {
  const forbidden = [...disallowed, ...(permissionMode === "plan" || hooks ? WRITING_TOOLS : [])].map(stemOf);
  const overlap = (a: string, b: string): boolean => a === b || (a.endsWith("__") && b.startsWith(a));
  return tools.filter(
    (name) =>
      !forbidden.some(
        (stem) =>
          (isPattern(name) && !name.startsWith("mcp__")) ||
          overlap(stem, stemOf(name)) ||
          overlap(stemOf(name), stem),
      ),
  );
}

/** A tool's name without its rule in brackets. For all or some of a server's tools, the prefix that they share. */
function stemOf(name: string): string {
  const bare = name.replace(/\(.*/s, "").replace("MultiEdit", "Edit");
  const [mcp, server = "", tool = "*"] = bare.split("__");
  if (mcp !== "mcp" || !(isPattern(server) || isPattern(tool))) return bare;
  return isPattern(server) ? "mcp__" : `mcp__${server}__`;
}
