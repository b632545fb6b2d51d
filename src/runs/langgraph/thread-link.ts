/**
 * Runs are kept in awf's store. A checkpointer of the user's own holds one small checkpoint for each of its threads,
 * which names awf's thread. So deleting the thread there takes effect, and a parent graph can find its node's state.
 */

import type { RunnableConfig } from "@langchain/core/runnables";
import { type BaseCheckpointSaver, emptyCheckpoint } from "@langchain/langgraph-checkpoint";
import { newThreadId, putValues } from "../../store/runs/runs.js";
import { RunTexts } from "../../store/runs/texts.js";
import type { Store } from "../../store/store.js";

export interface ThreadLink {
  /** awf's thread. */
  thread: string;
  /** The LangGraph thread that the link was written on. On any other, it has been copied. */
  threadId: string;
  /** When the latest call on the thread ended, in ms since 1970. */
  usedAt: number;
}

/** Where a link is kept. `parentNamespace` is that of the parent graph's task, if the workflow is a node. */
export interface LinkPlace {
  checkpointer: BaseCheckpointSaver;
  threadId: string;
  parentNamespace?: string;
}

/** The link on this thread leads to a random name, which tells one checkpointer from another. */
const IDENTITY_THREAD = "00000000-0000-4000-8000-000000000a3f";
/** Each link replaces the one before. */
const CHECKPOINT_ID = "00000000-0000-6000-8000-000000000001";

export async function readLink(place: LinkPlace): Promise<ThreadLink | undefined> {
  const saved = await place.checkpointer.getTuple(configOf(place));
  const link = saved?.checkpoint.channel_values.link as ThreadLink | undefined;
  return saved && link && { ...link, usedAt: Date.parse(saved.checkpoint.ts) };
}

export async function writeLink(place: LinkPlace, thread: string): Promise<void> {
  const versions = { link: thread };
  const values = { link: { thread, threadId: place.threadId } };
  const checkpoint = {
    ...emptyCheckpoint(),
    id: CHECKPOINT_ID,
    channel_values: values,
    channel_versions: versions,
  };
  await place.checkpointer.put(
    configOf(place),
    checkpoint,
    { source: "update", step: -1, parents: {} },
    versions,
  );
}

/**
 * awf's thread for a LangGraph thread that has no link. It has the same name, unless this very checkpointer has had
 * a link to it, which means that the user has deleted it. A new checkpointer takes up the threads that awf has.
 */
export async function unlinkedThread(
  { runs }: Store,
  { checkpointer, threadId }: LinkPlace,
): Promise<string> {
  const own = await readLink({ checkpointer, threadId: IDENTITY_THREAD });
  for (const { id } of own ? await runs.list({ thread: threadId }) : [])
    if ((await runs.value(id, "linkedBy")) === own?.thread) return `${threadId}/${newThreadId()}`;
  return threadId;
}

/** Records with a run which checkpointer has a link to its thread. */
export async function markLinked({ db }: Store, { checkpointer }: LinkPlace, run: string): Promise<void> {
  const place = { checkpointer, threadId: IDENTITY_THREAD };
  if (!(await readLink(place))) await writeLink(place, newThreadId());
  await db.write(putValues(new RunTexts(db, run), { linkedBy: (await readLink(place))?.thread ?? null }));
}

/** The link has a namespace of its own, so that no graph takes it for its state. */
function configOf({ threadId, parentNamespace }: LinkPlace): RunnableConfig {
  return {
    configurable: { thread_id: threadId, checkpoint_ns: parentNamespace ? `${parentNamespace}|awf` : "awf" },
  };
}
