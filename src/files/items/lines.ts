import { readTextChunks } from "../text.js";
import { checkBlankLines, MAX_LIST_BYTES } from "./limits.js";

/** A file that holds a list. */
export interface ListFile {
  path: string;
  /** What messages call it. */
  name: string;
  /** Its encoding, unless it has a byte-order mark. The default is UTF-8. */
  encoding?: string;
  warn: (message: string) => void;
}

/** Reads a list's file a piece at a time, without its byte-order mark and with LF line endings. */
export function* readListChunks({ path, encoding = "utf-8" }: ListFile): Iterable<string> {
  let skipped = "\ufeff";
  for (const chunk of readTextChunks(path, MAX_LIST_BYTES, "bad_input", encoding)) {
    yield chunk.slice(chunk[0] === skipped ? 1 : 0).replace(/\r\n?/g, "\n");
    // A CRLF can lie across two pieces.
    skipped = chunk.endsWith("\r") ? "\n" : "";
  }
}

/** Yields a file's lines that are not blank, with their numbers. */
export function* readLines(file: ListFile): Iterable<{ line: string; number: number }> {
  let [number, blanks, unfinished] = [0, 0, ""];
  for (const chunk of readListChunks(file)) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    for (const line of lines) {
      number++;
      if (line.trim()) yield { line, number };
      else checkBlankLines(file.name, ++blanks);
    }
  }
  if (unfinished.trim()) yield { line: unfinished, number: number + 1 };
}
