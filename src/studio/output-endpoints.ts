/** The endpoints that show what a run has produced. */
import { z } from "zod";
import type { Api } from "../api/api.js";
import { parseArguments } from "../api/arguments.js";
import { variantRows, verdictParagraphs } from "../api/evaluation-text.js";
import { columnsOf, isGroups, isItemResults, outputText, tableAndSampleLines } from "../api/result-text.js";
import { tableContent } from "../files/write-table.js";
import { type CaseReport, isEvaluationReport, type VariantReport } from "../spec/evaluation/report.js";
import type { Failure, Result } from "../spec/run/result.js";
import { asText, clip, type Scope } from "../spec/values.js";
import { type Page, pageOfRows } from "./endpoint.js";
import { savedForm } from "./saved-files.js";

const PAGE_LENGTH = 50_000;
const MAX_CELL_LENGTH = 4000;

/** `sort` is a column's name, and `filter` has words that a row must have. */
const viewSchema = z.object({
  run: z.string(),
  page: z.int().min(1).default(1),
  sort: z.string().default(""),
  isDescending: z.boolean().default(false),
  filter: z.string().default(""),
});
type OutputView = z.input<typeof viewSchema>;

interface OutputPage extends Pick<Result, "effects" | "sources"> {
  /** One page of a text, or else of a table, or else an evaluation. */
  text?: { text: string; isMarkdown: boolean; pages: number };
  table?: Page<string[]> & { columns: string[] };
  evaluation?: { variants: VariantReport[]; rows: string[][]; paragraphs: string[] };
  /** What it says of the table that it wrote, and of its sample. */
  remarks: string[];
  /** Set if the run is a sample that the studio can run in full, to the number of all its items. */
  allItems?: number;
}

export class OutputEndpoints {
  constructor(private readonly api: Api) {}

  async output(given: OutputView): Promise<OutputPage> {
    const view = parseArguments(viewSchema, given);
    const result = await this.api.perform("show", { run: view.run });
    const { output, effects, sources, sample } = result;
    const shared = {
      effects,
      sources: sources?.map((source) => ({ ...source, text: clip(source.text, MAX_CELL_LENGTH) })),
      remarks: tableAndSampleLines(result),
      allItems: sample && savedForm(this.api.settings.home, [view.run]) ? sample.total : undefined,
    };
    if (isEvaluationReport(output))
      return {
        ...shared,
        evaluation: {
          variants: output.variants,
          rows: variantRows(output),
          paragraphs: verdictParagraphs(output),
        },
      };
    const columns = columnsOf(output);
    if (columns) {
      const { rows, total } = pageOfRows(arranged(output as Scope[], view), view.page);
      return {
        ...shared,
        table: {
          columns,
          total,
          rows: rows.map((row) => columns.map((key) => clip(asText(row[key]), MAX_CELL_LENGTH))),
        },
      };
    }
    const whole = outputText(output);
    const isMarkdown = typeof output === "string" || isItemResults(output) || isGroups(output);
    const text = whole.slice(startOfPage(whole, view.page - 1), startOfPage(whole, view.page));
    return { ...shared, text: { text, isMarkdown, pages: Math.ceil(whole.length / PAGE_LENGTH) } };
  }

  async failures({ run, page }: { run: string; page?: number }): Promise<Page<Failure>> {
    return pageOfRows((await this.api.perform("show", { run })).failures, page);
  }

  async cases({
    run,
    page,
    onlyChanged,
  }: {
    run: string;
    page?: number;
    onlyChanged: boolean;
  }): Promise<Page<CaseReport>> {
    const { output } = await this.api.perform("show", { run });
    if (!isEvaluationReport(output)) return pageOfRows([]);
    const changed = new Set(output.comparisons.flatMap((comparison) => comparison.changed));
    return pageOfRows(
      output.cases.filter(({ name }) => !onlyChanged || changed.has(name)),
      page,
    );
  }

  /** The whole output as a file. A table has the rows of the view, in its order, in the format of the file's name. */
  async download({ file, ...given }: OutputView & { file: string }): Promise<Blob> {
    const view = parseArguments(viewSchema, given);
    const { output } = await this.api.perform("show", { run: view.run });
    const columns = columnsOf(output);
    if (!columns)
      return new Blob([isEvaluationReport(output) ? JSON.stringify(output, null, 2) : outputText(output)]);
    const rows = arranged(output as Scope[], view).map((row, index) => ({
      name: `row ${index + 2}`,
      cells: columns.map((key) => row[key]),
    }));
    const content = await tableContent(parseArguments(z.string().regex(/\.(csv|xlsx|jsonl)$/), file), {
      columns,
      rows,
    });
    return new Blob(Buffer.isBuffer(content) ? [new Uint8Array(content)] : [...content]);
  }
}

function arranged(rows: Scope[], { sort, isDescending, filter }: z.output<typeof viewSchema>): Scope[] {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const hasWords = (text: string): boolean => words.every((word) => text.includes(word));
  const kept =
    words.length === 0
      ? rows
      : rows.filter((row) => hasWords(Object.values(row).map(asText).join(" ").toLowerCase()));
  if (!sort) return kept;
  const collator = new Intl.Collator("en", { numeric: true });
  // A table's cell is text even where it holds a number.
  const numberIn = (value: unknown): number => (asText(value).trim() === "" ? Number.NaN : Number(value));
  const compare = (a: unknown, b: unknown): number =>
    numberIn(a) - numberIn(b) || collator.compare(asText(a), asText(b));
  return kept.toSorted((a, b) => (isDescending ? -1 : 1) * compare(a[sort], b[sort]));
}

/** A page ends at a newline, if there is one in its second half. */
function startOfPage(whole: string, index: number): number {
  const at = index * PAGE_LENGTH;
  const line = whole.lastIndexOf("\n", at);
  return at < whole.length && line > at - PAGE_LENGTH / 2 && index > 0 ? line : at;
}
