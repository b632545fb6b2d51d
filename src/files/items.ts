import { lstatSync } from "node:fs";
import { dirname, extname, join, relative, sep } from "node:path";
import { isDynamicPattern } from "tinyglobby";
import { z } from "zod";
import { type Item, itemOf } from "../spec/data/items.js";
import { AwfError, parse } from "../spec/errors.js";
import { refuseIfSlow } from "../spec/time-limit.js";
import { looksLikeList } from "../spec/values.js";
import { isImage, readImages } from "./images.js";
import { readCsvItems } from "./items/csv.js";
import { parseJsonItem, splitJsonArray } from "./items/json.js";
import {
  checkItemCount,
  checkItemSize,
  checkListSize,
  ItemCollector,
  MAX_ITEM_BYTES,
  MAX_LIST_BYTES,
} from "./items/limits.js";
import { readLines } from "./items/lines.js";
import { globOnce } from "./items/walk.js";
import { RESULT_SUFFIX } from "./out.js";
import {
  absolutePath,
  distinctFiles,
  isHiddenFromGuest,
  isInside,
  isRealPathInside,
  MB,
  type PathScope,
  readRawText,
  readText,
  resolveCallerPath,
  statOf,
} from "./text.js";

/** Limits on a goal's files, which every agent gets in each request. */
const MAX_FILES = { count: 200, bytes: 2 * MB };

/** Media and system files, which are skipped when a folder or glob is expanded. */
const NOT_TEXT =
  /\.(png|jpe?g|gif|webp|heic|bmp|ico|tiff?|mp[34]|m4a|wav|ogg|mov|webm)$|(^|\/)(Thumbs\.db|desktop\.ini)$/i;

/** Each reads the file at `path`, and calls it `file` in its messages. */
const FORMATS: Record<string, (path: string, file: string) => Iterable<Item>> = {
  ".json": (path, file) => elementsOf(readRawText(path, MAX_LIST_BYTES), file),
  ".jsonl": jsonLinesOf,
  ".ndjson": jsonLinesOf,
  ".csv": readCsvItems,
  ".tsv": readCsvItems,
};

/** Reads items from an array, a JSON array as text, a folder, a glob, or a file that holds a list. */
export function readItems(given: unknown, place: PathScope): Item[] {
  const collector = new ItemCollector();
  for (const item of listOf(given, place)) collector.add(item);
  if (collector.items.length > 0) return collector.items;
  throw badInput(`There are no items in ${typeof given === "string" ? given : "the list"}.`);
}

function listOf(given: unknown, place: PathScope): Iterable<Item> {
  if (Array.isArray(given)) return valuesOf(given);
  if (typeof given !== "string")
    throw badInput("The items must be a list, or the path of a folder, a glob or a file.");
  if (looksLikeList(given) && !statOf(absolutePath(given, place.cwd)))
    return elementsOf(given, "The list of items");

  const path = resolveCallerPath(given, place);
  if (!statOf(path)?.isFile()) return filesOf(...findFiles(place, () => filesAt(given, place)), place);
  return (FORMATS[extname(path).toLowerCase()] ?? linesOf)(path, given);
}

const pathList = z.array(z.string().min(1));

/** Reads the files that are attached to a goal, each as one item. */
export function readFiles(given: unknown, place: PathScope): Item[] {
  const paths = parse(pathList, [given].flat(), "bad_input", "The files must be a list of paths");
  const filesFor = (path: string): string[] => {
    const resolved = resolveCallerPath(path, place);
    if (statOf(resolved)?.isFile()) return [resolved];
    const isNamedImage: FileFilter = (file) =>
      isImage(file) && new RegExp(`[.{,]${extname(file).slice(1)}([,}]|$)`, "i").test(path);
    const [found] = filesAt(path, place, isNamedImage);
    if (found.length === 0) throw badInput(`There are no text files in ${path}.`);
    return found;
  };
  const files = findFiles(place, () => distinctFiles([...new Set(paths)].flatMap(filesFor)));
  const images = files.filter(isImage);
  const unique = files.filter((file) => !isImage(file));
  const bytes = unique.reduce((sum, file) => sum + (statOf(file)?.size ?? 0), 0);
  if (unique.length > MAX_FILES.count || bytes > MAX_FILES.bytes) {
    throw badInput(
      `A goal can bring ${MAX_FILES.count} files and ${MAX_FILES.bytes / MB} MB. For more, search them as docs, or use map-reduce.`,
    );
  }
  const texts = filesOf(unique, place.cwd, place);
  return [...texts, ...readImages(images.map((file) => resolveCallerPath(file, place)))];
}

