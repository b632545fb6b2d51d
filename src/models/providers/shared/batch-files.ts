import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { isRecord, tryParseJson } from "../../../spec/values.js";
import type { HttpError } from "../../gateway/failures.js";

/** Reads a response in JSON Lines as it arrives. It skips a damaged line, and throws if the download breaks off. */
export async function* jsonLinesOf<Line>({ body }: Response): AsyncIterable<Line> {
  if (!body) return;
  const input = Readable.fromWeb(body as ReadableStream);
  try {
    for await (const line of createInterface({ input })) {
      const json = tryParseJson(line);
      if (isRecord(json) && typeof json.custom_id === "string") yield json as Line;
    }
  } finally {
    input.destroy();
  }
}

/** A `catch` handler for a deletion. */
export function ignoreNotFound(thrown: unknown): void {
  if ((thrown as HttpError | undefined)?.status !== 404) throw thrown;
}
