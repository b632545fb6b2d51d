import { readFileSync } from "node:fs";
import { join } from "node:path";
import { globSync } from "tinyglobby";
import { ROOT } from "./command.js";

export const PAGES = [
  "README.md",
  "CONTRIBUTING.md",
  "examples/README.md",
  ...globSync("docs/**/*.md", { cwd: ROOT }).sort(),
];

/**
 * A page's blocks of code, in order. A block has a `file` if the sentence before it is "Save this as `NAME`:".
 * Its `language` is all that follows the opening fence, such as `sh` or `text tested`.
 */
export function blocksOf(page: string) {
  const fenced = /(?:\b[Ss]ave (?:it|this) as `([^`]+)`:\n\n)?^```([^\n]*)\n(.*?)^```/gms;
  return Array.from(readFileSync(join(ROOT, page), "utf8").matchAll(fenced), ([, file, language, text]) => ({
    page,
    file,
    language,
    text,
  }));
}

/** The manual's blocks of code in one language. */
export function snippets(language: string) {
  return PAGES.flatMap(blocksOf).filter((block) => block.language === language);
}
