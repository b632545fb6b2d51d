/** What the app can ask for: operations as they are, and a few in the shape that a page needs. */

import { z } from "zod";
import { perform } from "../api/api.js";
import type { Described } from "../api/arguments.js";
import { runArguments, workflowSignature } from "../api/arguments.js";
import type { Engine } from "../api/open.js";
import { readArguments } from "../api/read-arguments.js";
import { isItemResults, outputText } from "../api/result-text.js";
import { toSvg } from "../draw/diagram.js";
import type { Caller, OperationName, Operations, OutputOf } from "../operations/table.js";
import { begin } from "../runs/active-run.js";
import type { Plan } from "../runs/setup/plan.js";
import { contextSchema, threadSchema } from "../settings/run-context.js";
import type { Caps } from "../spec/caps.js";
import { isLoaded } from "../spec/data/fields.js";
import { AwfError, parse } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import { asText, isEmpty } from "../spec/values.js";
import type { Workflow } from "../spec/workflow.js";

const PAGE_LENGTH = 50_000;
const LISTED_FAILURES = 50;
type Given<Name extends OperationName> = z.input<Operations[Name]["input"]>;

/** A workflow with its arguments as a form has them, and the options of its run. */
const orderSchema = contextSchema
  .pick({ caps: true, model: true, namespace: true, docs: true })
  .extend({ workflow: z.string(), args: z.looseObject({}), thread: threadSchema.optional() });
export type Order = z.input<typeof orderSchema>;

const plain =
  <Name extends OperationName>(name: Name) =>
  (engine: Engine, input: Given<Name>): Promise<OutputOf<Name>> =>
    perform(engine, name, input);

const driving =
  <Name extends "resume" | "approve" | "deny" | "answer" | "resolve" | "fork">(name: Name) =>
  (engine: Engine, input: Given<Name>): Promise<{ run: string }> =>
    begun((caller) => perform(engine, name, input, caller) as Promise<Result>);

export const API = {
  runs: plain("runs"),
  progress: plain("progress"),
  calls: plain("calls"),
  showCall: plain("showCall"),
  workflows: plain("workflows"),
  threads: plain("threads"),
  history: plain("history"),
  usage: plain("usage"),
  jobs: plain("jobs"),
  showJob: plain("showJob"),
  pauseJob: plain("pauseJob"),
  resumeJob: plain("resumeJob"),
  namespaces: plain("namespaces"),
  memory: plain("memory"),
  addMemory: plain("addMemory"),
  forgetMemory: plain("forgetMemory"),
  resume: driving("resume"),
  approve: driving("approve"),
  deny: driving("deny"),
  answer: driving("answer"),
  resolve: driving("resolve"),
  fork: driving("fork"),

  cancel: async (engine: Engine, input: Given<"cancel">): Promise<{ run: string }> => ({
    run: (await perform(engine, "cancel", input)).run,
  }),

  async start(engine: Engine, order: Order): Promise<{ run: string }> {
    const request = await requestFor(engine, order);
    return begun((caller) => perform(engine, "run", request, caller));
  },

  plan: async (engine: Engine, order: Order): Promise<Plan> =>
    perform(engine, "plan", await requestFor(engine, order)),

  signature: async ({ catalog }: Engine, { workflow }: { workflow: string }): Promise<Described> =>
    workflowSignature(await catalog.get(textOf(workflow))),

  /** Of a run as it was started, or of a workflow with these options. */
  async diagram(engine: Engine, given: { run: string } | Order): Promise<string> {
    const spec =
      "run" in given
        ? await engine.store.runs.value(textOf(given.run), "spec")
        : (await requestFor(engine, given)).workflow.spec;
    return toSvg(spec);
  },

  /** One page of a run's output. */
  async output(
    engine: Engine,
    { run, page = 1 }: { run: string; page?: number },
  ): Promise<
    Pick<Result, "failures" | "effects"> & {
      text: string;
      isMarkdown: boolean;
      pages: number;
      failureCount: number;
    }
  > {
    const { output, failures, effects } = await perform(engine, "show", { run });
    const whole = outputText(output);
    // A page ends with a line, where there is one.
    const startOf = (index: number): number => {
      const at = index * PAGE_LENGTH;
      const line = whole.lastIndexOf("\n", at);
      return at < whole.length && line > at - PAGE_LENGTH / 2 && index > 0 ? line : at;
    };
    return {
      text: whole.slice(startOf(page - 1), startOf(page)),
      isMarkdown: typeof output === "string" || isItemResults(output),
      pages: Math.ceil(whole.length / PAGE_LENGTH),
      failures: failures.slice(0, LISTED_FAILURES),
      failureCount: failures.length,
      effects,
    };
  },

  /** What a fork can change. What was read from files, or is too long for a form, stays on the server. */
  async forkFields(
    engine: Engine,
    given: Given<"state">,
  ): Promise<
    { name: string; value: unknown; isText: boolean; isFixed: boolean; isBudget: boolean; size: number }[]
  > {
    const { fields, budgets } = await perform(engine, "state", given);
    const { input, state } = await engine.store.runs.value(given.run, "spec");
    return Object.entries({ ...fields, ...budgets }).flatMap(([name, value]) => {
      const type = input[name] ?? state[name] ?? {};
      const size = asText(value).length;
      const isFixed = isLoaded(type) || size > PAGE_LENGTH;
      if (isLoaded(type) && isEmpty(value)) return [];
      return [
        {
          name,
          size,
          isBudget: Object.hasOwn(budgets, name),
          isFixed,
          value: isFixed ? null : value,
          isText: type.type === "string" || typeof value === "string",
        },
      ];
    });
  },

  /** What a run gets unless it is told otherwise. */
  async defaults(
    { settings, store }: Engine,
    { thread = "" }: { thread?: string },
  ): Promise<{ namespace: string; caps: Caps }> {
    return {
      namespace: (await store.threads.get(textOf(thread))).namespace ?? settings.namespace,
      caps: settings.caps,
    };
  },
};

export type Api = typeof API;

function textOf(given: unknown): string {
  return parse(z.string(), given, "bad_input", "Bad arguments");
}

async function requestFor({ catalog }: Engine, order: Order): Promise<{ workflow: Workflow; input: object }> {
  const { workflow, args, ...options } = parse(orderSchema, order, "bad_input", "Bad arguments");
  const entry = await catalog.get(workflow);
  const request = runArguments(entry, readArguments(workflow, workflowSignature(entry), args));
  return { ...options, ...request, input: request.input ?? {} };
}

/** What keeps a run from beginning is thrown. */
async function begun(work: (caller: Caller) => Promise<Result>): Promise<{ run: string }> {
  const { run, result } = await begin(work);
  if (result?.code === "missing") throw new AwfError("refused", result.reason ?? "");
  return { run };
}
