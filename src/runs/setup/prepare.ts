import { dirname } from "node:path";
import type { Catalog } from "../../catalog/catalog.js";
import { toolScopeFor } from "../../catalog/catalog.js";
import type { ResolvedWorkflow } from "../../catalog/resolve.js";
import { resolveWorkflow } from "../../catalog/resolve.js";
import { hashOfJson } from "../../files/hash.js";
import { resolveCallerPath } from "../../files/text.js";
import { isTableFile } from "../../files/write-table.js";
import { allowedCaps } from "../../settings/caller.js";
import type { Context } from "../../settings/run-context.js";
import { userRequestOf } from "../../spec/data/input.js";
import type { Workflow } from "../../spec/definition.js";
import { AwfError } from "../../spec/errors.js";
import { uniqueLayers } from "../../spec/permissions.js";
import type { Spec } from "../../spec/schema.js";
import { type Table, TableBuilder } from "../../spec/tables/table.js";
import { codeOf } from "../../spec/tool.js";
import { toolNames } from "../../spec/traverse.js";
import type { Scope } from "../../spec/values.js";
import { asText, oneLine } from "../../spec/values.js";
import type { NewRun, RunOptions, WorkflowIdentity } from "../../store/runs/run.js";
import { newRunId } from "../../store/runs/runs.js";
import type { Store } from "../../store/store.js";
import { batchOptionsOf } from "../batches/options.js";
import type { RunDeps } from "../dependencies.js";
import { checkOutTable, holdsMoreThanASample, savedMaps, tableIn } from "../out-table.js";
import { accountFor, checkLimitsEnforceable } from "./account.js";
import { readInput } from "./input.js";
import type { Resources } from "./resources.js";
import { loadResources } from "./resources.js";
import { LAST, lastRuns } from "./reuse.js";
import { drawSample, withOnlyRows } from "./sample.js";

export interface PreparedRun extends Resources {
  spec: Spec;
  input: Scope;
  inputHash: string;
  options: RunOptions;
  /** A warning for each part of the input's files that was skipped. */
  skipped: string[];
  /** The input's items with their cells, if they are to be written to a table. */
  inputTable?: Table;
  /** Set if `input` is a sample of `whole`. */
  sample?: { size: number; total: number; whole: Scope };
}

/** Set where awf has put a workflow together from resolved ones, as for an evaluation. It is not resolved again. */
export interface Assembled extends Pick<ResolvedWorkflow, "tools" | "modules" | "warnings"> {
  options: Partial<RunOptions>;
}

/** Resolves a request's workflow for its thread's model. Throws if the thread belongs to another namespace. */
export async function resolveRequest(
  { store, catalog }: Pick<RunDeps, "store" | "catalog">,
  request: { workflow: Workflow; context: Context; thread?: string; assembled?: Assembled },
): Promise<{ context: Context; resolved: ResolvedWorkflow }> {
  const { workflow, assembled } = request;
  if (assembled) return { context: request.context, resolved: { ...assembled, spec: workflow.spec } };
  const context = await withThreadModel(store, request);
  const resolved = await resolveWorkflow(catalog, request.workflow, context);
  await store.threads.checkNamespace(request.thread ?? "", context.namespace ?? catalog.settings.namespace);
  return { context, resolved };
}

export async function identityOf(
  { inlineTools, catalog }: Pick<RunDeps, "inlineTools" | "catalog">,
  workflow: Workflow,
  context: Context,
): Promise<WorkflowIdentity> {
  const identity = inlineTools.identify(workflow);
  if (identity.tools.length === 0) return identity;
  const shared = await catalog.toolbox.load(toolScopeFor(catalog, context), identity.tools);
  const shadowing = workflow.tools.filter((tool) => codeOf(shared.get(tool.name) ?? tool) !== codeOf(tool));
  return { ...identity, shadowed: shadowing.map(({ name }) => name) };
}

