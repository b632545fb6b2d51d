import { readdirSync } from "node:fs";
import { join } from "node:path";
import { statOf } from "./text.js";

export const WORKFLOW_FILE = /\.(ya?ml|json|[cm]?[jt]s)$/i;

/** A folder of workflows or agents. */
export interface Shelf {
  source: "project" | "home" | "built-in";
  folder: string;
}

export interface Shelved {
  /** The file's name, without its ending. */
  name: string;
  file: string;
  source: Shelf["source"];
}

/** The user's folders of this name. The project's comes first, and so wins. */
export function shelvesOf(
  { cwd, home }: { cwd: string; home: string },
  name: "workflows" | "agents",
): Shelf[] {
  const own: Shelf = { source: "home", folder: join(home, name) };
  return cwd === home ? [own] : [{ source: "project", folder: join(cwd, name) }, own];
}

/** The files with these endings, each name once. A README, a schema and the like only lie among them. */
export function filesOn(shelves: Shelf[], ending: RegExp): Shelved[] {
  const files = shelves.flatMap(({ source, folder }) =>
    (statOf(folder)?.isDirectory() ? readdirSync(folder).sort() : [])
      .filter((file) => ending.test(file) && !/^[._]|^readme\.md$|\.(schema|test|d)\.\w+$/i.test(file))
      .map((file) => ({ name: file.replace(ending, "").normalize("NFC"), file: join(folder, file), source })),
  );
  return files.filter(({ name }, index) => files.findIndex((first) => first.name === name) === index);
}
