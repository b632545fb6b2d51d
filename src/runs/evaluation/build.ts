/** Turns a request for an evaluation into the start of one ordinary run. */
import { toolScopeFor } from "../../catalog/catalog.js";
import { withRunTools } from "../../catalog/toolbox.js";
import { hashOf, hashOfJson } from "../../files/hash.js";
import { resolveCallerPath } from "../../files/text.js";
import { isCodeFile } from "../../files/workflow-file.js";
import { evaluationSpec } from "../../graphs/helpers/evaluation.js";
import { type Context, contextSchema } from "../../settings/run-context.js";
import { choices } from "../../spec/errors.js";
import { SCORER_NAMES, type ScorerName } from "../../spec/evaluation/scorers.js";
import type { EvaluationCase, EvaluationSetup, StoredVariant } from "../../spec/evaluation/setup.js";
import { mapValues, pick } from "../../spec/objects.js";
import { uniqueLayers } from "../../spec/permissions.js";
import { toolNames } from "../../spec/traverse.js";
import { type Json, oneLine, type Scope } from "../../spec/values.js";
import type { RunDeps } from "../dependencies.js";
import type { StartRequest } from "../start.js";
import { checkExpected, inputsFor, readCases, rowInputOf } from "./cases.js";
import { baselineEvaluation, baselineVariants, reusedEvaluations } from "./earlier.js";
import { type EvaluationRequest, refuse } from "./request.js";
import { checkEffects, checkToolNames, codeOfRequest, MEMORY_STUBS } from "./tools.js";
import { type ResolvedVariant, resolveVariants, withKeys } from "./variants.js";
import { reportFilesOf } from "./write.js";

/** The run options that an evaluation passes on as they are. */
const PASSED_ON = contextSchema
  .omit({ model: true, out: true, reuse: true, sheet: true, encoding: true })
  .keyof().options;

export async function evaluationStart(
  deps: RunDeps,
  request: EvaluationRequest,
  signal?: AbortSignal,
): Promise<StartRequest> {
  const { store, catalog, caller, reader } = deps;
  const { expect = [], sheet, encoding, judge, thread } = request;
  const context: Context = pick(request, PASSED_ON);
  const scoring = await scoringOf(deps, request);
  const defaultModel = (await deps.models.profiles.for({}, "settings")).model.name;
  const own = await resolveVariants(catalog, request, context, defaultModel);
  const warnings = new Set([
    ...own.flatMap((variant) => variant.warnings),
    ...(await checkToolsOf(deps, own, request, context)),
  ]);

  const files: string[] = [];
  const place = {
    ...caller,
    reader,
    signal,
    encoding,
    warn: (message: string) => void warnings.add(message),
  };
  const cases = await readCases(request.cases, expect, {
    ...place,
    sheet,
    onFile: (file) => void files.push(file),
  });
  if (scoring.scorer !== "judge" && scoring.scorer !== "function") checkExpected(cases, scoring.scorer);
  const [source] = files;

  const namespace = deps.settings.namespace;
  const reused = await reusedEvaluations(store, request.reuse, { namespace, source });
  if (request.reuse && reused.length === 0)
    warnings.add("There is no earlier evaluation, so nothing is reused.");
  const baseline = await baselineEvaluation(store, request.baseline, { namespace, source });
  if (request.baseline && !baseline)
    warnings.add("No earlier evaluation has run all of these cases, so there is no baseline.");
  const variants = withKeys([
    ...own.map((variant) => ({ ...variant, takesRow: rowInputOf(variant, cases) !== undefined })),
    ...(baseline ? await baselineVariants(store, baseline, cases) : []),
  ]);

  const inputs: Record<string, Scope[]> = {};
  for (const variant of variants)
    if ("spec" in variant) inputs[variant.key] = await inputsFor(variant, cases, place);
  const list = cases.table.rows.map(({ name }, index): EvaluationCase => {
    const stored = variants.flatMap((variant) =>
      "trials" in variant && variant.trials[index] ? [[variant.key, variant.trials[index]]] : [],
    );
    const row = cases.rows[index] as Scope;
    return {
      name,
      index,
      row,
      expected: cases.expected[index],
      inputs: mapValues(inputs, (all) => all[index] as Scope),
      stored: Object.fromEntries(stored),
    };
  });

  const evaluation: EvaluationSetup = {
    ...scoring,
    ...pick(request, ["field", "tolerance", "failUnder"]),
    ...(await reportFilesOf(deps, request, files, place.warn)),
    expect: cases.expect,
    variants: variants.map(
      (variant) =>
        pick(variant, ["name", "key", "fingerprint", "goal", "baseline", "takesRow"]) as StoredVariant,
    ),
    replaced: {
      ...MEMORY_STUBS,
      ...mapValues(request.replaceTools ?? {}, (result) =>
        typeof result === "function" ? {} : { result: result as Json },
      ),
    },
  };
  const spec = evaluationSpec(variants, {
    judge:
      judge === undefined
        ? undefined
        : { rubric: judge, model: request.judgeModel, hasExpected: expect.length > 0 },
    hasFunction: scoring.scorer === "function",
  });
  const code = codeOfRequest(request);
  const [reuse, ...alsoReuse] = reused.map(({ id }) => id);
  return {
    workflow: { spec, tools: [...new Set(own.flatMap(({ inline }) => inline)), ...code] },
    input: {
      goal: oneLine(
        `Evaluate ${variants.map(({ name }) => name).join("; ")}${source ? ` on ${cases.source}` : ""}`,
        200,
      ),
      setup: hashOfJson([evaluation, judge]),
      cases: inRandomOrder(list),
    },
    context,
    thread,
    assembled: {
      tools: [...own.flatMap(({ tools }) => tools), ...code],
      modules: [...new Set(own.flatMap(({ modules }) => modules))],
      options: { evaluation, source, reuse, alsoReuse },
      warnings: [...warnings],
    },
  };
}

