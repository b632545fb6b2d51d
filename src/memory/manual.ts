/** awf's own manual, which ships in the package. */
import { basename, join } from "node:path";
import { globSync } from "tinyglobby";
import { PACKAGE_ROOT } from "../files/package.js";

export const MANUAL_FOLDER = join(PACKAGE_ROOT, "docs");

/** Pages whose names were released as MCP resources, and the pages that now have their content. */
const MOVED_PAGES = new Map([
  ["a2a", "http"],
  ["chat", "command-line"],
  ["chat-clients", "http"],
  ["hosts", "mcp"],
  ["postgres", "workers"],
  ["reference", "api"],
  ["supervisor", "built-ins"],
  ["vaults", "files-and-commands"],
  ["workflow-files", "workflows"],
]);

/** The file of each page, by the page's name. That is its file name without `.md`, whichever folder it is in. */
export function manualPages(): Map<string, string> {
  const files = globSync("**/*.md", { cwd: MANUAL_FOLDER, absolute: true }).sort();
  return new Map(files.map((file) => [basename(file, ".md"), file]));
}

export function manualFile(name: string): string | undefined {
  return manualPages().get(MOVED_PAGES.get(name) ?? name);
}
