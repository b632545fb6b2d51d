import { dirname, extname, join, relative, sep } from "node:path";
import { globSync, isDynamicPattern } from "tinyglobby";
import { z } from "zod";
import { type Item, itemOf } from "../spec/data/items.js";
import { AwfError, messageOf, parse } from "../spec/errors.js";
import { exceededLimit, looksLikeList, oneLine } from "../spec/values.js";
import { parseCsvItems } from "./csv.js";
import { isImage, readImages } from "./images.js";
import { RESULT_SUFFIX } from "./out.js";
import {
  absolutePath,
  isHiddenFromGuest,
  isInside,
  isRealPathInside,
  MB,
  type PathScope,
  readText,
  resolveCallerPath,
  statOf,
} from "./text.js";

const MAX_LIST_ITEMS = 100_000;
const MAX_DEPTH = 100;
/** Limits on a goal's files, which every agent gets in each request. */
const MAX_FILES = { count: 200, bytes: 2 * MB };
const MAX_ITEM_BYTES = 10 * MB;
const MAX_LIST_BYTES = 100 * MB;

/** Media and system files, which are skipped when a folder or glob is expanded. */
const NOT_TEXT =
  /\.(png|jpe?g|gif|webp|heic|bmp|ico|tiff?|mp[34]|m4a|wav|ogg|mov|webm)$|(^|\/)(Thumbs\.db|desktop\.ini)$/i;

const FORMATS: Record<string, (text: string, file: string) => Item[]> = {
  ".json": elementsOf,
  ".jsonl": jsonLinesOf,
  ".ndjson": jsonLinesOf,
  ".csv": (text, file) => parseCsvItems(text, file, checkCount),
  ".tsv": (text, file) => parseCsvItems(text, file, checkCount),
};

/** Reads items from an array, a JSON array as text, a folder, a glob, or a file that holds a list. */
export function readItems(given: unknown, place: PathScope): Item[] {
  const items = listOf(given, place).filter(({ text }) => text !== "");
  if (items.length === 0)
    throw badInput(`There are no items in ${typeof given === "string" ? given : "the list"}.`);
  checkLimits(items.map(({ name, text }) => ({ name, size: Buffer.byteLength(text) })));
  return items;
}

function listOf(given: unknown, place: PathScope): Item[] {
  if (Array.isArray(given)) return given.map((value, index) => itemOf(value, `item ${index + 1}`));
  if (typeof given !== "string")
    throw badInput("The items must be a list, or the path of a folder, a glob or a file.");
  if (looksLikeList(given) && !statOf(absolutePath(given, place.cwd)))
    return elementsOf(given, "The list of items");

  const path = resolveCallerPath(given, place);
  if (!statOf(path)?.isFile()) return filesOf(...filesAt(given, place), place);
  return (FORMATS[extname(path).toLowerCase()] ?? linesOf)(readText(path, MAX_LIST_BYTES), given);
}

const pathList = z.array(z.string().min(1));

/** Reads the files that are attached to a goal, each as one item. */
export function readFiles(given: unknown, place: PathScope): Item[] {
  const paths = parse(pathList, [given].flat(), "bad_input", "The files must be a list of paths");
  const files = paths.flatMap((path) => {
    const resolved = resolveCallerPath(path, place);
    if (statOf(resolved)?.isFile()) return [resolved];
    const isNamedImage: FileFilter = (file) =>
      isImage(file) && new RegExp(`[.{,]${extname(file).slice(1)}([,}]|$)`, "i").test(path);
    const [found] = filesAt(path, place, isNamedImage);
    if (found.length === 0) throw badInput(`There are no text files in ${path}.`);
    return found;
  });
  const images = [...new Set(files.filter(isImage))];
  const unique = [...new Set(files.filter((file) => !isImage(file)))];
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
  const files = globSync(pattern, { cwd, absolute: true, expandDirectories: false, ignore });
  return files.filter((file) => isWanted?.(file) || !NOT_TEXT.test(file));
}

function filesOf(paths: string[], base: string, place: PathScope): Item[] {
  const nameOf = (path: string): string =>
    (isInside(path, base) ? relative(base, path) : path).replaceAll(sep, "/").normalize("NFC");
  checkCount(paths.length);
  const files = paths.map((path) => ({
    path: resolveCallerPath(path, place),
    name: nameOf(path),
    size: statOf(path)?.size ?? 0,
  }));
  checkLimits(files);
  return files
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ path, name }) => ({ name, title: name, text: readText(path, MAX_ITEM_BYTES).trim() }));
}

/** The non-blank lines. Throws as soon as there are too many, since a file can have fifty million. */
function linesIn(text: string): { line: string; name: string }[] {
  const lines: { line: string; name: string }[] = [];
  for (let [start, number] = [0, 1]; start < text.length; number++) {
    const end = text.indexOf("\n", start) + 1 || text.length + 1;
    const line = text.slice(start, end - 1);
    if (line.trim()) checkCount(lines.push({ line, name: `line ${number}` }));
    start = end;
  }
  return lines;
}

function linesOf(text: string): Item[] {
  return linesIn(text).map(({ line, name }) => itemOf(line, name));
}

function jsonLinesOf(text: string, file: string): Item[] {
  return linesIn(text).map(({ line, name }) => itemOf(parseJson(line, `${file}, ${name},`), name));
}

function elementsOf(text: string, file: string): Item[] {
  const list = parseJson(text, file);
  if (!Array.isArray(list)) throw badInput(`${file} must hold a JSON array, with one element for each item.`);
  checkCount(list.length);
  return list.map((value, index) => itemOf(value, `item ${index + 1}`));
}

function parseJson(text: string, where: string): unknown {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw badInput(`${where} is not valid JSON: ${oneLine(messageOf(error), 200)}.`);
  }
  if (Array.isArray(json) && json.length > MAX_LIST_ITEMS) return json;
  if (exceededLimit(json, { depth: MAX_DEPTH }))
    throw badInput(`${where} nests too deeply. The limit is ${MAX_DEPTH} levels.`);
  // A reviver is slow, so use one only if the text may contain an integer beyond 2^53.
  if (!/\d{16}|\de\+?\d\d/i.test(text)) return json;
  return JSON.parse(text, (key, value) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    throw badInput(
      `${where} has a number under "${key}" that is beyond 2^53, and so may not be kept exactly. Put it in quotes.`,
    );
  });
}

function checkCount(count: number): void {
  if (count <= MAX_LIST_ITEMS) return;
  const limit = MAX_LIST_ITEMS.toLocaleString("en");
  throw badInput(`There are more items than the limit of ${limit}. Split the list.`);
}

function checkLimits(items: { name: string; size: number }[]): void {
  checkCount(items.length);
  const large = items.find(({ size }) => size > MAX_ITEM_BYTES);
  if (large)
    throw badInput(`${large.name} is larger than the limit of ${MAX_ITEM_BYTES / MB} MB for one item.`);
  if (items.reduce((sum, { size }) => sum + size, 0) <= MAX_LIST_BYTES) return;
  throw badInput(`The items are larger than the limit of ${MAX_LIST_BYTES / MB} MB in all. Split the list.`);
}

function badInput(message: string): AwfError {
  return new AwfError("bad_input", message);
}
