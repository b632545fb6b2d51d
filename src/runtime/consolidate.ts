import { CONSOLIDATE, consolidation } from "../graphs/consolidate.js";
import { AwfError } from "../spec/errors.js";
import type { ItemResult, Result } from "../spec/result.js";
import { isBlank } from "../spec/values.js";
import type { Fact } from "../store/facts.js";
import type { Turn } from "../store/threads.js";
import type { Context } from "./context.js";
import type { Engine } from "./engine.js";
import { consolidationThread } from "./idle.js";
import { withThreadModel } from "./prepare.js";
import { resume } from "./resume.js";
import { start } from "./start.js";
import type { Observer } from "./walk.js";

const INSTRUCTION_BYTES = 1500;

export interface Consolidated {
  thread: string;
  /** The turns that were read. */
  turns: number;
  /** What was drawn from them. */
  facts: Fact[];
  /** The run that read them, if there were any. Unless it is done, the next request takes it on. */
  result: Result | null;
}

/** Draws facts from the turns that a thread has had since it was last consolidated. */
export async function consolidate(
  engine: Engine,
  thread: string,
  context: Context,
  observer: Observer,
): Promise<Consolidated> {
  const { threads, runs, facts } = engine.store;
  const { namespace, consolidated } = await threads.get(thread);
  if (namespace === null)
    throw new AwfError("not_found", `There is no thread "${thread}" with turns. List them with: awf threads`);
  const turns = await threads.turns(thread, consolidated + 1);
  if (turns.length === 0) return { thread, turns: 0, facts: [], result: null };

  const own = consolidationThread(thread);
  const [latest] = await runs.list({ thread: own, workflow: CONSOLIDATE, limit: 1 });
  const reached = latest ? Number((await runs.value(latest.id, "input")).upTo) : 0;
  const earlier = reached > consolidated ? latest : undefined;
  const upTo = earlier ? reached : (turns.at(-1)?.turn ?? 0);
  const chosen = { ...(await withThreadModel(engine.store, { context, thread })), namespace };
  const { room } = await engine.profiles.for(chosen);
  const result = await (earlier
    ? resume(engine, earlier.id, { caps: context.caps, retryFailed: true }, observer)
    : start(
        engine,
        {
          workflow: consolidation(),
          input: { batches: batchesOf(turns, room - INSTRUCTION_BYTES), upTo },
          context: chosen,
          thread: own,
        },
        observer,
      ));
  if (result.status !== "done") return { thread, turns: 0, facts: [], result };

  const drawn: Fact[] = [];
  for (const { value } of result.output as ItemResult<unknown, Pick<Fact, "text" | "importance">[]>[]) {
    for (const { text, importance } of (value ?? []).filter(({ text }) => !isBlank(text)))
      drawn.push(
        await facts.add({
          namespace,
          text: text.trim(),
          importance,
          kind: "episodic",
          source: `thread ${thread}`,
        }),
      );
  }
  await threads.setConsolidated(thread, upTo);
  const rest = earlier && (await consolidate(engine, thread, context, observer));
  return {
    thread,
    turns: turns.filter(({ turn }) => turn <= upTo).length + (rest?.turns ?? 0),
    facts: [...new Map([...drawn, ...(rest?.facts ?? [])].map((fact) => [fact.id, fact])).values()],
    result: rest?.result ?? result,
  };
}

/** Messages in order, in groups of at most so many bytes. One that is longer is cut into several. */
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
