import { readTextChunks } from "../text.js";
import { checkBlankLines, MAX_LIST_BYTES } from "./limits.js";

/** Reads a list's file a piece at a time, without its byte-order mark and with LF line endings. */
export function* readListChunks(path: string): Iterable<string> {
  let skipped = "\ufeff";
  for (const chunk of readTextChunks(path, MAX_LIST_BYTES)) {
    yield chunk.slice(chunk[0] === skipped ? 1 : 0).replace(/\r\n?/g, "\n");
    // A CRLF can lie across two pieces.
    skipped = chunk.endsWith("\r") ? "\n" : "";
  }
}

/** Yields a file's lines that are not blank, with their numbers. Messages call the file `file`. */
export function* readLines(path: string, file: string): Iterable<{ line: string; number: number }> {
  let [number, blanks, unfinished] = [0, 0, ""];
  for (const chunk of readListChunks(path)) {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    for (const line of lines) {
      number++;
      if (line.trim()) yield { line, number };
      else checkBlankLines(file, ++blanks);
    }
  }
  if (unfinished.trim()) yield { line: unfinished, number: number + 1 };
}
