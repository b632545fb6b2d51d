import { lstatSync } from "node:fs";
import { basename, dirname, extname, join, relative, sep } from "node:path";
import { isDynamicPattern } from "tinyglobby";
import { z } from "zod";
import type { Item } from "../spec/data/items.js";
import { AwfError, parse } from "../spec/errors.js";
import { type Entry, entryOf, type Table, TableBuilder } from "../spec/tables/table.js";
import { refuseIfSlow } from "../spec/time-limit.js";
import { looksLikeList } from "../spec/values.js";
import { textOf } from "./documents/extracted.js";
import { extensionOf, formatOf, isLitter, TEXT_EXTENSIONS, unknownKindWarnings } from "./documents/kinds.js";
import { type DocumentReader, isBareMarkup, omissionWarning } from "./documents/reader.js";
import { isImage, readImages } from "./images.js";
import { checkItemCount, checkItemSize, checkListSize, MAX_ITEM_BYTES } from "./items/limits.js";
import { type AddEntry, LIST_EXTENSIONS, readJsonArray, readListFile } from "./items/list-file.js";
import { sheetEntries } from "./items/sheets.js";
import { globOnce } from "./items/walk.js";
import { RESULT_SUFFIX } from "./out.js";
import {
  absolutePath,
  distinctFiles,
  isHiddenFromGuest,
  isInside,
  isRealPathInside,
  MB,
  normalizeText,
  type PathScope,
  readTextChunks,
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
  /** The encoding of the text files that have no byte-order mark. */
  encoding?: string;
  /** The only sheet to read of a workbook. */
  sheet?: string;
  /** Told of each file that is read. */
  onFile?: (path: string) => void;
}

/** Reads items from an array, a JSON array as text, a folder, a glob, a document, or a file that holds a list. */
export async function readItems(given: unknown, place: Reading, table?: TableBuilder): Promise<Item[]> {
  const items: Item[] = [];
  await readEntries(given, place, (entry) => {
    if (entry.text) items.push({ name: entry.name, title: entry.title, text: entry.text });
    table?.add(entry);
  });
  return items;
}

/** Reads the same as a table. A file that cannot be read has a row too. */
export async function readTable(given: unknown, place: Reading): Promise<Table> {
  const builder = new TableBuilder();
  await readEntries(given, place, (entry) => builder.add(entry));
  return builder.table;
}

/** Leaves out blank rows, and throws at the first entry that passes a limit. */
async function readEntries(given: unknown, place: Reading, keep: AddEntry): Promise<void> {
  let [count, total] = [0, 0];
  await forEachEntry(given, place, (entry) => {
    if (entry.text === "") return entry.title ? keep(entry) : undefined;
    const bytes = Buffer.byteLength(entry.text);
    checkItemCount(++count);
    checkItemSize(entry.name, bytes);
    checkListSize((total += bytes));
    keep(entry);
  });
  if (count === 0) throw badInput(`There are no items in ${typeof given === "string" ? given : "the list"}.`);
}

async function forEachEntry(given: unknown, place: Reading, add: AddEntry): Promise<void> {
  const isText = typeof given === "string";
  if (place.sheet !== undefined && !(isText && formatOf(given) === "xlsx"))
    throw badInput("A sheet was named, but the items are not a workbook.");
  if (Array.isArray(given)) return given.forEach((value, index) => add(entryOf(value, `item ${index + 1}`)));
  if (!isText) throw badInput("The items must be a list, or the path of a folder, a glob or a file.");
  if (looksLikeList(given) && !statOf(absolutePath(given, place.cwd)))
    return readJsonArray(given, "The list of items", add);

  const path = resolveCallerPath(given, place);
  if (!statOf(path)?.isFile())
    return (await filesOf(...findFiles(place, () => filesAt(given, place)), place)).forEach(add);
  place.onFile?.(path);
  const file = {
    path,
    name: given,
    encoding: place.encoding,
    warn: (message: string) => place.warn(message),
  };
  if (!place.reader.isDocument(path)) return readListFile(file, add);
  const sheets = formatOf(path) === "xlsx" && (await place.reader.read(path, place)).sheets;
  const name = basename(path).normalize("NFC");
  if (!sheets) return add({ name, title: name, text: await fileText(path, place) });
  for (const entry of sheetEntries(sheets, file, place.sheet)) add(entry);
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
  const texts = (await filesOf(unique, place.cwd, place, named)).filter(({ fault }) => !fault);
  checkGoalFiles(
    texts.length,
    texts.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0),
  );
  return [...texts, ...readImages(images.map((file) => resolveCallerPath(file, place)))];
}

function checkGoalFiles(count: number, bytes: number): void {
  if (count <= MAX_FILES.count && bytes <= MAX_FILES.bytes) return;
  throw badInput(
    `A run can attach at most ${MAX_FILES.count} files and ${MAX_FILES.bytes / MB} MB. For more, search them as docs, or use map-reduce.`,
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

/** Reads each file as one item. One that cannot be read gets a `fault` and a warning, unless the caller `named` it. */
async function filesOf(paths: string[], base: string, place: Reading, named?: Set<string>): Promise<Entry[]> {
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
  const items: Entry[] = [];
  const faults: AwfError[] = [];
  for (const { path, name } of files.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    place.onFile?.(path);
    try {
      items.push({ name, title: name, text: await fileText(path, place) });
    } catch (error) {
      // A text file in another encoding is refused, since saving it again mends that.
      const isText = [...TEXT_EXTENSIONS, ...LIST_EXTENSIONS].includes(extensionOf(path));
      if (!(error instanceof AwfError) || error.code !== "bad_input" || isText || named?.has(path))
        throw error;
      faults.push(error);
      items.push({ name, title: name, text: "", fault: error.message.replace(path, () => name) });
      continue;
    }
    if (place.reader.isDocument(path)) checkListSize((bytes += Buffer.byteLength(items.at(-1)?.text ?? "")));
  }
  if (items.length === faults.length && faults[0]) throw faults[0];
  for (const { message } of faults) place.warn(message);
  return items;
}

async function fileText(path: string, place: Reading): Promise<string> {
  const plainText = (): string =>
    normalizeText(
      [...readTextChunks(path, MAX_ITEM_BYTES, "bad_input", place.encoding ?? "utf-8")].join(""),
    ).trim();
  if (!place.reader.isDocument(path)) return plainText();
  try {
    const document = await place.reader.read(path, place);
    const warning = omissionWarning(path, document);
    if (warning) place.warn(warning);
    return textOf(document);
  } catch (error) {
    if (isBareMarkup(path, error)) return plainText();
    throw error;
  }
}

function badInput(message: string): AwfError {
  return new AwfError("bad_input", message);
}
