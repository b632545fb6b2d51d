/** Reads an evaluation's cases, and makes each variant's input for each of them. All are checked before anything is spent. */
import { type Reading, readTable } from "../../files/items.js";
import { isLoadedInput, isRequired, objectSchemaOf } from "../../spec/data/fields.js";
import { placeholderPaths, renderJson, rootFieldOf } from "../../spec/data/template.js";
import { AwfError, choices } from "../../spec/errors.js";
import { type ScorerName, whyUnscorable } from "../../spec/evaluation/scorers.js";
import { mapValues, pick } from "../../spec/objects.js";
import { columnKeys, positionsIn, recordsOf, type Table } from "../../spec/tables/table.js";
import { foldedName, typedRows } from "../../spec/tables/typed-rows.js";
import { asText, looksLikeList, type Scope, tryParseJson } from "../../spec/values.js";
import { readInput } from "../setup/input.js";
import { refuse } from "./request.js";
import type { ResolvedVariant } from "./variants.js";

const MAX_CASES = 50_000;

/** The cases, with the expected answers kept apart so that no variant can see them. */
export interface Cases {
  /** The file, for messages. */
  source: string;
  table: Table;
  rows: Scope[];
  expected: unknown[];
  expect: string[];
}

export async function readCases(given: unknown, named: string[], place: Reading): Promise<Cases> {
  const source = typeof given === "string" && !looksLikeList(given) ? given : "The list of cases";
  const whole = withDocumentTexts(await readTable(given, place), place);
  if (whole.rows.length > MAX_CASES)
    throw new AwfError(
      "bad_input",
      `${source} has more than the ${MAX_CASES.toLocaleString("en")} cases that an evaluation can have.`,
    );
  const expect = named.map(
    (name) => columnFor(name, { table: { ...whole, columns: columnKeys(whole.columns) } }) ?? name,
  );
  const hidden = positionsIn(whole, expect);
  const isShown = (_: unknown, position: number): boolean => !hidden.includes(position);
  const table = {
    columns: columnKeys(whole.columns).filter(isShown),
    rows: whole.rows.map(({ name, cells }) => ({ name, cells: cells.filter(isShown) })),
  };
  const expected = recordsOf(whole).map((row) =>
    expect.length > 1 ? pick(row, expect) : (row[expect[0] ?? ""] ?? null),
  );
  return { source, table, rows: recordsOf(table), expected, expect };
}

/** In a folder of documents, each is a case with the columns `file` and `text`. */
function withDocumentTexts({ columns, rows }: Table, place: Reading): Table {
  if (rows.every(({ text }) => text === undefined)) return { columns, rows };
  for (const { name, text } of rows) if (!text) place.warn(`${name} has no text, so it is not a case.`);
  const readable = rows.filter(({ text }) => text);
  return {
    columns: [...columns, "text"],
    rows: readable.map(({ name, cells, text }) => ({ name, cells: [...cells, text] })),
  };
}

export function checkExpected({ source, table, expected }: Cases, scorer: ScorerName): void {
  for (const [index, { name }] of table.rows.entries()) {
    const problem = whyUnscorable(scorer, expected[index]);
    if (problem) throw new AwfError("bad_input", `${source}, ${name}: the expected answer ${problem}.`);
  }
}

/** The input that takes a list, if no column and no template fills it. Each case's row is then its only item. */
export function rowInputOf(variant: ResolvedVariant, cases: Cases): string | undefined {
  const [name] =
    Object.entries(variant.spec.input).find(
      ([input, type]) =>
        type.format === "items" &&
        isRequired(type) &&
        !(input in variant.templates) &&
        !columnFor(input, cases),
    ) ?? [];
  return name;
}

function columnFor(name: string, { table: { columns } }: Pick<Cases, "table">): string | undefined {
  if (columns.includes(name)) return name;
  return columns.find(
    (column, position) => name === aliasOf(position) || foldedName(column) === foldedName(name),
  );
}

