import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import type { HttpError } from "../../gateway/failures.js";

/** Reads a response in JSON Lines as it arrives. It throws if the download breaks off. */
export async function* jsonLinesOf<Line>({ body }: Response): AsyncIterable<Line> {
  if (!body) return;
  const input = Readable.fromWeb(body as ReadableStream);
  try {
    for await (const line of createInterface({ input })) if (line.trim()) yield JSON.parse(line);
  } finally {
    input.destroy();
  }
}

export function isNotFound(thrown: unknown): boolean {
  return (thrown as HttpError | undefined)?.status === 404;
}

/** A `catch` handler for a deletion. */
export function ignoreNotFound(thrown: unknown): void {
  if (!isNotFound(thrown)) throw thrown;
}
