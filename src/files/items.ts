import { lstatSync } from "node:fs";
import { basename, dirname, extname, join, relative, sep } from "node:path";
import { isDynamicPattern } from "tinyglobby";
import { z } from "zod";
import { type Item, itemOf } from "../spec/data/items.js";
import { AwfError, parse } from "../spec/errors.js";
import { refuseIfSlow } from "../spec/time-limit.js";
import { looksLikeList } from "../spec/values.js";
import { textOf } from "./documents/extracted.js";
import { extensionOf, formatOf, isLitter, TEXT_EXTENSIONS, unknownKindWarnings } from "./documents/kinds.js";
import { type DocumentReader, isBareMarkup, omissionWarning } from "./documents/reader.js";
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
import { sheetItems } from "./items/sheets.js";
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

/** Media files, which are skipped when a folder or glob is expanded. */
const NOT_TEXT = /\.(png|jpe?g|gif|webp|heic|bmp|ico|tiff?|mp[34]|m4a|wav|ogg|mov|webm)$/i;

/** Where files are read from, what reads the documents among them, and who is told of what is skipped. */
export interface Reading extends PathScope {
  reader: DocumentReader;
  warn(message: string): void;
  signal?: AbortSignal;
}

/** Each reads the file at `path`, and calls it `file` in its messages. */
const FORMATS: Record<string, (path: string, file: string) => Iterable<Item>> = {
  ".json": (path, file) => elementsOf(readRawText(path, MAX_LIST_BYTES), file),
  ".jsonl": jsonLinesOf,
  ".ndjson": jsonLinesOf,
  ".csv": readCsvItems,
  ".tsv": readCsvItems,
};

/** Reads items from an array, a JSON array as text, a folder, a glob, a document, or a file that holds a list. */
export async function readItems(given: unknown, place: Reading): Promise<Item[]> {
  const collector = new ItemCollector();
  for (const item of await listOf(given, place)) collector.add(item);
  if (collector.items.length > 0) return collector.items;
  throw badInput(`There are no items in ${typeof given === "string" ? given : "the list"}.`);
}

async function listOf(given: unknown, place: Reading): Promise<Iterable<Item>> {
  if (Array.isArray(given)) return valuesOf(given);
  if (typeof given !== "string")
    throw badInput("The items must be a list, or the path of a folder, a glob or a file.");
  if (looksLikeList(given) && !statOf(absolutePath(given, place.cwd)))
    return elementsOf(given, "The list of items");

  const path = resolveCallerPath(given, place);
  if (!statOf(path)?.isFile()) return filesOf(...findFiles(place, () => filesAt(given, place)), place);
  if (!place.reader.isDocument(path)) return (FORMATS[extensionOf(path)] ?? linesOf)(path, given);
  const sheets = formatOf(path) === "xlsx" && (await place.reader.read(path, place)).sheets;
  if (sheets) return sheetItems(sheets, given, (message) => place.warn(message));
  const name = basename(path).normalize("NFC");
  return [{ name, title: name, text: await fileText(path, place) }];
}

const pathList = z.array(z.string().min(1));

/** Reads the files that are attached to a goal, each as one item. */
export async function readFiles(given: unknown, place: Reading): Promise<Item[]> {
  const paths = parse(pathList, [given].flat(), "bad_input", "The files must be a list of paths");
  const named = new Set<string>();
  const filesFor = (path: string): string[] => {
    const resolved = resolveCallerPath(path, place);
    if (statOf(resolved)?.isFile()) {
      named.add(resolved);
      return [resolved];
    }
    const isNamedImage: FileFilter = (file) =>
      isImage(file) && new RegExp(`[.{,]${extname(file).slice(1)}([,}]|$)`, "i").test(path);
    const [found] = filesAt(path, place, isNamedImage);
    if (found.length === 0) throw badInput(`There are no text files in ${path}.`);
    return found;
  };
  const files = findFiles(place, () => distinctFiles([...new Set(paths)].flatMap(filesFor)));
  const images = files.filter(isImage);
  const unique = files.filter((file) => !isImage(file));
  // Only the text of a document counts, and its size is known once it has been read.
  const plain = unique.filter((file) => !place.reader.isDocument(file));
  checkGoalFiles(
    unique.length,
    plain.reduce((sum, file) => sum + (statOf(file)?.size ?? 0), 0),
  );
  const texts = await filesOf(unique, place.cwd, place, named);
  checkGoalFiles(
    texts.length,
    texts.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0),
  );
  return [...texts, ...readImages(images.map((file) => resolveCallerPath(file, place)))];
}

