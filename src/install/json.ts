import { isDeepStrictEqual } from "node:util";
import {
  applyEdits,
  createScanner,
  findNodeAtLocation,
  modify,
  type ParseError,
  parse,
  parseTree,
  printParseErrorCode,
} from "jsonc-parser";
import { type ConfigFormat, ENTRY_NAME, splitEntry } from "./format.js";

/** JSON with comments and trailing commas, which lists its servers under `key`. */
export function jsonFormat(key: string): ConfigFormat {
  const read: ConfigFormat["read"] = (text) => {
    const errors: ParseError[] = [];
    const document: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
    const [first] = errors;
    if (!first) return splitEntry(document === undefined ? {} : document, key);
    const line = text.slice(0, first.offset).split("\n").length;
    throw new Error(`line ${line} is not valid JSON (${printParseErrorCode(first.error)})`);
  };
  return {
    read,
    write(given, entry) {
      const { entry: old } = read(given);
      if (!entry) return removeKey(given, [key, ENTRY_NAME]);
      const document = parseTree(given) ? given : `${given.replace(/\S\s*$/, "$&\n")}{}\n`;
      if (!old) return setKey(document, [key, ENTRY_NAME], entry);
      // Edit key by key, to keep the comments inside the entry.
      let text = given;
      for (const name of Object.keys({ ...old, ...entry })) {
        if (isDeepStrictEqual(old[name], entry[name])) continue;
        const path = [key, ENTRY_NAME, name];
        text = name in entry ? setKey(text, path, entry[name]) : removeKey(text, path);
      }
      return text;
    },
  };
}

/** A new key is inserted first, so that it cannot take over another key's trailing comment. */
function setKey(text: string, path: string[], value: unknown): string {
  const [, indent = "  "] = /^([ \t]+)"/m.exec(text) ?? [];
  const formattingOptions = { insertSpaces: !indent.includes("\t"), tabSize: indent.length };
  return applyEdits(text, modify(text, path, value, { formattingOptions, getInsertionIndex: () => 0 }));
}

/** Removes a key by hand, because jsonc-parser's `modify` also deletes the comments around it. */
function removeKey(text: string, path: string[]): string {
  const tree = parseTree(text);
  const property = tree && findNodeAtLocation(tree, path)?.parent;
  if (!property) return text;
  const siblings = property.parent?.children ?? [];
  const commas = [property, siblings[siblings.indexOf(property) - 1]].flatMap((node) => {
    const scanner = createScanner(text, true);
    scanner.setPosition(node ? node.offset + node.length : text.length);
    scanner.scan();
    const offset = scanner.getTokenOffset();
    return text[offset] === "," ? [{ offset, length: 1, content: "" }] : [];
  });
  const end = property.offset + property.length;
  const fillsLines = /^[ \t]*,?[ \t]*\n/.test(text.slice(end, end + 200));
  const start = fillsLines ? text.slice(0, property.offset).replace(/\n[ \t]*$/, "").length : property.offset;
  return applyEdits(text, [{ offset: start, length: end - start, content: "" }, ...commas.slice(0, 1)]);
}