/** Reads and checks all that a run or its plan starts from. It stores nothing. */
export async function prepareRun(
  deps: Pick<RunDeps, "models" | "catalog" | "telemetry" | "store" | "reader" | "documents">,
  { spec, tools, modules, warnings }: ResolvedWorkflow,
  request: {
    input: unknown;
    context: Context;
    identity?: WorkflowIdentity;
    signal?: AbortSignal;
    assembled?: Assembled;
  },
): Promise<PreparedRun> {
  const { catalog, reader } = deps;
  const skipped = [...warnings];
  const warn = (message: string): void => void skipped.push(message);
  const { context, identity, signal } = request;
  const origins = Object.fromEntries(toolNames(spec).map((name) => [name, catalog.toolbox.originOf(name)]));
  const options: RunOptions = { ...runOptions(catalog, context, spec), modules, origins, identity };

  const files: string[] = [];
  const { encoding, sheet } = context;
  const place = {
    ...catalog.caller,
    reader,
    warn,
    signal,
    encoding,
    sheet,
    onFile: (path: string) => void files.push(path),
  };
  const builder = options.outTable === undefined ? undefined : new TableBuilder();
  const whole = await readInput(spec, request.input, place, tools, builder);
  const sample =
    context.sample === undefined ? undefined : drawSample(spec, whole, context.sample, context.seed);
  const input = sample?.input ?? whole;
  const kept = builder?.table.rows.length ? builder.table : undefined;
  const inputTable = kept && sample ? withOnlyRows(kept, sample.chosen) : kept;
  if (options.outTable) checkOutTable(options.outTable, files, inputTable ?? tableIn(input));

  if (sample && options.outTable && (await holdsMoreThanASample(deps.store, options.outTable))) {
    warn(
      `The sample is not written to ${options.outTable}, since that would replace the table that is there.`,
    );
    options.outTable = undefined;
  }
  const [firstFile] = files;
  options.source = firstFile && (files.length > 1 ? dirname(firstFile) : firstFile);
  Object.assign(options, request.assembled?.options);

  deps.documents.check(options.docs);
  const resources = await loadResources(deps, { spec, input }, options, tools, signal);
  await checkLimitsEnforceable(deps.store, resources.used, options);
  const prepared = { spec, input, inputHash: hashOfJson(input), options, skipped, inputTable, ...resources };
  if (options.reuse === LAST) {
    Object.assign(options, await lastRuns(deps.store, newRunRecord(prepared, "")));
    if (!options.reuse) warn(`There is no earlier run of ${spec.name} on this model, so nothing is reused.`);
  }
  return sample
    ? { ...prepared, sample: { size: sample.chosen.length, total: sample.total, whole } }
    : prepared;
}

/** Lays a caller's context over the settings, and refuses a bad path before anything is spent. */
function runOptions(catalog: Catalog, context: Context, spec: Spec): RunOptions {
  const { settings, caller } = catalog;
  const { caps, data, concurrency, reuse, model, out } = context;
  const reach = toolScopeFor(catalog, context);
  const path = out && resolveCallerPath(out, caller);
  const isTable = path !== undefined && isTableFile(path) && !/[/\\]$/.test(out ?? "");
  if (out !== undefined && /\.(xls|ods)$/i.test(out))
    throw new AwfError(
      "bad_input",
      `awf cannot write ${out} in that format. End its name in .xlsx or .csv.`,
      { field: "out" },
    );
  if (out !== undefined && !savedMaps(spec).some(({ writes, appends }) => !isTable || writes || appends)) {
    throw new AwfError(
      "bad_input",
      `The workflow ${spec.name} has no item results to write to a ${isTable ? "table" : "folder"}. Leave "out" unset.`,
    );
  }
  return {
    ...reach,
    docs: [...reach.docs],
    vault: [...reach.vault],
    permissions: uniqueLayers(...settings.permissions, context.permissions),
    toolModules: settings.tools.modules,
    caps: allowedCaps(caller, settings.caps, caps),
    account: accountFor(catalog, { given: context.account }),
    data,
    concurrency,
    ...batchOptionsOf(context),
    [isTable ? "outTable" : "out"]: path,
    reuse,
    model,
    isGuest: caller.kind === "guest",
  };
}

export function newRunRecord(
  { spec, input, inputHash, provider, used, options }: PreparedRun,
  thread: string,
): NewRun {
  const model = [...new Set(used.map((profile) => profile.model.name))].join("+");
  const goal = oneLine(asText(userRequestOf(input)), 200);
  return { id: newRunId(), thread, workflow: spec.name, goal, inputHash, provider, model, options };
}

/** A call's model comes before its thread's, and that before an agent's. */
export async function withThreadModel(
  { threads }: Store,
  { context, thread }: { context: Context; thread?: string },
): Promise<Context> {
  if (context.model !== undefined || thread === undefined) return context;
  return { ...context, model: (await threads.get(thread)).model ?? undefined };
}
