import { consolidation } from "../../graphs/consolidate.js";
import type { Context } from "../../settings/run-context.js";
import { AwfError } from "../../spec/errors.js";
import type { ItemResult, Result } from "../../spec/run/result.js";
import { isBlank } from "../../spec/values.js";
import type { Fact } from "../../store/memory/facts.js";
import type { Turn } from "../../store/memory/threads.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";
import type { Observer } from "../observer.js";
import { resumeRun } from "../resume.js";
import { withThreadModel } from "../setup/prepare.js";
import { consolidationThread } from "../setup/thread.js";
import { startRun } from "../start.js";

const INSTRUCTION_BYTES = 1500;

export interface Consolidated {
  thread: string;
  /** The turns that were read. */
  turns: number;
  /** What was extracted from them. */
  facts: Fact[];
  /** The run that read them, if there were any. Once its facts are stored, only its usage is kept. */
  result: Result | null;
}

/** A batch that fails in one of these ways twice is given up, or it would hold up every later turn. */
const PERMANENT_FAILURES = ["bad_reply", "bad_value", "rejected"];

/** Extracts facts from the turns of a thread that have not been consolidated. */
export async function consolidate(
  deps: RunDeps,
  thread: string,
  context: Context,
  observer: Observer,
): Promise<Consolidated> {
  const { threads, runs, facts } = deps.store;
  const { namespace } = await threads.get(thread);
  if (namespace === null)
    throw new AwfError("not_found", `There is no thread "${thread}" with turns.`, {
      remedy: { action: "threads" },
    });
  const turns = await threads.unconsolidated(thread);
  if (turns.length === 0) return { thread, turns: 0, facts: [], result: null };

  const chosen = { ...(await withThreadModel(deps.store, { context, thread })), namespace };
  const earlier = await unfinishedAttempt(deps.store, thread, turns, chosen);
  const read = earlier?.runs ?? turns.map(({ run }) => run);
  const { promptBytes } = await deps.models.profiles.for(chosen);
  const input = { batches: batchesOf(turns, promptBytes - INSTRUCTION_BYTES), runs: read };
  const request = { workflow: consolidation(), input, context: chosen, thread: consolidationThread(thread) };
  const result = await (earlier
    ? resumeRun(
        deps,
        earlier.id,
        { caps: context.caps, account: context.account, retryFailed: true },
        observer,
      )
    : startRun(deps, { ...request, isInternal: true, detach: false }, observer));
  const isGivenUp =
    earlier &&
    result.status === "partial" &&
    result.failures.every(({ code }) => PERMANENT_FAILURES.includes(code));
  if (result.status !== "done" && !isGivenUp) return { thread, turns: 0, facts: [], result };

  const extracted: Fact[] = [];
  const source = `thread ${thread}`;
  for (const { value } of result.output as ItemResult<unknown, Pick<Fact, "text" | "importance">[]>[]) {
    for (const { text, importance } of (value ?? []).filter(({ text }) => !isBlank(text)))
      extracted.push(await facts.add({ namespace, text: text.trim(), importance, kind: "episodic", source }));
  }
  await threads.setConsolidated(read);
  // The run holds a copy of the turns and the facts, which must not outlive them.
  const finished = await runs.find(result.run);
  if (finished) await runs.delete(finished, { keepUsage: true });
  const rest = earlier && (await consolidate(deps, thread, context, observer));
  return {
    thread,
    turns: read.length + (rest?.turns ?? 0),
    facts: [...new Map([...extracted, ...(rest?.facts ?? [])].map((fact) => [fact.id, fact])).values()],
    result: isGivenUp && rest?.result?.status === "done" ? result : (rest?.result ?? result),
  };
}

/** An earlier consolidation that can be resumed. One with another model or with outdated turns is deleted. */
async function unfinishedAttempt(
  store: Store,
  thread: string,
  turns: Turn[],
  { model }: Context,
): Promise<{ id: string; runs: string[] } | undefined> {
  const [latest] = await store.runs.list({ thread: consolidationThread(thread), limit: 1 });
  if (!latest) return undefined;
  const runs = (await store.runs.value(latest.id, "input")).runs as string[];
  const due = new Set(turns.map(({ run }) => run));
  if (latest.status === "running" || (latest.options.model === model && runs.every((run) => due.has(run))))
    return { id: latest.id, runs };
  await store.runs.delete(latest, { keepUsage: true });
  return undefined;
}

/** The messages in order, in batches of at most `room` bytes. A longer message is split. */
function batchesOf(turns: Turn[], room: number): object[][] {
  const bytes = Math.max(1000, room);
  const piece = new RegExp(`.{1,${Math.floor(bytes / 4)}}(?!\\S)|.{1,${Math.floor(bytes / 4)}}`, "gsu");
  const messages = turns.flatMap(({ asked, answered }) =>
    Object.entries({ user: asked, assistant: answered }).flatMap(([who, text]) =>
      (text.match(piece) ?? []).map((part) => ({ [who]: part })),
    ),
  );
  const batches: object[][] = [];
  let left = 0;
  for (const message of messages) {
    const size = Buffer.byteLength(JSON.stringify(message)) + 1;
    if (size > left) {
      batches.push([]);
      left = bytes;
    }
    batches.at(-1)?.push(message);
    left -= size;
  }
  return batches;
}
