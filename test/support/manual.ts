import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./command.js";

export const PAGES = [
  "README.md",
  ...readdirSync(join(ROOT, "docs")).flatMap((file) => (file.endsWith(".md") ? [`docs/${file}`] : [])),
];

/** The manual's blocks of code in one language. */
export function snippets(language: string) {
  const fenced = new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms");
  return PAGES.flatMap((page) =>
    Array.from(readFileSync(join(ROOT, page), "utf8").matchAll(fenced), ([, text]) => ({ page, text })),
  );
}