/** A placeholder has only letters, digits and `_`, so one such as `{{Order ID}}` is given its column's alias. */
function withColumnsBound(template: string, cases: Cases): string {
  return template.replace(/\{\{([^{}]+)\}\}/g, (whole, name: string) => {
    const column = placeholderPaths(whole).length === 0 ? columnFor(name.trim(), cases) : undefined;
    return column === undefined ? whole : `{{${aliasOf(cases.table.columns.indexOf(column))}}}`;
  });
}

function aliasOf(position: number): string {
  return `column__${position}`;
}

/** A variant's input for each case, with the text of every file that it names. */
export async function inputsFor(variant: ResolvedVariant, cases: Cases, place: Reading): Promise<Scope[]> {
  const { spec } = variant;
  const templates = mapValues(variant.templates, (value) =>
    typeof value === "string" ? withColumnsBound(value, cases) : value,
  );
  const rowInput = rowInputOf(variant, cases);
  const fromColumns = Object.keys(spec.input).filter(
    (name) => !(name in templates) && columnFor(name, cases),
  );
  checkInputs({ ...variant, templates }, cases, [...fromColumns, ...Object.keys(templates), rowInput]);

  // A cell that names files or items is read later, and so stays as it is here. So does one that becomes a text.
  const texts = Object.keys(spec.input).filter(
    (name) => spec.input[name]?.type === "string" && !spec.input[name].enum,
  );
  const types = fromColumns.map((name) => [
    name,
    isLoadedInput(spec.input[name] ?? {}) || texts.includes(name) ? {} : spec.input[name],
  ]);
  const typed = typedRows(
    cases.table,
    { type: "array", items: objectSchemaOf(Object.fromEntries(types), []) },
    cases.source,
  );
  const names = placeholderPaths(templates).map(rootFieldOf);
  const inputs: Scope[] = [];
  for (const [index, row] of cases.rows.entries()) {
    const cells = Object.fromEntries(names.map((name) => [name, row[columnFor(name, cases) as string]]));
    const given: Record<string, unknown> = {
      ...typed[index],
      ...(renderJson(templates, cells) as Scope),
      ...(rowInput && { [rowInput]: [row] }),
    };
    for (const name of texts) if (name in given) given[name] = asText(given[name]);
    const files = typeof given.files === "string" && looksLikeList(given.files) && tryParseJson(given.files);
    try {
      inputs.push(await readInput(spec, { ...given, ...(files ? { files } : {}) }, place));
    } catch (cause) {
      if (!(cause instanceof AwfError)) throw cause;
      throw new AwfError(cause.code, `${cases.source}, ${cases.table.rows[index]?.name}: ${cause.message}`, {
        cause,
      });
    }
  }
  return inputs;
}

function checkInputs(
  { name, spec, templates }: ResolvedVariant,
  cases: Cases,
  filled: (string | undefined)[],
): void {
  const { source, table, expect } = cases;
  const example = table.columns.at(-1)?.replace(/\W/g, "");
  for (const column of placeholderPaths(templates).map(rootFieldOf)) {
    if (columnFor(column, cases)) continue;
    if (expect.some((hidden) => foldedName(hidden) === foldedName(column)))
      refuse(`The variant ${name} uses {{${column}}}, which would show it the expected answer.`);
    refuse(
      `The variant ${name} uses {{${column}}}, and ${source} has no such column. ${choices(table.columns, column)}`,
    );
  }
  const missing = Object.keys(spec.input).find(
    (input) => isRequired(spec.input[input] ?? {}) && !filled.includes(input),
  );
  if (missing !== undefined) {
    const advice = missing === "goal" ? ` Or give a goal such as "Answer this: {{${example}}}".` : "";
    refuse(
      `The variant ${name} needs the input "${missing}", and no column of ${source} has that name. Name one "${missing}".${advice}`,
    );
  }
  // A goal that is the same for every case would be scored against answers that it cannot know.
  const readsCase =
    placeholderPaths(templates).length > 0 ||
    filled.some((input) => input !== undefined && !(input in templates));
  if (!readsCase)
    refuse(
      `The variant ${name} would get the same input for every case. Put a column in its goal, as in {{${example}}}.`,
    );
}
