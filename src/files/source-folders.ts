import { readdirSync } from "node:fs";
import { basename, join, sep } from "node:path";
import { statOf } from "./text.js";

export const WORKFLOW_FILE = /\.(ya?ml|json|[cm]?[jt]s)$/i;

/** A folder of workflows or agents. */
export interface SourceFolder {
  source: "project" | "home" | "agentFolders" | "built-in";
  folder: string;
}

export interface SourceFile {
  /** The file's name, without its extension. */
  name: string;
  file: string;
  source: SourceFolder["source"];
}

/** The user's workflow or agent folders, in order of precedence: the project's folder comes first. */
export function sourceFoldersOf(
  { cwd, home }: { cwd: string; home: string },
  name: "workflows" | "agents",
): SourceFolder[] {
  const own: SourceFolder = { source: "home", folder: join(home, name) };
  return cwd === home ? [own] : [{ source: "project", folder: join(cwd, name) }, own];
}

/** The files with a matching extension, except READMEs, schemas and the like. The first of a name wins. */
export function listSourceFiles(folders: SourceFolder[], ending: RegExp): SourceFile[] {
  const files = folders.flatMap(({ source, folder }) => {
    // Other programs sort their agents into subfolders.
    const recursive = source === "agentFolders";
    const paths = (
      statOf(folder)?.isDirectory() ? readdirSync(folder, { encoding: "utf8", recursive }).sort() : []
    ).filter(
      (path) => ending.test(path) && !/(^|[/\\])([._]|readme\.md$)|\.(schema|test|d)\.\w+$/i.test(path),
    );
    const names = paths.map((path) => basename(path));
    return paths.map((path, index) => {
      // Of the files in subfolders that share a name, the later ones go by their paths.
      const name = names.indexOf(basename(path)) === index ? basename(path) : path.replaceAll(sep, "/");
      return { name: name.replace(ending, "").normalize("NFC"), file: join(folder, path), source };
    });
  });
  return files.filter(({ name }, index) => files.findIndex((first) => first.name === name) === index);
}
