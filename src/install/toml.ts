import { parse, stringify, TomlError } from "smol-toml";
import { type ConfigFormat, ENTRY_NAME, splitEntry } from "./format.js";

const KEY = "mcp_servers";
const HEADER = /^\s*\[\[?[^[\],=]+\]\]?\s*(#.*)?$/;
const OWN_HEADER = new RegExp(`^\\s*\\[\\s*["']?${KEY}["']?\\s*\\.\\s*["']?${ENTRY_NAME}["']?\\s*[.\\]]`);

/** The parser drops comments, so awf's tables are replaced as text. */
export const tomlFormat: ConfigFormat = {
  read(text) {
    try {
      return splitEntry(parse(text, { integersAsBigInt: "asNeeded" }), KEY);
    } catch (error) {
      // The parser's message quotes the lines, which may contain an API key.
      throw error instanceof TomlError ? new Error(`line ${error.line} is not valid TOML`) : error;
    }
  },
  write(text, entry) {
    const table = entry ? stringify({ [KEY]: { [ENTRY_NAME]: entry } }).trim() : "";
    let [isOwn, isPlaced] = [false, false];
    const lines = text.split("\n").flatMap((line) => {
      if (HEADER.test(line)) isOwn = OWN_HEADER.test(line);
      if (!isOwn || /^\s*(#|$)/.test(line)) return [line];
      const comment = /^(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^"'#])*(#.*)/.exec(line)?.[1];
      const kept = [comment, !isPlaced && table].filter((part): part is string => Boolean(part));
      isPlaced = true;
      return kept;
    });
    return `${[lines.join("\n").trimEnd(), !isPlaced && table].filter(Boolean).join("\n\n")}\n`;
  },
};
