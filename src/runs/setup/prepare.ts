import type { Engine } from "../../api/open.js";
import type { Resolved } from "../../catalog/resolve.js";
import type { Conversation } from "../../memory/remember.js";
import { memoryAtStart, withConversation } from "../../memory/remember.js";
import { checkCaps } from "../../models/profile.js";
import type { Context } from "../../settings/run-context.js";
import { fits } from "../../spec/data/fields.js";
import { askedIn } from "../../spec/data/input.js";
import { toolNames } from "../../spec/parts.js";
import type { Spec } from "../../spec/schema.js";
import type { Scope } from "../../spec/values.js";
import { asText, oneLine } from "../../spec/values.js";
import type { Statement } from "../../store/database.js";
import { hashOf } from "../../store/hash.js";
import type { NewRun, Outset, RunOptions } from "../../store/runs/run.js";
import { newRunId } from "../../store/runs/runs.js";
import type { Store } from "../../store/store.js";
import { loadProgress } from "../result.js";
import { readInput } from "./input.js";
import { runOptions } from "./options.js";
import { type Equipment, equip } from "./resources.js";

export interface Prepared extends Equipment {
  spec: Spec;
  input: Scope;
  inputHash: string;
  options: RunOptions;
}

/** Reads and checks all that a run or its plan starts from. It stores nothing. */
export async function prepare(
  engine: Engine,
  { spec, tools, modules }: Resolved,
  request: { input: unknown; context: Context; signal?: AbortSignal },
): Promise<Prepared> {
  const json = readInput(spec, request.input, engine.place);
  const input: Scope = JSON.parse(json);
  const origins = Object.fromEntries(toolNames(spec).map((name) => [name, engine.toolbox.originOf(name)]));
  const options = { ...runOptions(request.context, spec, engine), modules, origins };
  const equipment = await equip(engine, { spec, input }, options, tools, request.signal);
  for (const profile of equipment.used) checkCaps(profile, options.caps);
  return { spec, input, inputHash: hashOf(json), options, ...equipment };
}

export function recordOf(
  { spec, input, inputHash, provider, used, options }: Prepared,
  thread: string,
): NewRun {
  const model = [...new Set(used.map((profile) => profile.model.name))].join("+");
  return {
    id: newRunId(),
    thread,
    workflow: spec.name,
    goal: oneLine(asText(askedIn(input)), 200),
    inputHash,
    provider,
    model,
    options,
  };
}

/** A call's model comes before its thread's, and that before an agent's. */
export async function withThreadModel(
  { threads }: Store,
  { context, thread }: { context: Context; thread?: string },
): Promise<Context> {
  return {
    ...context,
    model:
      context.model ?? (thread === undefined ? undefined : ((await threads.get(thread)).model ?? undefined)),
  };
}

/** Adds what a thread brings: its memory, and as the defaults of the carried fields, their last values. */
export async function onThread(
  { store, settings }: Engine,
  prepared: Prepared,
  thread: string,
  conversation?: Conversation,
): Promise<{ outset: Outset; statements: Statement[] }> {
  const {
    spec,
    input,
    options: { namespace },
    used,
  } = prepared;
  await store.threads.check(thread, namespace);
  const size = {
    messages: settings.memory.historyMessages,
    bytes: Math.min(...used.map(({ room }) => room)),
  };
  const { memory, statements } = await memoryAtStart(store, { thread, namespace }, size);
  return {
    outset: {
      spec: await withCarried(store, spec, thread),
      input,
      memory: conversation ? withConversation(memory, conversation, size) : memory,
    },
    statements,
  };
}

async function withCarried(store: Store, spec: Spec, thread: string): Promise<Spec> {
  const [previous] = spec.carry ? await store.runs.list({ thread, workflow: spec.name, limit: 1 }) : [];
  if (!previous) return spec;

  const { state: last } = await loadProgress(store, previous.id);
  const state = Object.entries(spec.state).map(([name, type]) => {
    // The workflow may have changed since.
    const isCarried = spec.carry?.includes(name) && last[name] != null && fits(last[name], type);
    return [name, isCarried ? { ...type, default: last[name] } : type];
  });
  return { ...spec, state: Object.fromEntries(state) };
}
