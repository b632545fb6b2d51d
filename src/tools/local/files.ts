import { z } from "zod";
import { formatOf } from "../../files/documents/kinds.js";
import { type DocumentReader, isBareMarkup } from "../../files/documents/reader.js";
import { editUserFile, readUserFile, withLineEndingsOf, writeUserFile } from "../../files/editing.js";
import type { GrantedFolder, ResolvedFile } from "../../files/granted-folder.js";
import { looksLikeText, normalizeText, statOf } from "../../files/text.js";
import { AwfError } from "../../spec/errors.js";
import { defineTool, type Tool } from "../../spec/tool.js";
import {
  formatDocument,
  formatFile,
  formatListing,
  formatWritten,
  rootArgument,
  rootNamed,
  versionArgument,
} from "./file-helpers.js";
import { type ReadDocument, searchFiles } from "./file-search.js";

/** Tools for the files in these roots. The write tools are included only if a root is writable. */
export function fileTools(roots: readonly GrantedFolder[], reader: DocumentReader): Tool[] {
  if (roots.length === 0) return [];
  const file = {
    path: z.string().min(1).describe("A path inside the root, such as src/a.txt"),
    root: rootArgument(roots),
  };
  const folder = { ...file, path: z.string().default(".").describe("A folder inside the root") };
  const locateForWrite = (name: unknown, path: string): ResolvedFile => {
    const root = rootNamed(roots, name);
    if (!root.grant.write) throw new AwfError("refused", `"${root.name}" is granted for reading only.`);
    const place = root.locate(path);
    if ((formatOf(place.file) ?? "html") === "html") return place;
    throw new AwfError(
      "refused",
      `${place.name} is not a text file, so it cannot be written. Write a .md or .csv file.`,
    );
  };
  const canWrite = roots.some(({ grant }) => grant.write);
  // An agent that can write may edit or copy a file, so it gets the source of any that is text, such as HTML.
  const readDocument: ReadDocument = async (file, signal) => {
    if (!reader.isDocument(file) || !statOf(file) || (canWrite && isEditable(file))) return undefined;
    return reader.read(file, { signal }).catch((error: unknown) => {
      if (isBareMarkup(file, error)) return undefined;
      throw error;
    });
  };

  const readTools = [
    defineTool({
      name: "file_read",
      description: "Reads a text file, and gives its version.",
      input: z.strictObject(file),
      effect: "none",
      async run({ root, path }, { signal }) {
        const place = rootNamed(roots, root).locate(path);
        const document = await readDocument(place.file, signal);
        return document ? formatDocument(place, document) : formatFile(place, readUserFile(place));
      },
    }),
    defineTool({
      name: "file_list",
      description: "Lists the files in a folder and below it.",
      input: z.strictObject(folder),
      effect: "none",
      run: async ({ root, path }) =>
        formatListing((await rootNamed(roots, root).files(path, "**")).map(({ name }) => name)),
    }),
    defineTool({
      name: "file_search",
      description: "Finds the lines that hold a text, in any letter case, each with its file and number.",
      input: z.strictObject({
        query: z.string().min(1).describe("The text itself, and not a pattern"),
        ...folder,
      }),
      effect: "none",
      run: async ({ root, path, query }, { signal }) =>
        searchFiles(await rootNamed(roots, root).files(path, "**"), query, readDocument, signal),
    }),
  ];
  if (!canWrite) return readTools;

  return [
    ...readTools,
    defineTool({
      name: "file_write",
      description: "Writes a new text file, or replaces one whose version is given.",
      input: z.strictObject({ ...file, content: z.string(), version: versionArgument }),
      run({ root, path, content, version }) {
        const place = locateForWrite(root, path);
        return formatWritten(place, writeUserFile(place, content, version));
      },
    }),
    defineTool({
      name: "file_edit",
      description: "Replaces a passage of a text file. The passage must be there exactly once.",
      input: z.strictObject({
        ...file,
        old: z.string().min(1).describe("The passage as it is"),
        new: z.string().describe("What takes its place"),
      }),
      run({ root, path, old, new: replacement }) {
        const place = locateForWrite(root, path);
        const version = editUserFile(place, (text) => replaceOnce(text, old, replacement));
        return formatWritten(place, version);
      },
    }),
  ];
}

/** The model sees LF line endings, so match on those, then map the offsets back to the original text. */
function replaceOnce(text: string, old: string, replacement: string): string {
  const [plain, passage] = [text.replace(/\r\n?/g, "\n"), normalizeText(old)];
  const start = plain.indexOf(passage);
  if (start < 0)
    throw new AwfError("refused", "The passage is not in the file. Read it, and copy the passage exactly.");
  if (plain.includes(passage, start + 1))
    throw new AwfError(
      "refused",
      "The passage is in the file more than once. Give more of the text around it.",
    );
  const place = (index: number): number => {
    let at = 0;
    for (let seen = 0; seen < index; seen++) at += text.startsWith("\r\n", at) ? 2 : 1;
    return at;
  };
  return `${text.slice(0, place(start))}${withLineEndingsOf(text, replacement)}${text.slice(place(start + passage.length))}`;
}

function isEditable(file: string): boolean {
  return (formatOf(file) ?? "html") === "html" && looksLikeText(file);
}