/** A table is often sorted by its answers, so the first cases would be a poor sample if a cap stops the run. */
function inRandomOrder(cases: EvaluationCase[]): EvaluationCase[] {
  const ranked = cases.map((one) => ({ one, rank: hashOf(`case ${one.index}`) }));
  return ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ one }) => one);
}

async function scoringOf(
  { caller, models }: RunDeps,
  { scorer, judge, judgeModel, field, sample, failUnder, expect = [] }: EvaluationRequest,
): Promise<Pick<EvaluationSetup, "scorer" | "scorerFile" | "judgeModel">> {
  if (sample !== undefined && failUnder !== undefined)
    refuse("A sample cannot show that all the cases reach a score. Leave out --sample or --fail-under.");
  if (judge !== undefined) {
    if (field !== undefined)
      refuse("A judge sees the whole answer. Name the field in its rubric, and leave out --field.");
    if (scorer !== undefined) refuse("An evaluation has one scorer. Give a judge or a scorer, and not both.");
    return {
      scorer: "judge",
      judgeModel: (await models.profiles.for({ model: judgeModel }, "settings")).model.name,
    };
  }
  if (judgeModel !== undefined)
    refuse("A judge's model is named, but there is no rubric. Give one as the judge.");
  if (typeof scorer === "function") return { scorer: "function" };
  if (scorer !== undefined && isCodeFile(scorer))
    return { scorer: "function", scorerFile: resolveCallerPath(scorer, caller) };
  const name = (scorer ?? (expect.length > 1 ? "fields" : "exact")) as ScorerName;
  if (!SCORER_NAMES.includes(name)) refuse(`There is no scorer "${name}". ${choices(SCORER_NAMES, name)}`);
  if (expect.length === 0)
    refuse(
      "There is nothing to score against. Name the column of answers with --expect, or give a judge or a scoring function.",
    );
  if (expect.length > 1 && name !== "fields")
    refuse(`The scorer ${name} takes one expected column. Several are scored with fields.`);
  return { scorer: name };
}

/** Returns warnings. */
async function checkToolsOf(
  { catalog, settings }: RunDeps,
  variants: ResolvedVariant[],
  request: EvaluationRequest,
  context: Context,
): Promise<string[]> {
  const names = [...new Set(variants.flatMap(({ spec }) => toolNames(spec)))];
  const shared = await catalog.toolbox.load(toolScopeFor(catalog, context), names);
  const tools = withRunTools(
    shared,
    variants.flatMap((variant) => variant.tools),
  );
  const used = names.flatMap((name) => tools.get(name) ?? []);
  checkEffects(used, request, uniqueLayers(...settings.permissions, context.permissions));
  return checkToolNames(variants);
}