function checkGoalFiles(count: number, bytes: number): void {
  if (count <= MAX_FILES.count && bytes <= MAX_FILES.bytes) return;
  throw badInput(
    `A goal can bring ${MAX_FILES.count} files and ${MAX_FILES.bytes / MB} MB. For more, search them as docs, or use map-reduce.`,
  );
}

type FileFilter = (file: string) => boolean;
type Listing = [paths: string[], base: string];

/** A glob such as `*a*a*a*a*a*b` can take hours to match one name, so a guest's search has a time limit. */
function findFiles<T>({ roots }: PathScope, find: () => T): T {
  return roots ? refuseIfSlow("Finding the files", find) : find();
}

/** The files in a folder or matching a glob, and the folder that their names are relative to. */
function filesAt(given: string, place: Reading, isWanted?: FileFilter): Listing {
  const [paths, base] = expand(given, place);
  const visible = paths.filter((file) => !isHiddenFromGuest(file, place) && !isLitter(file));
  const isSkipped: FileFilter = (file) =>
    NOT_TEXT.test(file) && !isWanted?.(file) && !place.reader.hasReaderFor(file);
  // A link can lead out of a guest's roots, and the names there are not the guest's to know.
  const skipped = visible.filter(
    (file) => isSkipped(file) && (!place.roots || isRealPathInside(file, place.roots)),
  );
  for (const warning of unknownKindWarnings(skipped.map((file) => nameIn(base, file)))) place.warn(warning);
  return [visible.filter((file) => !isSkipped(file)), base];
}

function expand(given: string, place: PathScope): Listing {
  const path = resolveCallerPath(given, place);
  // An Obsidian vault's notes are its Markdown files.
  if (statOf(join(path, ".obsidian")))
    return [glob("**/*.md", path, []).filter((file) => isRealPathInside(file, [path])), path];
  if (statOf(path)?.isDirectory()) return [glob("**/*", path, ["**/node_modules/**"]), path];
  if (!isDynamicPattern(given)) throw badInput(`There is no folder or file ${path}.`);
  let base = path;
  while (!statOf(base)) base = dirname(base);
  return [glob(relative(base, path).replaceAll(sep, "/"), base, []), base];
}

function glob(pattern: string, cwd: string, excluded: string[]): string[] {
  return globOnce(pattern, cwd, [...excluded, `**/*${RESULT_SUFFIX}`]);
}

function nameIn(base: string, path: string): string {
  return (isInside(path, base) ? relative(base, path) : path).replaceAll(sep, "/").normalize("NFC");
}

/** Reads each file as one item. One that cannot be read is skipped with a warning, unless the caller `named` it. */
async function filesOf(paths: string[], base: string, place: Reading, named?: Set<string>): Promise<Item[]> {
  checkItemCount(paths.length);
  // Resolving a guest's path is slow, and a file that is not a link is allowed if another in its folder is.
  const allowedFolders = new Set<string>();
  let bytes = 0;
  const files = paths.map((path) => {
    const own = lstatSync(path, { throwIfNoEntry: false });
    const isPlain = own?.isFile() === true;
    if (!isPlain || !allowedFolders.has(dirname(path))) resolveCallerPath(path, place);
    if (isPlain) allowedFolders.add(dirname(path));
    const name = nameIn(base, path);
    const size = place.reader.isDocument(path) ? 0 : ((isPlain ? own : statOf(path))?.size ?? 0);
    checkItemSize(name, size);
    checkListSize((bytes += size));
    return { path, name };
  });
  const items: Item[] = [];
  const faults: AwfError[] = [];
  for (const { path, name } of files.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    try {
      items.push({ name, title: name, text: await fileText(path, place) });
    } catch (error) {
      // A text file in another encoding is refused, since saving it again mends that.
      const isText = [...TEXT_EXTENSIONS, ...Object.keys(FORMATS)].includes(extensionOf(path));
      if (!(error instanceof AwfError) || error.code !== "bad_input" || isText || named?.has(path))
        throw error;
      faults.push(error);
      continue;
    }
    if (place.reader.isDocument(path)) checkListSize((bytes += Buffer.byteLength(items.at(-1)?.text ?? "")));
  }
  if (items.length === 0 && faults[0]) throw faults[0];
  for (const { message } of faults) place.warn(message);
  return items;
}

async function fileText(path: string, place: Reading): Promise<string> {
  if (!place.reader.isDocument(path)) return readText(path, MAX_ITEM_BYTES).trim();
  try {
    const document = await place.reader.read(path, place);
    const warning = omissionWarning(path, document);
    if (warning) place.warn(warning);
    return textOf(document);
  } catch (error) {
    if (isBareMarkup(path, error)) return readText(path, MAX_ITEM_BYTES).trim();
    throw error;
  }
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
