import type { Context } from "../../settings/run-context.js";
import { describeProblem } from "../../spec/check/problem.js";
import { mistakeWarnings } from "../../spec/check/warnings.js";
import { AwfError } from "../../spec/errors.js";
import { permissionTypos, uniqueLayers } from "../../spec/permissions.js";
import type { Warning } from "../../spec/run/events.js";
import type { Spec } from "../../spec/schema.js";
import { toolNames } from "../../spec/traverse.js";
import { hasBatchWork } from "../../store/runs/batches.js";
import type { NewRun } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import type { RunDeps } from "../dependencies.js";
import { storedRemedy } from "../result.js";
import type { PreparedRun } from "./prepare.js";

/** `awf check` lists all of them. */
const MAX_OF_SPEC = 10;

/** What a caller or a workflow's author has set that will not have the effect that they meant. */
export function likelyMistakes({ spec, options, tools }: PreparedRun, { vault }: Context): string[] {
  const isVaultUnused = vault?.length && !toolNames(spec).some((name) => name.startsWith("vault_"));
  return [
    ...mistakeWarnings(spec).slice(0, MAX_OF_SPEC).map(describeProblem),
    ...(isVaultUnused
      ? [`No agent of ${spec.name} has the vault's tools. Add "vault_*" to the tools of one.`]
      : []),
    ...permissionTypos(uniqueLayers(...options.permissions, spec.permissions), [...tools.keys()]),
  ];
}

/** Names the input and the documents that a run will not see. It indexes them now, as no agent may ever search. */
export async function skippedFiles(
  { documents, library }: Pick<RunDeps, "documents" | "library">,
  { spec, options: { docs }, skipped }: PreparedRun,
  signal?: AbortSignal,
): Promise<string[]> {
  if (!toolNames(spec).includes("knowledge_search")) return skipped;
  const unsearchable = await (docs.length > 0 ? documents.warnings(docs, signal) : library.warnings(signal));
  return [...new Set([...skipped, ...unsearchable])];
}

/** Warns where a new run would pay again for what an earlier one has done. */
export async function compareWithEarlier(store: Store, run: NewRun, spec: Spec): Promise<Warning[]> {
  const { runs } = store;
  for (const id of run.options.reuse === undefined
    ? []
    : [run.options.reuse, ...(run.options.alsoReuse ?? [])]) {
    if (!(await hasBatchWork(store.db, id))) continue;
    const message = `The run ${id} has not collected its batch, so its replies cannot be reused yet, and would be paid for twice.`;
    throw new AwfError("busy", message, {
      remedy: (await storedRemedy(store, await runs.get(id))) ?? undefined,
    });
  }
  if (run.options.reuse !== undefined) {
    // An evaluation can have several models, and each of its variants finds its own replies.
    if (run.options.evaluation) return [];
    const { id, provider, model, goal } = await runs.get(run.options.reuse);
    if (provider !== run.provider || model !== run.model)
      throw new AwfError(
        "bad_input",
        `The run ${id} used the model ${model}, so ${run.model} cannot reuse its replies.`,
      );
    return goal === run.goal
      ? []
      : [{ message: `The run ${id} had another goal, so few of its replies will fit.` }];
  }
  const twin = await runs.latestResumable(run.workflow, run.inputHash);
  if (twin?.model !== run.model) return [];
  if (JSON.stringify((await runs.value(twin.id, "spec")).nodes) !== JSON.stringify(spec.nodes)) return [];
  const message = `The earlier run ${twin.id} has the same input, and ${twin.code === "batch" ? "waits for a batch" : `is ${twin.status}`}. This is a new run, but you could continue that one instead.`;
  return [{ message, remedy: (await storedRemedy(store, twin)) ?? undefined }];
}
