/** The endpoints of the web app. Most are plain operations, and a few reshape their data for one page. */

import { z } from "zod";
import type { Api } from "../api/api.js";
import { type DescribedSignature, runArguments, workflowSignature } from "../api/arguments.js";
import { readArguments } from "../api/read-arguments.js";
import { columnsOf, isGroups, isItemResults, outputText, tableAndSampleLines } from "../api/result-text.js";
import { toSvg } from "../draw/diagram.js";
import type { OperationName, Operations, OutputOf, RunOperationName } from "../operations/all.js";
import type { Plan } from "../runs/plan/plan.js";
import { contextSchema, threadSchema } from "../settings/run-context.js";
import type { Caps } from "../spec/caps.js";
import { isLoadedInput } from "../spec/data/fields.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError, parse } from "../spec/errors.js";
import { pick } from "../spec/objects.js";
import type { Result } from "../spec/run/result.js";
import { asText, clip, isEmpty, type Scope } from "../spec/values.js";

const PAGE_LENGTH = 50_000;
const PAGE_ROWS = 100;
const MAX_CELL_LENGTH = 4000;
const LISTED_SOURCES = 100;
const LISTED_FAILURES = 50;
type InputFor<Name extends OperationName> = z.input<Operations[Name]["input"]>;

/** What the start form sends: a workflow, its arguments as they were typed, and the run's options. */
const formSchema = contextSchema
  .pick({
    caps: true,
    account: true,
    model: true,
    namespace: true,
    docs: true,
    out: true,
    sample: true,
    reuse: true,
    sheet: true,
    encoding: true,
  })
  .extend({ workflow: z.string(), args: z.looseObject({}), thread: threadSchema.optional() });
export type RunForm = z.input<typeof formSchema>;

interface OutputPage extends Pick<Result, "failures" | "effects" | "sources"> {
  text: string;
  isMarkdown: boolean;
  /** Set in place of `text` if the output is a list of rows. */
  rows?: { columns: string[]; cells: string[][] };
  /** What it says of the table that it wrote, and of its sample. */
  remarks: string[];
  pages: number;
  failureCount: number;
  sourceCount: number;
}

interface ForkField {
  name: string;
  value: unknown;
  size: number;
  isText: boolean;
  isFixed: boolean;
  isBudget: boolean;
}

const plain =
  <Name extends OperationName>(name: Name) =>
  (api: Api, input: InputFor<Name>): Promise<OutputOf<Name>> =>
    api.perform(name, input);

/** Wraps an operation that executes a run. It responds once the run has started, and the page then polls. */
const inBackground =
  <Name extends RunOperationName>(name: Name) =>
  async (api: Api, input: InputFor<Name>): Promise<{ run: string }> => {
    const { run, result } = await api.begin(name, input).untilExecuting();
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

  cancel: async (api: Api, input: InputFor<"cancel">): Promise<{ run: string }> =>
    pick(await api.perform("cancel", input), ["run"]),

  start: async (api: Api, form: RunForm): Promise<{ run: string }> =>
    inBackground("run")(api, await requestFor(api, form)),

  plan: async (api: Api, form: RunForm): Promise<Plan> => api.perform("plan", await requestFor(api, form)),

  signature: async ({ workflows }: Api, { workflow }: { workflow: string }): Promise<DescribedSignature> =>
    workflowSignature(await workflows.get(parseString(workflow))),

  /** Draws the workflow that a run was started with, or the one that a form describes. */
  async diagram(api: Api, given: { run: string } | RunForm): Promise<string> {
    const spec =
      "run" in given
        ? await api.storedSpec(parseString(given.run))
        : (await requestFor(api, given)).workflow.spec;
    return toSvg(spec);
  },

  /** One page of a run's output. */
  async output(api: Api, { run, page = 1 }: { run: string; page?: number }): Promise<OutputPage> {
    const result = await api.perform("show", { run });
    const { output, failures, effects, sources = [] } = result;
    const columns = columnsOf(output);
    const records = columns ? (output as Scope[]) : [];
    const cells = records
      .slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS)
      .map((row) => (columns ?? []).map((key) => clip(asText(row[key]), MAX_CELL_LENGTH)));
    const whole = columns ? "" : outputText(output);
    // Break pages at a newline, if there is one in the second half of the page.
    const startOf = (index: number): number => {
      const at = index * PAGE_LENGTH;
      const line = whole.lastIndexOf("\n", at);
      return at < whole.length && line > at - PAGE_LENGTH / 2 && index > 0 ? line : at;
    };
    return {
      text: whole.slice(startOf(page - 1), startOf(page)),
      isMarkdown: typeof output === "string" || isItemResults(output) || isGroups(output),
      rows: columns && { columns, cells },
      remarks: tableAndSampleLines(result),
      pages: Math.ceil(columns ? records.length / PAGE_ROWS : whole.length / PAGE_LENGTH),
      failures: failures.slice(0, LISTED_FAILURES),
      failureCount: failures.length,
      effects,
      sources: sources
        .slice(0, LISTED_SOURCES)
        .map((source) => ({ ...source, text: clip(source.text, 4000) })),
      sourceCount: sources.length,
    };
  },

  /** The fields that a fork can edit. Values that came from files, or are too long for a form, are not sent. */
  async forkFields(api: Api, given: InputFor<"state">): Promise<ForkField[]> {
    const { fields, budgets } = await api.perform("state", given);
    const { input, state } = await api.storedSpec(given.run);
    return Object.entries({ ...fields, ...budgets }).flatMap(([name, value]) => {
      const type = input[name] ?? state[name] ?? {};
      const size = asText(value).length;
      const isFixed = isLoadedInput(type) || size > PAGE_LENGTH;
      if (isLoadedInput(type) && isEmpty(value)) return [];
      const isBudget = Object.hasOwn(budgets, name);
      const isText = type.type === "string" || typeof value === "string";
      return [{ name, size, isBudget, isFixed, value: isFixed ? null : value, isText }];
    });
  },

  /** The namespace and caps that a run on this thread gets by default. */
  async defaults(api: Api, { thread = "" }: { thread?: string }): Promise<{ namespace: string; caps: Caps }> {
    const namespace = (await api.namespaceOf(parseString(thread))) ?? api.settings.namespace;
    return { namespace, caps: api.settings.caps };
  },
};

export type StudioApi = typeof STUDIO_API;

function parseString(given: unknown): string {
  return parse(z.string(), given, "bad_input", "Bad arguments");
}

async function requestFor(
  { workflows, caller }: Api,
  form: RunForm,
): Promise<{ workflow: Workflow; input: object }> {
  const { workflow, args, ...options } = parse(formSchema, form, "bad_input", "Bad arguments");
  const entry = await workflows.get(workflow);
  const request = runArguments(entry, readArguments(workflow, workflowSignature(entry), args), caller);
  return { ...options, ...request, input: request.input ?? {} };
}
