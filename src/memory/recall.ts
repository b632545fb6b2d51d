/** Loads what a run remembers from its thread and its namespace. */

import { hashOf } from "../files/hash.js";
import type { DatedFact, Memory, Message, Recalled } from "../spec/run/memory.js";
import { clip, truncateToBytes } from "../spec/values.js";
import type { Statement } from "../store/database.js";
import type { Block } from "../store/memory/blocks.js";
import type { Fact } from "../store/memory/facts.js";
import { CORPUS, type PassageHit } from "../store/memory/passages.js";
import type { Turn } from "../store/memory/threads.js";
import type { Store } from "../store/store.js";
import { type CorpusGroup, MIN_CANDIDATES, retrieve, type SearchContext } from "./retrieve.js";

/** History grows to this multiple of its size before it is trimmed, which keeps prompt prefixes stable. */
const GROWTH_FACTOR = 3;
const MAX_MESSAGE_LENGTH = 8000;
const TOP_FACTS = 5;
const FACT_LENGTH = 600;
/** Applies to turns and to facts separately. These miss the prompt cache, so each turn pays in full. */
const RECALLED = { count: 5, length: 1000 };
/** A character can take six bytes once it is escaped. */
export const MAX_RECALLED_BYTES = 2 * (6 * RECALLED.length + 70 * RECALLED.count) + 300;

interface FoundFact extends Fact {
  /** The passage of the fact that matched best. */
  match: string;
}

type HistorySize = { messages: number; bytes: number };

export interface MemoryScope {
  thread: string;
  namespace: string;
}

/** Returns a new run's memory, and the statements that move the thread's history window to match. */
export async function memoryAtStart(
  { threads, blocks, facts, passages }: Store,
  { thread, namespace }: MemoryScope,
  size: HistorySize,
): Promise<{ memory: Memory; statements: Statement[] }> {
  const { windowFrom } = await threads.get(thread);
  const turns = await threads.turns(thread, windowFrom);
  const kept = trimHistory(turns, size);
  const from = kept[0]?.turn ?? (turns.at(-1)?.turn ?? windowFrom - 1) + 1;
  const top = await facts.top(namespace, TOP_FACTS);
  const memory = {
    history: messagesOf(kept, size.bytes),
    blocks: nonEmptyBlocks(await blocks.list(thread)),
    facts: top.map((fact) => withDate(fact, clip(fact.text, FACT_LENGTH))),
    mayRecall: top.length > 0 || kept.length < turns.length || (await passages.has([CORPUS.turns(thread)])),
  };
  return { memory, statements: from > 1 ? await threads.moveWindow(thread, from) : [] };
}

/** A conversation that the caller stores, and sends in full each time. */
export interface Conversation {
  instructions: string;
  turns: Pick<Turn, "asked" | "answered">[];
}

/** Replaces the thread's history with the caller's conversation, within the same limits. */
export function withConversation(memory: Memory, conversation: Conversation, size: HistorySize): Memory {
  const { instructions, turns } = conversation;
  return {
    ...memory,
    history: messagesOf(trimHistory(turns, size), size.bytes),
    blocks: { ...memory.blocks, ...(instructions && { instructions }) },
  };
}

export function nonEmptyBlocks(blocks: Block[]): Memory["blocks"] {
  return Object.fromEntries(blocks.flatMap(({ name, text }) => (text ? [[name, text]] : [])));
}

/** Clips each message to the size of the whole window, or one turn could make every later request fail. */
function messagesOf(turns: Conversation["turns"], bytes: number): Message[] {
  const clipped = (text: string): string =>
    clip(text, Math.min(MAX_MESSAGE_LENGTH, truncateToBytes(text, bytes).length));
  return turns.flatMap(({ asked, answered }): Message[] => [
    { role: "user", content: clipped(asked) },
    { role: "assistant", content: clipped(answered) },
  ]);
}

/** Keeps whole turns. When trimming for size, it keeps half of `bytes`, but at least the last turn. */
function trimHistory<T extends Conversation["turns"][number]>(turns: T[], size: HistorySize): T[] {
  const { messages, bytes } = size;
  const bytesOf = (some: T[]): number =>
    messagesOf(some, bytes).reduce((sum, { content }) => sum + Buffer.byteLength(content), 0);
  const minTurns = Math.ceil(messages / 2);
  if (turns.length <= GROWTH_FACTOR * minTurns && bytesOf(turns) <= bytes) return turns;
  const kept = turns.slice(Math.max(0, turns.length - minTurns));
  while (kept.length > 1 && bytesOf(kept) > bytes / 2) kept.shift();
  return kept;
}

/** Finds the older turns and the facts relevant to a run's input, and records that the run used the facts. */
export async function recallFor(
  store: Store,
  { thread, namespace, run }: MemoryScope & { run: string },
  asked: string,
  searchContext?: SearchContext,
): Promise<Recalled> {
  const groups: CorpusGroup[] = [
    { corpora: [CORPUS.turns(thread)], dropsWeakMatches: true },
    { corpora: [CORPUS.facts(namespace)] },
  ];
  const found = await retrieve(store.passages, groups, asked, MIN_CANDIDATES, searchContext);
  const [turns = [], hits = []] = found.map(topHits);
  const facts = await factsOf(store, namespace, hits, RECALLED.count);
  await store.facts.recordUse(facts, run);
  return {
    turns: turns
      .sort((a, b) => a.line - b.line || a.id - b.id)
      .map(({ line, text }) => ({ turn: line, text })),
    facts: facts.map((fact) => withDate(fact, fact.match)),
  };
}

/** Includes the fact's date, so that a model can tell a correction from what it corrects. */
function withDate({ id, createdAt }: Fact, text: string): DatedFact {
  return { id, on: new Date(createdAt).toISOString().slice(0, 10), text };
}

function topHits(hits: PassageHit[]): PassageHit[] {
  let length = 0;
  return hits.slice(0, RECALLED.count).filter(({ text }) => (length += text.length) <= RECALLED.length);
}

/** Returns the facts that match a question, whatever their importance, the most relevant first. */
export async function searchFacts(
  store: Store,
  namespace: string,
  question: string,
  limit: number,
  searchContext?: SearchContext,
): Promise<FoundFact[]> {
  const corpora = [CORPUS.facts(namespace), CORPUS.notes(namespace)];
  // A long fact has several passages.
  const [hits = []] = await retrieve(store.passages, [{ corpora }], question, 10 * limit, searchContext);
  return factsOf(store, namespace, hits, limit);
}

async function factsOf(
  store: Store,
  namespace: string,
  hits: PassageHit[],
  limit: number,
): Promise<FoundFact[]> {
  const hashes = [...new Set(hits.map(({ owner }) => owner))].slice(0, limit);
  const found = await store.facts.withHashes(namespace, hashes);
  return found.map((fact) => {
    const hash = hashOf(fact.text);
    return { ...fact, match: hits.find(({ owner }) => owner === hash)?.text ?? "" };
  });
}
