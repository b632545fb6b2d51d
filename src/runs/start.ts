import type { Engine } from "../api/open.js";
import { resolve } from "../catalog/resolve.js";
import { prepareFolder } from "../files/out.js";
import type { Conversation } from "../memory/remember.js";
import type { Context } from "../settings/run-context.js";
import { isRequired } from "../spec/data/fields.js";
import { AwfError } from "../spec/errors.js";
import { toolNames } from "../spec/parts.js";
import { layered, slipsIn } from "../spec/permissions.js";
import type { Result } from "../spec/run/result.js";
import type { Spec } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import type { Workflow } from "../spec/workflow.js";
import type { Statement } from "../store/database.js";
import type { NewRun, Outset, Run } from "../store/runs/run.js";
import { newRunId, type Runs } from "../store/runs/runs.js";
import { putWarning } from "../store/runs/usage.js";
import type { Claim } from "./execute.js";
import { drive } from "./execute.js";
import { applyRetention } from "./history/retention.js";
import { consolidationThread } from "./memory/idle.js";
import { type Changes, resume } from "./resume.js";
import type { Observer } from "./setup/node-services.js";
import { onThread, prepare, recordOf, withThreadModel } from "./setup/prepare.js";
import { fromWorker, resultNow, wait } from "./wait.js";
import { callWorker, forWorkers, goesToWorker } from "./workers/hand-over.js";

export interface Start {
  workflow: Workflow;
  /** With none, the thread's latest run is joined or resumed. */
  input: unknown;
  context: Context;
  thread?: string;
  /** The thread stands for one piece of work, so an earlier run of it is rejoined even if that has ended. */
  once?: boolean;
  /** It is awf's own run, on a thread that is reserved for that. */
  isOwn?: boolean;
  /** True leaves the run to a worker and returns at once, and false keeps it here. */
  detach?: boolean;
  /** The conversation so far, from a caller that keeps it itself. */
  conversation?: Conversation;
}

/** Starts a run, or joins the one that holds its thread, and gives its result. */
export async function start(engine: Engine, request: Start, observer: Observer): Promise<Result> {
  const { runs } = engine.store;
  const context = await withThreadModel(engine.store, request);
  const resolved = await resolve(engine, request.workflow, context);
  const { name: workflow, input: inputs } = resolved.spec;
  const changes: Changes = {
    caps: context.caps,
    concurrency: context.concurrency,
    permissions: context.permissions,
    tools: resolved.tools,
    detach: request.isOwn ? false : request.detach,
  };
  const thread = request.thread ?? `t-${newRunId()}`;

  if (thread.endsWith(consolidationThread("")) && !request.isOwn)
    throw new AwfError(
      "bad_input",
      `A thread's name cannot end in ${consolidationThread("")}, which awf keeps for itself.`,
    );
  await engine.store.threads.check(thread, context.namespace ?? engine.settings.namespace);
  const [latest] =
    request.input == null || request.once ? await runs.list({ thread, workflow, limit: 1 }) : [];
  if (latest) {
    const holder = await runs.holder(thread);
    return resume(engine, (holder?.workflow === workflow ? holder : latest).id, changes, observer);
  }
  if (request.input == null && request.thread !== undefined && Object.values(inputs).some(isRequired)) {
    throw new AwfError(
      "bad_input",
      `The thread "${thread}" has no run of ${workflow} to go on with. Give an input to start one.`,
    );
  }

  const prepared = await prepare(engine, resolved, { ...request, context, signal: observer.signal });
  const { inputHash, options, tools } = prepared;
  const record = recordOf(prepared, thread);
  const mistakes = [
    ...unusedVault(context, prepared.spec),
    ...slipsIn(layered(...options.permissions, prepared.spec.permissions), [...tools.keys()]),
  ];
  const warnings = [...(await compareWithEarlier(runs, record, prepared.spec)), ...mistakes];
  if (options.out) prepareFolder(options.out);
  await applyRetention(engine, options.reuse);

  for (;;) {
    const holder = await runs.holder(thread);
    await engine.store.threads.check(thread, options.namespace);
    if (holder?.workflow === workflow && holder.inputHash === inputHash)
      return resume(engine, holder.id, changes, observer);
    if (holder) throw threadIsHeld(holder);

    const { outset, statements } = await onThread(engine, prepared, thread, request.conversation);
    statements.push(...mistakes.map((message) => putWarning(record.id, message)));
    const given = { outset, statements, own: resolved.tools, tools, warnings, detach: changes.detach };
    const result = await launch(engine, record, given, observer);
    if (result) return result;
  }
}

