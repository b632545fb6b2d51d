import { dirname, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { globSync } from "tinyglobby";

import type { Located } from "../files/root.js";
import { isInside, statOf } from "../files/text.js";
import { AwfError } from "../spec/errors.js";
import { type Found, PassageIndex, statsOf } from "./passage-index.js";

export const MANUAL = fileURLToPath(new URL("../../docs", import.meta.url));
const EXTENSIONS = ["md", "markdown", "mdx", "txt", "text", "rst"];

const KEPT_INDEXES = 4;

/** Refuses paths that cannot be searched, before anything is spent. */
export function checkDocuments(paths: readonly string[]): void {
  statsOf([...new Set(paths.flatMap(filesAt))]);
}

/** The Markdown and text files at a path. A folder's hidden files, links and node_modules are left out. */
function filesAt(path: string): string[] {
  const stats = statOf(path);
  if (!stats)
    throw new AwfError("bad_input", `There is no folder or file ${path} to search. Check the docs path.`);
  if (!stats.isDirectory()) return [path];
  const files = globSync(`**/*.{${EXTENSIONS.join(",")}}`, {
    cwd: path,
    absolute: true,
    ignore: "**/node_modules/**",
    followSymbolicLinks: false,
    caseSensitiveMatch: false,
  });
  if (files.length > 0) return files;
  throw new AwfError(
    "bad_input",
    `The folder ${path} has no Markdown or text file (.${EXTENSIONS.join(", .")}).`,
  );
}

/** The indexes of the folders that were searched last. */
export class Documents {
  readonly #indexes = new Map<string, PassageIndex>();

  constructor(private readonly cwd: string) {}

  /** With no paths, searches awf's own manual. */
  async search(paths: readonly string[], question: string, limit: number): Promise<Found> {
    const base = paths.length > 0 ? this.cwd : dirname(MANUAL);
    const files = [...new Set((paths.length > 0 ? paths : [MANUAL]).flatMap(filesAt))].map(
      (file): Located => ({
        file,
        name: isInside(file, base) ? relative(base, file).replaceAll(sep, "/") : file,
      }),
    );
    return this.indexOf(JSON.stringify(paths)).search(files, question, limit);
  }

  indexOf(key: string): PassageIndex {
    const index = this.#indexes.get(key) ?? new PassageIndex();
    this.#indexes.delete(key);
    this.#indexes.set(key, index);
    for (const old of [...this.#indexes.keys()].slice(0, -KEPT_INDEXES)) this.#indexes.delete(old);
    return index;
  }
}
