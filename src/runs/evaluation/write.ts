/** Writes an evaluation's report, and the table of its cases. */
import { dirname } from "node:path";
import { extensionOf } from "../../files/documents/kinds.js";
import { prepareOutFolder, writeFileAtomic } from "../../files/out.js";
import { resolveCallerPath } from "../../files/text.js";
import { isTableFile, writeTable } from "../../files/write-table.js";
import type { EvaluationReport } from "../../spec/evaluation/report.js";
import type { EvaluationSetup } from "../../spec/evaluation/setup.js";
import type { Result } from "../../spec/run/result.js";
import type { Table } from "../../spec/tables/table.js";
import type { RunDeps } from "../dependencies.js";
import { checkOutTable, holdsMoreThanASample } from "../out-table.js";
import { type EvaluationRequest, refuse } from "./request.js";

type ReportFiles = Pick<EvaluationSetup, "out" | "outCases">;

/** Returns the absolute paths of the files to write. `caseFiles` must not be overwritten. */
export async function reportFilesOf(
  { store, caller }: RunDeps,
  request: EvaluationRequest,
  caseFiles: string[],
  warn: (message: string) => void,
): Promise<ReportFiles> {
  const inputs = [
    ...caseFiles,
    ...(typeof request.variants === "string" ? [resolveCallerPath(request.variants, caller)] : []),
  ];
  const files: ReportFiles = {};
  for (const key of ["out", "outCases"] as const) {
    if (request[key] === undefined) continue;
    const file = resolveCallerPath(request[key], caller);
    if (file === files.out) refuse("The report and the cases need a file each.");
    if (!isTableFile(file)) refuse(`${file} must end in .json, .csv, .tsv, .jsonl or .xlsx.`);
    checkOutTable(file, inputs, undefined);
    if (request.sample && (await holdsMoreThanASample(store, file)))
      warn(`The sample is not written to ${file}, since that would replace what is there.`);
    else files[key] = file;
  }
  return files;
}

export async function writeReport(
  { out, outCases }: ReportFiles,
  { run, status }: Pick<Result, "run" | "status">,
  report: EvaluationReport,
): Promise<void> {
  for (const file of [out, outCases]) if (file) prepareOutFolder(dirname(file));
  if (out && extensionOf(out) === ".json")
    await writeFileAtomic(out, `${JSON.stringify({ run, status, ...report }, null, 2)}\n`);
  else if (out) await writeTable(out, variantsTable(report));
  if (outCases) await writeTable(outCases, casesTable(report));
}

/** A row for each variant, with its difference from each of the others. */
function variantsTable({ variants, comparisons, scorer, cheapest }: EvaluationReport): Table {
  const figures = ["score", "low", "high", "cases", "notDone", "usd", "calls", "tokens", "seconds"] as const;
  const differences = variants.flatMap(({ name }) =>
    ["difference", "low", "high"].map((part) => `${part} against ${name}`),
  );
  const rows = variants.map((variant) => {
    const against = variants.flatMap(({ name }) => {
      const pair = comparisons.find(
        ({ a, b }) => (a === variant.name && b === name) || (a === name && b === variant.name),
      );
      if (!pair) return [null, null, null];
      return pair.a === variant.name
        ? [pair.difference, pair.low, pair.high]
        : [-pair.difference, -pair.high, -pair.low];
    });
    const cells = [
      variant.name,
      scorer === "judge" ? "model-judged" : scorer,
      ...figures.map((key) => rounded(variant[key])),
      variant.name === cheapest,
      ...against.map(rounded),
    ];
    return { name: variant.name, cells };
  });
  return { columns: ["name", "scorer", ...figures, "cheapest", ...differences], rows };
}

function rounded(figure: number | null): number | null {
  return figure === null ? null : Number(figure.toPrecision(6));
}

function casesTable({ variants, cases }: EvaluationReport): Table {
  const inputs = Object.keys(cases[0]?.input ?? {});
  const parts = ["output", "score", "reason"] as const;
  const rows = cases.map(({ name, input, expected, trials }) => {
    const hasChanged = new Set(Object.values(trials).flatMap(({ score }) => score ?? [])).size > 1;
    const answers = variants.flatMap((variant) => parts.map((part) => trials[variant.name]?.[part] ?? null));
    return {
      name,
      cells: [name, ...inputs.map((column) => input[column]), expected, hasChanged, ...answers],
    };
  });
  const answerColumns = variants.flatMap(({ name }) => parts.map((part) => `${name}: ${part}`));
  return { columns: ["case", ...inputs, "expected", "changed", ...answerColumns], rows };
}
