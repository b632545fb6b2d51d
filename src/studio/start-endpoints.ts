/** The endpoints of the page that starts a run, and of a thread. */
import { z } from "zod";
import type { Api } from "../api/api.js";
import { parseArguments, runArguments, workflowSignature } from "../api/arguments.js";
import { readArguments } from "../api/read-arguments.js";
import { toSvg } from "../draw/diagram.js";
import type { OutputOf } from "../operations/all.js";
import type { Plan } from "../runs/plan/plan.js";
import { threadSchema } from "../settings/run-context.js";
import type { Caps } from "../spec/caps.js";
import { describeProblem } from "../spec/check/problem.js";
import type { Fields } from "../spec/data/fields.js";
import type { Workflow } from "../spec/definition.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import { inBackground } from "./endpoint.js";
import { type FormValues, formValuesSchema, readCaps, readValues, withField } from "./form-values.js";
import { PAGE_SIZE } from "./limits.js";
import { savedForm, saveForm } from "./saved-files.js";

/** What the start form sends: the workflow's own arguments and the run's options, as they were typed. */
const formSchema = z.object({
  workflow: z.string(),
  thread: threadSchema.optional(),
  args: formValuesSchema,
  options: formValuesSchema,
});
export type RunForm = z.output<typeof formSchema>;
type SampleForm = RunForm & { wholeRun?: string };

const RUN_OPTIONS: Fields = {
  model: { type: "string", description: "The name of a model or a profile" },
  account: { type: "string", description: "The account to charge" },
  namespace: { type: "string", description: "The memory namespace, such as a user's id" },
  docs: {
    type: "array",
    items: { type: "string" },
    format: "files",
    description: "Folders or files to search",
  },
  batch: { type: "boolean", description: "Half the price, and up to a day for each round" },
};
const LIST_OPTIONS: Fields = {
  out: { type: "string", description: "A .csv, .xlsx or .jsonl file to write the table to" },
  sample: { type: "integer", description: "Try this many items first, and see what all would cost" },
  reuse: {
    type: "string",
    description: 'With "last", it pays only for items that are new since the last run',
  },
  sheet: { type: "string", description: "Read only this sheet of a workbook" },
  encoding: { type: "string", description: "The file's encoding, such as windows-1252" },
};

interface StartPage {
  description: string;
  fields: Fields;
  required: string[];
  options: Fields;
  /** The caps of a run that sets none. */
  caps: Caps;
  /** What the thread's last message was sent with. */
  saved?: Pick<RunForm, "args" | "options">;
}

type ChatTurn = Pick<Result, "run" | "status" | "reason"> & { asked: string; answered?: string };

export class StartEndpoints {
  constructor(private readonly api: Api) {}

  /** A file that loads can still name an agent or a tool that does not exist, which only a check finds. */
  async workflows(): Promise<OutputOf<"workflows">> {
    const problemOf = (file: string): Promise<string | undefined> =>
      this.api
        .perform("check", { file })
        .then(({ problems: [first] }) => first && describeProblem(first), messageOf);
    const listed = await this.api.perform("workflows", {});
    return Promise.all(
      listed.map(async (one) =>
        one.file && !one.error ? { ...one, error: await problemOf(one.name) } : one,
      ),
    );
  }

  async workflowNames(): Promise<string[]> {
    return this.api.workflows.names();
  }

  async defaultNamespace(): Promise<string> {
    return this.api.settings.namespace;
  }

  async startPage(given: Pick<RunForm, "workflow" | "thread">): Promise<StartPage> {
    const { workflow, thread } = parseArguments(formSchema, given);
    const { home, caps } = this.api.settings;
    const signature = workflowSignature(await this.api.workflows.get(workflow));
    const takesList = signature.required.some((name) => signature.fields[name]?.format === "items");
    const saved = thread === undefined ? undefined : savedForm<RunForm>(home, [workflow, thread]);
    return { ...signature, options: { ...(takesList && LIST_OPTIONS), ...RUN_OPTIONS }, caps, saved };
  }