type FileFilter = (file: string) => boolean;
type Listing = [paths: string[], base: string];

/** A glob such as `*a*a*a*a*a*b` can take hours to match one name, so a guest's search has a time limit. */
function findFiles<T>({ roots }: PathScope, find: () => T): T {
  return roots ? refuseIfSlow("Finding the files", find) : find();
}

/** The files in a folder or matching a glob, and the folder that their names are relative to. */
function filesAt(given: string, place: PathScope, isWanted?: FileFilter): Listing {
  const [paths, base] = expand(given, place, isWanted);
  return [paths.filter((file) => !isHiddenFromGuest(file, place)), base];
}

function expand(given: string, place: PathScope, isWanted?: FileFilter): Listing {
  const path = resolveCallerPath(given, place);
  // An Obsidian vault's notes are its Markdown files.
  if (statOf(join(path, ".obsidian")))
    return [glob("**/*.md", path, []).filter((file) => isRealPathInside(file, [path])), path];
  if (statOf(path)?.isDirectory()) return [glob("**/*", path, ["**/node_modules/**"]), path];
  if (!isDynamicPattern(given)) throw badInput(`There is no folder or file ${path}.`);
  let base = path;
  while (!statOf(base)) base = dirname(base);
  return [glob(relative(base, path).replaceAll(sep, "/"), base, [], isWanted), base];
}

function glob(pattern: string, cwd: string, excluded: string[], isWanted?: FileFilter): string[] {
  const ignore = [...excluded, `**/*${RESULT_SUFFIX}`];
  const files = globOnce(pattern, cwd, ignore);
  return files.filter((file) => isWanted?.(file) || !NOT_TEXT.test(file));
}

function filesOf(paths: string[], base: string, place: PathScope): Item[] {
  const nameOf = (path: string): string =>
    (isInside(path, base) ? relative(base, path) : path).replaceAll(sep, "/").normalize("NFC");
  checkItemCount(paths.length);
  // Resolving a guest's path is slow, and a file that is not a link is allowed if another in its folder is.
  const allowedFolders = new Set<string>();
  let bytes = 0;
  const files = paths.map((path) => {
    const own = lstatSync(path, { throwIfNoEntry: false });
    const isPlain = own?.isFile() === true;
    if (!isPlain || !allowedFolders.has(dirname(path))) resolveCallerPath(path, place);
    if (isPlain) allowedFolders.add(dirname(path));
    const [name, size = 0] = [nameOf(path), (isPlain ? own : statOf(path))?.size];
    checkItemSize(name, size);
    checkListSize((bytes += size));
    return { path, name };
  });
  return files
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ path, name }) => ({ name, title: name, text: readText(path, MAX_ITEM_BYTES).trim() }));
}

function* valuesOf(list: unknown[]): Iterable<Item> {
  for (const [index, value] of list.entries()) yield itemOf(value, `item ${index + 1}`);
}

function* linesOf(path: string, file: string): Iterable<Item> {
  for (const { line, number } of readLines(path, file)) yield itemOf(line, `line ${number}`);
}

function* jsonLinesOf(path: string, file: string): Iterable<Item> {
  // A line such as `null` gives no item, so the lines are counted too.
  let count = 0;
  for (const { line, number } of readLines(path, file)) {
    checkItemCount(++count);
    yield itemOf(parseJsonItem(line, `${file}, line ${number},`), `line ${number}`);
  }
}

function* elementsOf(text: string, file: string): Iterable<Item> {
  for (const [index, element] of splitJsonArray(text, file).entries())
    yield itemOf(parseJsonItem(element, `${file}, item ${index + 1},`), `item ${index + 1}`);
}

function badInput(message: string): AwfError {
  return new AwfError("bad_input", message);
}