/** Stores a new run, and works on it or leaves it to a worker. Gives nothing if another run has taken its thread. */
export function launch(
  engine: Engine,
  record: NewRun,
  {
    outset,
    statements: more,
    own,
    detach,
    ...rest
  }: Pick<Claim, "tools" | "warnings"> & {
    outset: Outset;
    statements?: Statement[];
    own: readonly AnyTool[];
    detach?: boolean;
  },
  observer: Observer,
): Promise<Result | undefined> {
  const { runs } = engine.store;
  const { id } = record;
  return engine.track(async (stop) => {
    const isQueued = goesToWorker(engine, record, detach);
    if (isQueued) await engine.workers.check(record.options.modules?.length ? [] : own);
    const options = isQueued ? forWorkers(engine, record.options) : record.options;
    const lease = await runs.create({ ...record, options }, outset, { more, isQueued });
    if (!lease) return undefined;
    engine.code.keep({ spec: outset.spec, tools: own }, isQueued ? undefined : id);
    observer.onRun?.(id);
    if (isQueued) {
      for (const message of rest.warnings ?? []) observer.onEvent?.({ type: "warning", message });
      await callWorker(engine, { id, fence: lease.fence });
      return detach
        ? resultNow(engine, await runs.get(id), stop.signal)
        : fromWorker(engine, id, observer, stop.signal);
    }
    const claim = { ...outset, ...rest, run: await runs.get(id), lease };
    return (await drive(engine, claim, observer, stop)) ?? wait(engine, id, { signal: stop.signal });
  });
}

function threadIsHeld({ id, thread, status }: Run): AwfError {
  const finish =
    status === "waiting" ? `See what it asks with "awf show ${id}"` : `Finish it with "awf resume ${id}"`;
  return new AwfError(
    "busy",
    `The thread "${thread}" has a run with other input that is ${status}. ${finish}, drop it with "awf cancel ${id}", or use another thread.`,
  );
}

function unusedVault({ vault }: Context, spec: Spec): string[] {
  if (!vault?.length || toolNames(spec).some((name) => name.startsWith("vault_"))) return [];
  return [`No agent of ${spec.name} has the vault's tools. Add "vault_*" to the tools of one.`];
}

/** Warns where a new run would pay again for what an earlier one has. */
async function compareWithEarlier(
  runs: Runs,
  run: Pick<Run, "workflow" | "goal" | "inputHash" | "provider" | "model" | "options">,
  spec: Spec,
): Promise<string[]> {
  if (run.options.reuse === undefined) {
    const twin = await runs.twinOf(run.workflow, run.inputHash);
    const isSame =
      twin?.model === run.model &&
      JSON.stringify((await runs.value(twin.id, "spec")).nodes) === JSON.stringify(spec.nodes);
    return isSame
      ? [
          `The run ${twin.id} has the same input, and is ${twin.status}. To go on with that one: awf resume ${twin.id}${twin.reason?.includes("--retry-failed") ? " --retry-failed" : ""}`,
        ]
      : [];
  }
  const { id, provider, model, goal } = await runs.get(run.options.reuse);
  if (provider !== run.provider || model !== run.model) {
    throw new AwfError(
      "bad_input",
      `The run ${id} used the model ${model}, so ${run.model} cannot reuse its replies.`,
    );
  }
  return goal === run.goal ? [] : [`The run ${id} had another goal, so few of its replies will fit.`];
}
