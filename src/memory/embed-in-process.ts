import { hashOf } from "../files/hash.js";
import type { InProcessEmbedder } from "../models/in-process/models.js";
import type { Emit } from "../spec/run/events.js";
import { plural } from "../spec/values.js";
import type { PassageHit, Passages } from "../store/memory/passages.js";
import { VectorCache } from "../store/sqlite/vector-cache.js";

const COMMIT_SIZE = 32;
const REPORT_MS = 2000;

export interface EmbeddingJob {
  embedder: InProcessEmbedder;
  /** Where the vectors of an index that is kept in memory outlast the process. */
  cacheFile: string;
  /** It stops after this long, and the rest is left for the next time. */
  maxMs: number;
  signal: AbortSignal;
  emit: Emit;
}

export function textToEmbed({ heading, text }: PassageHit): string {
  return `${heading}\n${text}`.trim();
}

/** Gives a vector to each passage that has none. Returns how many got one, and how many are left. */
export async function embedInProcess(
  passages: Passages,
  corpora: string[],
  { embedder, cacheFile, maxMs, signal, emit }: EmbeddingJob,
): Promise<{ embedded: number; left: number }> {
  const pending = await passages.unembedded(corpora, embedder.id, Number.MAX_SAFE_INTEGER);
  if (pending.length === 0) return { embedded: 0, left: 0 };
  const cache = passages.keepsVectors ? undefined : new VectorCache(cacheFile);
  const startedAt = performance.now();
  let [done, reportedAt] = [0, startedAt];
  const unsaved: [number, Float32Array][] = [];
  try {
    for (const passage of pending) {
      signal.throwIfAborted();
      const text = textToEmbed(passage);
      const key = hashOf(`${embedder.id} ${text}`);
      let vector = cache?.get(key);
      if (!vector && performance.now() - startedAt > maxMs) continue;
      if (!vector) {
        vector = await embedder.embed(text, "passage");
        cache?.set(key, vector);
      }
      done++;
      if (unsaved.push([passage.id, vector]) === COMMIT_SIZE)
        await passages.putVectors(embedder.id, unsaved.splice(0));
      if (performance.now() - reportedAt < REPORT_MS) continue;
      reportedAt = performance.now();
      const message = `Embedded ${done.toLocaleString("en")} of ${plural(pending.length, "passage")}.`;
      emit({ type: "progress", message, done, total: pending.length });
    }
    await passages.putVectors(embedder.id, unsaved);
    return { embedded: done, left: pending.length - done };
  } finally {
    cache?.close();
  }
}
