/** What Claude Code's agent files need beyond awf's own format. */
import { isPattern, matchesToolPattern } from "../spec/permissions.js";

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

export const CLAUDE_TOOLS = new Map(
  Object.entries({
    Read: "file_read",
    Glob: "file_list",
    LS: "file_list",
    Grep: "file_search",
    Write: "file_write",
    Edit: "file_edit",
    MultiEdit: "file_edit",
    Bash: "run_command",
  }),
);
const WITHOUT_EQUIVALENT =
  /^(Web(Fetch|Search)|Todo(Read|Write)|Notebook(Read|Edit)|Task\w*|Agent|Skill|SendMessage|AskUserQuestion)$/;
const READING_TOOLS = ["file_read", "file_list", "file_search"];

/** A key ends a description. The examples in one have lines that start with `user:` and `assistant:`, which are no keys. */
const KEY = /^(?!user:|assistant:)["']?[a-z][\w-]*["']?[ \t]*:/;

/** Claude Code reads a description as text, even where it is not valid YAML. Every other line keeps its number. */
export function withQuotedDescription(yaml: string): string {
  const lines = yaml.split("\n");
  const start = lines.findIndex((line) => /^description:[ \t]+[^\s"'|>[{]/.test(line));
  if (start < 0) return yaml;
  const lastExampleEnd = lines.findLastIndex((line) => line.includes("</example>"));
  const isInExample = (index: number): boolean => {
    const before = lines.slice(start, index).join("\n");
    return index <= lastExampleEnd && before.lastIndexOf("<example>") > before.lastIndexOf("</example>");
  };
  const next = lines.findIndex((line, index) => index > start && KEY.test(line) && !isInExample(index));
  const own = lines.slice(start, next < 0 ? undefined : next);
  const text = own.join("\n").slice("description:".length).replaceAll("\\n", "\n").trim();
  return lines
    .toSpliced(start, own.length, `description: ${JSON.stringify(text)}${"\n".repeat(own.length - 1)}`)
    .join("\n");
}

/** Whether a list of tools was written for Claude Code. Any other list is strict, so that a misspelling is an error. */
export function isClaudeList(names: readonly string[] = []): boolean {
  return names
    .map(withoutRule)
    .some((name) => CLAUDE_TOOLS.has(name) || WITHOUT_EQUIVALENT.test(name) || name.startsWith("mcp__"));
}

/** A name with a rule, such as `Bash(git:*)`, has no equivalent, since awf could not hold the tool to that rule. */
export function equivalentOf(name: string): string {
  if (!name.startsWith("mcp__")) return CLAUDE_TOOLS.get(name) ?? name;
  const own = name.slice("mcp__".length);
  return own.includes("__") ? own : `${own}__*`;
}

/**
 * Removes each tool that a file forbids, and each pattern that could stand for one. awf runs no hooks and has no plan
 * mode, which may be what keeps an agent from writing, so a file with either gets only the tools that read files.
 */
export function withoutForbidden(
  tools: string[],
  disallowed: string[],
  { permissionMode, hooks }: Record<string, unknown>,
): string[] {
  const isReadOnly = isClaudeList(tools) && (permissionMode === "plan" || Boolean(hooks));
  const names = disallowed.flatMap((entry) => entry.replace(/\([^()]*\)/g, "").split(/\s+/));
  const forbidden = [...names, ...names.map(equivalentOf)];
  return tools.filter((name) => {
    const own = equivalentOf(withoutRule(name));
    return (
      (!isReadOnly || READING_TOOLS.includes(own)) &&
      !forbidden.some((other) => mayOverlap(own, other) || mayOverlap(name, other))
    );
  });
}

function mayOverlap(a: string, b: string): boolean {
  if (!isPattern(a) || !isPattern(b)) return matchesToolPattern(a, b) || matchesToolPattern(b, a);
  const [first = "", second = ""] = [a, b].map((pattern) => pattern.slice(0, pattern.indexOf("*")));
  return first.startsWith(second) || second.startsWith(first);
}

function withoutRule(name: string): string {
  return name.replace(/\(.*/s, "");
}
