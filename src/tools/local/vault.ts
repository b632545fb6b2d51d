import { basename } from "node:path";
import { z } from "zod";
import { appendToUserFile, editUserFile, readUserFile, writeUserFile } from "../../files/editing.js";
import { propertiesOf, withProperty } from "../../files/frontmatter.js";
import { GrantedFolder, type ResolvedFile } from "../../files/granted-folder.js";
import { statOf } from "../../files/text.js";
import type { DocumentIndexes } from "../../memory/documents.js";
import { createMutex } from "../../spec/async.js";
import { AwfError, choices } from "../../spec/errors.js";
import { defineTool, type Tool } from "../../spec/tool.js";
import { type Json, plural } from "../../spec/values.js";
import type { ToolScope } from "../built-in/all.js";
import { passagesText, searchInput } from "../built-in/knowledge.js";
import { originOf } from "../origin.js";
import {
  formatFile,
  formatListing,
  formatWritten,
  rootArgument,
  rootNamed,
  versionArgument,
} from "./file-helpers.js";

const NOTES = "**/*.md";

type NoteArguments = { vault?: unknown; path: string };
/** Changes a note, and returns its new version. */
type NoteEdit = (location: ResolvedFile) => string;

const scalar = z.union([z.string(), z.number(), z.boolean()]);

/** Tools for the notes of Obsidian vaults. */
export function vaultTools(vaults: readonly GrantedFolder[], documents: DocumentIndexes): Tool[] {
  if (vaults.length === 0) return [];
  const vault = rootArgument(vaults);
  const note = {
    path: z.string().min(1).describe("A note's path in the vault, such as Projects/Plan.md"),
    vault,
  };
  const content = z.string().describe("Markdown");
  const vaultFilter = vault.describe("Only this one");

  /** With several vaults, each note's name is prefixed with its vault's name. */
  const notesIn = async (name: unknown, path = "."): Promise<ResolvedFile[]> => {
    const chosen = vaults.filter((root) =>
      name ? root.name === name : vaults.length === 1 || statOf(root.locate(path).file),
    );
    const lists = chosen.map(async (root) => {
      const prefix = vaults.length > 1 ? `${root.name}: ` : "";
      return (await root.files(path, NOTES)).map((found) => ({ ...found, name: `${prefix}${found.name}` }));
    });
    return (await Promise.all(lists)).flat();
  };

  const prefixOf = (path: string): GrantedFolder | undefined =>
    vaults.length > 1 ? vaults.find((root) => path.startsWith(`${root.name}: `)) : undefined;

  /** Uses the vault named by the argument or the path's prefix, or else the first that has the note. */
  const locate = (name: unknown, given: string): ResolvedFile => {
    const prefix = prefixOf(given);
    const bare =
      /^!?\[\[([^|#\]]+).*\]\]$/.exec(given)?.[1] ?? given.slice(prefix ? prefix.name.length + 2 : 0);
    const path = /\.md$/i.test(bare) ? bare : `${bare}.md`;
    const holder = name || prefix ? prefix : vaults.find((root) => statOf(root.locate(path).file));
    return rootNamed(vaults, name ?? holder?.name).locate(path);
  };

  /** Finds a note by path, or by name in any folder, as a wikilink does. The note need not exist. */
  const find = async (name: unknown, given: string): Promise<ResolvedFile> => {
    const location = locate(name, given);
    if (statOf(location.file)) return location;
    const wanted = `/${location.name.toLowerCase()}`;
    const found = (await notesIn(name ?? prefixOf(given)?.name)).filter((known) =>
      `/${known.name.toLowerCase().replace(": ", "/")}`.endsWith(wanted),
    );
    if (found.length < 2) return found[0] ?? location;
    throw new AwfError(
      "bad_input",
      `Several notes have the name ${JSON.stringify(location.name)}. ${choices(found.slice(0, 20).map((known) => known.name))}`,
    );
  };

  const readTools = [
    defineTool({
      name: "vault_list",
      description: "Lists the notes of the Obsidian vault, or of one of its folders.",
      input: z.strictObject({
        path: z.string().default(".").describe("A folder in the vault"),
        vault: vaultFilter,
      }),
      effect: "none",
      run: async ({ vault, path }) => formatListing((await notesIn(vault, path)).map(({ name }) => name)),
    }),
    defineTool({
      name: "vault_read",
      description: "Reads a note of the Obsidian vault, by its path or by the name that a [[wikilink]] has.",
      input: z.strictObject(note),
      effect: "none",
      async run({ vault, path }) {
        const location = await find(vault, path);
        const text = readUserFile(location);
        const { fault } = propertiesOf(text);
        return formatFile(location, text, fault && `its frontmatter is broken: ${fault}`);
      },
    }),
    defineTool({
      name: "vault_search",
      description:
        "Finds the passages of the Obsidian vault that best match a question, each with note and line.",
      input: searchInput.extend({ vault: vaultFilter }),
      effect: "none",
      async run({ vault, query, limit }, context) {
        const notes = await notesIn(vault);

        const index = documents.indexOf(JSON.stringify([vault, vaults.map(({ grant }) => grant.path)]));
        const found = await index.searchIn(notes, query, limit, originOf(context).searchContext);
        return passagesText(found, plural(notes.length, "note"));
      },
    }),
  ];
  if (!vaults.every(({ grant }) => grant.write)) return readTools;

  // Finding a note is asynchronous, and the edits of one turn must stay in order.
  const withLock = createMutex();
  const edit = ({ vault, path }: NoteArguments, action: NoteEdit, { isNew = false } = {}): Promise<string> =>
    withLock(async () => {
      const location = isNew ? locate(vault, path) : await find(vault, path);
      if (/[#^[\]|?*:"<>\\]/.test(location.name.replace(/^.*: /, "")) && !statOf(location.file))
        throw new AwfError("bad_input", `A new note's path cannot hold any of # ^ [ ] | ? * : " < > \\.`);
      return formatWritten(location, action(location));
    });
  return [
    ...readTools,
    defineTool({
      name: "vault_write",
      description: "Writes a new note to the Obsidian vault, or replaces one whose version is given.",
      input: z.strictObject({ ...note, content, version: versionArgument }),
      run: ({ content, version, ...target }) =>
        edit(target, (location) => writeUserFile(location, content, version), { isNew: !version }),
    }),
    defineTool({
      name: "vault_append",
      description: "Adds lines to the end of a note of the Obsidian vault, which is made if it is not there.",
      input: z.strictObject({ ...note, content: content.min(1) }),
      run: ({ content, ...target }) => edit(target, (location) => appendToUserFile(location, content)),
    }),
    defineTool({
      name: "vault_set_property",
      description: "Sets one property in a note's frontmatter, and leaves the rest of the note as it is.",
      input: z.strictObject({
        ...note,
        name: z.string().min(1).max(200).describe("The property"),
        value: z.union([...scalar.options, z.array(scalar), z.null()]).describe("Its value. null removes it"),
      }),
      effect: "idempotent",
      run: ({ name, value, ...target }) =>
        edit(target, (location) => editUserFile(location, (text) => withProperty(text, name, value as Json))),
    }),
  ];
}

/** Each vault is named after its folder. */
export function vaultsOf({ vault, vaultWrite }: ToolScope, guarded: readonly string[]): GrantedFolder[] {
  const paths = [...new Set(vault)];
  return paths.map((path, index) => {
    const isTaken = paths.slice(0, index).some((other) => basename(other) === basename(path));
    const name = isTaken ? `${basename(path)} ${index + 1}` : basename(path);
    return new GrantedFolder(name, { path, write: vaultWrite }, guarded);
  });
}