  async start(given: RunForm): Promise<{ run: string }> {
    const form = parseArguments(formSchema, given);
    const { home } = this.api.settings;
    const started = await this.#withRequest(form, async (request) => {
      if (form.thread !== undefined)
        await saveForm(home, [form.workflow, form.thread], { ...form, args: { ...form.args, goal: "" } });
      return inBackground(this.api, "run", request);
    });
    if (form.options.sample?.trim()) await this.#saveSample(started.run, form);
    return started;
  }

  /** Runs all the items of a sample that a form has started, without paying for the sample's again. It starts that run once. */
  async runAll({ run }: { run: string }): Promise<{ run: string }> {
    const form = savedForm<SampleForm>(this.api.settings.home, [run]);
    if (!form)
      throw new AwfError("refused", "This sample was not started in the studio. Run the rest where it was.");
    if (form.wholeRun !== undefined) return { run: form.wholeRun };
    // "last" covers the sample, and the whole run before it too.
    const reuse = form.options.reuse?.trim() === "last" ? "last" : run;
    const started = await this.start({ ...form, options: { ...form.options, sample: "", reuse } });
    await this.#saveSample(run, { ...form, wholeRun: started.run });
    return started;
  }

  /** A run has begun by now. An error would read as if it had not, and lead the user to start a second one. */
  #saveSample(run: string, form: SampleForm): Promise<void> {
    return saveForm(this.api.settings.home, [run], form).catch(() => {});
  }

  plan(given: RunForm): Promise<Plan> {
    return this.#withRequest(parseArguments(formSchema, given), (request) =>
      this.api.perform("plan", request),
    );
  }

  formDiagram(given: RunForm): Promise<string> {
    return this.#withRequest(parseArguments(formSchema, given), async ({ workflow }) => toSvg(workflow.spec));
  }

  /** The model that a new request gets, unless its agent has its own. */
  async model({
    thread = "",
    run,
    model,
  }: {
    thread?: string;
    run?: string;
    model?: string;
  }): Promise<{ name: string; isOffline: boolean }> {
    const stored = run === undefined ? undefined : await this.api.runs.find(run);
    const namespace = (await this.api.namespaceOf(thread)) ?? undefined;
    const { name, provider } = await this.api.modelOn(thread, {
      namespace,
      model: stored?.options.model ?? (model?.trim() || undefined),
    });
    return { name, isOffline: provider === "offline" };
  }

  /** One page of a thread's runs, with the newest last. Page 1 has the newest. */
  async turns({
    thread,
    page = 1,
  }: {
    thread: string;
    page?: number;
  }): Promise<{ turns: ChatTurn[]; hasOlder: boolean }> {
    const runs = await this.api.runs.list({
      thread: parseArguments(threadSchema, thread),
      offset: (page - 1) * PAGE_SIZE,
      limit: PAGE_SIZE + 1,
    });
    if (runs.length === 0) return { turns: [], hasOlder: false };
    const namespace = (await this.api.namespaceOf(thread)) ?? undefined;
    const history = await this.api.perform("history", { thread, namespace, limit: Number.MAX_SAFE_INTEGER });
    const turns = runs.slice(0, PAGE_SIZE).map(({ id, status, reason, goal }): ChatTurn => {
      const { asked = goal, answered } = history.find(({ run }) => run === id) ?? {};
      return { run: id, status, reason, asked, answered };
    });
    return { turns: turns.reverse(), hasOlder: runs.length > PAGE_SIZE };
  }

  /** The name under which the studio can start the workflow of a thread's last run, or `null` if it is only in a program's code. */
  async threadWorkflow({ thread }: { thread: string }): Promise<string | null> {
    const [last] = await this.api.runs.list({ thread: parseArguments(threadSchema, thread), limit: 1 });
    if (!last) return null;
    const nodesOf = (nodes: object): string => Object.keys(nodes).join();
    const stored = await this.api.storedSpec(last.id);
    const candidates: { name: string; isSame: boolean }[] = [];
    for (const { name, error } of await this.api.perform("workflows", {})) {
      const spec = error ? undefined : (await this.api.workflows.build(name)).spec;
      if (spec?.name === last.workflow)
        candidates.push({ name, isSame: nodesOf(spec.nodes) === nodesOf(stored.nodes) });
    }
    return (candidates.find(({ isSame }) => isSame) ?? candidates[0])?.name ?? null;
  }

  async #withRequest<T>(form: RunForm, work: (request: { workflow: Workflow }) => Promise<T>): Promise<T> {
    const { workflows, caller, settings } = this.api;
    const { workflow, thread } = form;
    const read = (fields: Fields, values: FormValues): object =>
      readArguments(workflow, { fields, required: [] }, readValues(fields, values, settings.cwd));
    try {
      const entry = await workflows.get(workflow);
      const own = runArguments(entry, read(workflowSignature(entry).fields, form.args), caller);
      const trimmed = Object.fromEntries(
        Object.entries(form.options).map(([name, text]) => [name, text.trim()]),
      );
      const options = { ...read({ ...RUN_OPTIONS, ...LIST_OPTIONS }, trimmed), caps: readCaps(form.options) };
      const namespace = (thread !== undefined && (await this.api.namespaceOf(thread))) || undefined;
      const request = { thread, namespace, ...options, ...own, input: own.input ?? {} };
      return await work(request);
    } catch (error) {
      throw withField(error, { ...form.options, ...form.args });
    }
  }
}
