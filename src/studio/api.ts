import { Api } from "../api/api.js";
import type { RunOperationName } from "../operations/table.js";
import type { Workflow } from "../spec/definition.js";
import { pick } from "../spec/objects.js";

/** What the app can ask for: operations as they are, and a few in the shape that a page needs. */

import { z } from "zod";
import type { Described } from "../api/arguments.js";
import { runArguments, workflowSignature } from "../api/arguments.js";
import { readArguments } from "../api/read-arguments.js";
import { isItemResults, outputText } from "../api/result-text.js";
import { toSvg } from "../draw/diagram.js";
import type { OperationName, Operations, OutputOf } from "../operations/table.js";
import type { Plan } from "../runs/setup/plan.js";
import { contextSchema, threadSchema } from "../settings/run-context.js";
import type { Caps } from "../spec/caps.js";
import { isLoadedInput } from "../spec/data/fields.js";
import { AwfError, parse } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import { asText, isEmpty } from "../spec/values.js";

const PAGE_LENGTH = 50_000;
const LISTED_FAILURES = 50;
type Given<Name extends OperationName> = z.input<Operations[Name]["input"]>;

/** A workflow with its arguments as a form has them, and the options of its run. */
const formSchema = contextSchema
  .pick({ caps: true, model: true, namespace: true, docs: true })
  .extend({ workflow: z.string(), args: z.looseObject({}), thread: threadSchema.optional() });
export type RunForm = z.input<typeof formSchema>;

const plain =
  <Name extends OperationName>(name: Name) =>
  (api: Api, input: Given<Name>): Promise<OutputOf<Name>> =>
    api.perform(name, input);

/** An operation that does a run's work. It answers once the run has begun, and the page then follows the run. */
const inBackground =
  <Name extends RunOperationName>(name: Name) =>
  async (api: Api, input: Given<Name>): Promise<{ run: string }> => {
    const { run, result } = await api.begin(name, input).begun();
    if (result?.code === "missing") throw new AwfError("refused", result.reason ?? "");
    return { run };
  };

export const STUDIO_API = {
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
  resume: inBackground("resume"),
  approve: inBackground("approve"),
  deny: inBackground("deny"),
  answer: inBackground("answer"),
  resolve: inBackground("resolve"),
  fork: inBackground("fork"),

  cancel: async (api: Api, input: Given<"cancel">): Promise<{ run: string }> =>
    pick(await api.perform("cancel", input), ["run"]),

  start: async (api: Api, form: RunForm): Promise<{ run: string }> =>
    inBackground("run")(api, await requestFor(api, form)),

  plan: async (api: Api, form: RunForm): Promise<Plan> => api.perform("plan", await requestFor(api, form)),

  signature: async ({ workflows }: Api, { workflow }: { workflow: string }): Promise<Described> =>
    workflowSignature(await workflows.get(textOf(workflow))),

  /** Of a run as it was started, or of a workflow with these options. */
  async diagram(api: Api, given: { run: string } | RunForm): Promise<string> {
    const spec =
      "run" in given ? await api.storedSpec(textOf(given.run)) : (await requestFor(api, given)).workflow.spec;
    return toSvg(spec);
  },

  /** One page of a run's output. */
  async output(
    api: Api,
    { run, page = 1 }: { run: string; page?: number },
  ): Promise<
    Pick<Result, "failures" | "effects"> & {
      text: string;
      isMarkdown: boolean;
      pages: number;
      failureCount: number;
    }
  > {
    const { output, failures, effects } = await api.perform("show", { run });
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
    api: Api,
    given: Given<"state">,
  ): Promise<
    { name: string; value: unknown; isText: boolean; isFixed: boolean; isBudget: boolean; size: number }[]
  > {
    const { fields, budgets } = await api.perform("state", given);
    const { input, state } = await api.storedSpec(given.run);
    return Object.entries({ ...fields, ...budgets }).flatMap(([name, value]) => {
      const type = input[name] ?? state[name] ?? {};
      const size = asText(value).length;
      const isFixed = isLoadedInput(type) || size > PAGE_LENGTH;
      if (isLoadedInput(type) && isEmpty(value)) return [];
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
  async defaults(api: Api, { thread = "" }: { thread?: string }): Promise<{ namespace: string; caps: Caps }> {
    return {
      namespace: (await api.namespaceOf(textOf(thread))) ?? api.settings.namespace,
      caps: api.settings.caps,
    };
  },
};

export type StudioApi = typeof STUDIO_API;

function textOf(given: unknown): string {
  return parse(z.string(), given, "bad_input", "Bad arguments");
}

async function requestFor({ workflows }: Api, form: RunForm): Promise<{ workflow: Workflow; input: object }> {
  const { workflow, args, ...options } = parse(formSchema, form, "bad_input", "Bad arguments");
  const entry = await workflows.get(workflow);
  const request = runArguments(entry, readArguments(workflow, workflowSignature(entry), args));
  return { ...options, ...request, input: request.input ?? {} };
}
