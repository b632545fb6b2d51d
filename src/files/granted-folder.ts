import { lstatSync, readdirSync, realpathSync } from "node:fs";
import { join, relative, resolve, sep } from "node:path";
import { glob } from "tinyglobby";
import { AwfError } from "../spec/errors.js";
import { isInside, isRealPathInside, isUrl, statOf } from "./text.js";

const HIDDEN = /(^|[/\\])(\.|awf\.yaml$)/i;

interface Grant {
  path: string;
  write: boolean;
}

/** A file inside a root: its real path, and the name that a model knows it by. */
export interface ResolvedFile {
  file: string;
  name: string;
}

/** A folder that the user has granted access to. No path that its methods return leads outside it. */
export class GrantedFolder {
  constructor(
    readonly name: string,
    readonly grant: Grant,
    /** Paths that are refused even if they are inside the folder, such as awf's own store. */
    private readonly guarded: readonly string[],
  ) {}

  /** The folder's real path, since the granted path may be a symlink. */
  get folder(): string {
    if (statOf(this.grant.path)?.isDirectory()) return realpathSync(this.grant.path);
    const message = `There is no folder ${this.grant.path}, which is granted as "${this.name}".`;
    throw new AwfError("bad_setting", message);
  }

  /** Resolves a path, checking each symlink along the way. Its last segments need not exist yet. */
  locate(given: string): ResolvedFile {
    const { folder } = this;
    const refuse = (why: string): never => {
      throw new AwfError("refused", `The path ${JSON.stringify(given)} is refused: ${why}.`);
    };
    const outside = `it leads out of "${this.name}". Give a path inside it, such as notes/a.md`;
    if (/\p{Cc}/u.test(given) || given.length > 1000)
      refuse("it has a control character, or is longer than 1,000 characters");
    if (isUrl(given)) refuse(`it is a URL, and URLs are not read. Give a path inside "${this.name}"`);
    const resolved = resolve(folder, given);
    const base = [folder, this.grant.path].find((path) => isInside(resolved, path)) ?? refuse(outside);
    const subpath = relative(base, resolved);
    let file = folder;
    for (const part of subpath.split(sep)) {
      file = findEntry(file, part);
      if (!isLink(file)) continue;
      file = statOf(file) ? realpathSync(file) : refuse("it is a link to nothing");
      if (!isInside(file, folder)) refuse(outside);
    }
    const isHidden = [subpath, relative(folder, file)].some((name) => HIDDEN.test(name));
    if (isHidden || this.#guardedIn(folder).some((path) => isInside(file, path)))
      refuse("it is hidden, or holds awf's settings, store or code");
    return { file, name: nameOf(subpath) };
  }

  /** The matching files under a path, sorted, without symlinks, hidden files and node_modules. */
  async files(path: string, pattern: string): Promise<ResolvedFile[]> {
    const { folder } = this;
    const start = this.locate(path);
    const stats = statOf(start.file);
    if (!stats)
      throw new AwfError("not_found", `There is no folder ${JSON.stringify(path)} in "${this.name}".`);
    if (!stats.isDirectory()) return [start];
    const options = { followSymbolicLinks: false, caseSensitiveMatch: false, ignore: "**/node_modules/**" };
    const guarded = this.#guardedIn(folder);
    const prefix = nameOf(relative(folder, start.file)).replace(/.$/, "$&/");
    return (await glob(pattern, { ...options, cwd: start.file }))
      .map((subpath) => ({ file: join(start.file, subpath), name: prefix + subpath.normalize() }))
      .filter(({ file, name }) => !HIDDEN.test(name) && !guarded.some((path) => isInside(file, path)))
      .sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  #guardedIn(folder: string): string[] {
    return this.guarded
      .filter((path) => statOf(path) && isRealPathInside(path, [folder]))
      .map((path) => realpathSync(path));
  }
}

function isLink(path: string): boolean {
  if (!statOf(join(path, ".."))?.isDirectory()) return false;
  return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
}

/** Matches a name in any Unicode form. macOS stores accents decomposed, but people type them composed. */
function findEntry(folder: string, name: string): string {
  const path = join(folder, name);
  if (statOf(path) || !statOf(folder)?.isDirectory()) return path;
  return join(folder, readdirSync(folder).find((entry) => entry.normalize() === name.normalize()) ?? name);
}

function nameOf(subpath: string): string {
  return subpath.replaceAll(sep, "/").normalize();
}
