import type { z } from "zod";
import { checkCaps } from "../models/profile.js";
import { AwfError } from "../spec/errors.js";
import { isRequired } from "../spec/fields.js";
import type { Result } from "../spec/result.js";
import { asText, oneLine } from "../spec/values.js";
import type { Workflow } from "../spec/workflow.js";
import { newRunId, type Run } from "../store/runs.js";
import { askedIn, drive } from "./drive.js";
import type { Engine } from "./engine.js";
import { applyRetention } from "./housekeeping.js";
import { parseInput } from "./input.js";
import { type Changes, resume, wait } from "./resume.js";
import { allowedCaps, type contextSchema, runOptions } from "./run-options.js";
import type { Observer } from "./walk.js";

const HISTORY_MESSAGES = 12;

export interface Start {
  workflow: Workflow;
  /** With none, the thread's latest run is joined or resumed. */
  input: unknown;
  context: z.output<typeof contextSchema>;
  thread?: string;
  /** The thread stands for one piece of work, so an earlier run of it is rejoined even if that has ended. */
  once?: boolean;
  /** The folders that paths must stay in, where the caller is not the user. */
  roots?: readonly string[];
}

/** Starts a run, or joins the one that holds its thread, and gives its result. */
export async function start(engine: Engine, request: Start, observer: Observer): Promise<Result> {
  const { runs, threads } = engine.store;
  const { workflow, roots } = request;
  const context = { ...request.context, caps: allowedCaps(request.context.caps, engine.settings, request) };
  const spec = engine.resolve(workflow);
  const changes: Changes = { caps: context.caps, concurrency: context.concurrency, tools: workflow.tools };
  const thread = request.thread ?? `t-${newRunId()}`;

  const [latest] =
    request.input == null || request.once ? await runs.list({ thread, workflow: spec.name, limit: 1 }) : [];
  if (latest) {
    const holder = await runs.holder(thread);
    return resume(engine, (holder?.workflow === spec.name ? holder : latest).id, changes, observer);
  }

  if (request.input == null && request.thread !== undefined && Object.values(spec.input).some(isRequired)) {
    throw new AwfError(
      "bad_input",
      `The thread "${thread}" has no run of ${spec.name} to go on with. Give an input to start one.`,
    );
  }

  const place = { cwd: engine.settings.cwd, roots };
  const { input, inputHash } = parseInput(spec, request.input ?? {}, place);
  const options = runOptions(context, spec, engine.settings, place);
  const profile = await engine.profile();
  const { provider, name: model } = profile.model;
  checkCaps(profile, options.caps);
  const goal = oneLine(asText(askedIn(input)), 200);
  const source = options.reuse === undefined ? undefined : await runs.get(options.reuse);
  if (source) checkReusable(source, provider, model);
  const twin = source ? undefined : await runs.twinOf(spec.name, inputHash);
  const warnings = [
    source &&
      source.goal !== goal &&
      `The run ${source.id} had another goal, so few of its replies will fit.`,
    twin &&
      `The run ${twin.id} has the same input, and is ${twin.status}. To go on with that one: awf resume ${twin.id}`,
  ].filter((text) => typeof text === "string");
  await applyRetention(engine, options.reuse);

  for (;;) {
    const holder = await runs.holder(thread);
    if (holder?.workflow === spec.name && holder.inputHash === inputHash)
      return resume(engine, holder.id, changes, observer);
    if (holder) throw threadIsHeld(holder);

    const id = newRunId();
    const history = await threads.recent(thread, HISTORY_MESSAGES);
    const record = { id, thread, workflow: spec.name, goal, inputHash, provider, model, options };
    const tools = engine.runTools(options, profile.room, workflow.tools);
    const result = await engine.track(async (stop) => {
      const lease = await runs.create(record, { spec, input, history });
      if (!lease) return undefined;
      engine.code.keep(workflow, id);
      const claim = { run: await runs.get(id), lease, spec, input, history, tools, warnings };
      return (await drive(engine, claim, observer, stop)) ?? wait(engine, id, { signal: stop.signal });
    });
    if (result) return result;
  }
}

function threadIsHeld({ id, thread, status }: Run): AwfError {
  return new AwfError(
    "busy",
    `The thread "${thread}" has a run with other input that is ${status}. ` +
      `Finish it with "awf resume ${id}", drop it with "awf cancel ${id}", or use another thread.`,
  );
}

function checkReusable(source: Run, provider: string, model: string): void {
  if (source.provider === provider && source.model === model) return;
  throw new AwfError(
    "bad_input",
    `The run ${source.id} used the model ${source.model}, so ${model} cannot reuse its replies.`,
  );
}
