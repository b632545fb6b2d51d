import type { Diagnosis } from "../../operations/doctor/doctor.js";
import type { Limits, ListedModel } from "../../operations/models.js";
import type { PriceList } from "../../operations/prices.js";
import type { Figures, Plan } from "../../runs/setup/plan.js";
import { formatUsd, oneLine, plural } from "../../spec/values.js";
import type { UsageRow } from "../../store/runs/usage.js";
import { note, print, table } from "../terminal/output.js";

const count = (amount: number): string => amount.toLocaleString("en");
const cost = (usd: number | null): string => (usd === null ? "no price" : formatUsd(usd));

export function showPlan(plan: Plan): void {
  const cells = ({ calls, tokens, usd }: Figures): string[] => [count(calls), count(tokens), cost(usd)];
  const row = ({ node, typical, ...most }: Plan["nodes"][number]): string[] => [
    node,
    ...cells(most),
    " ",
    ...cells(typical),
  ];
  const head = [plan.workflow, "most calls", "tokens", "cost", " ", "typical calls", "tokens", "cost"];
  print(table([head, ...plan.nodes.map(row), row({ ...plan, node: "the whole run" })], { numbersFrom: 1 }));
  for (const text of plan.notes) note(text, "dim");
}

const COLUMNS = {
  calls: "calls",
  attempts: "attempts",
  uncachedTokens: "uncached",
  cacheReadTokens: "cache read",
  cacheWriteTokens: "cache write",
  outputTokens: "output",
  reasoningTokens: "reasoning",
  peakContext: "peak context",
} as const;

export function showUsage(rows: UsageRow[]): void {
  if (rows.length === 0) return note("No request has been made there.");
  const keys = Object.keys(COLUMNS) as (keyof typeof COLUMNS)[];
  const total = (key: Exclude<keyof UsageRow, "name">): number =>
    rows.reduce(
      (sum, row) => (key === "peakContext" ? Math.max(sum, row[key]) : sum + (row[key] ?? Number.NaN)),
      0,
    );
  const lines = rows.map((row) => [
    oneLine(row.name, 40),
    ...keys.map((key) => count(row[key])),
    cost(row.usd),
  ]);
  const sum = [
    "total",
    ...keys.map((key) => count(total(key))),
    cost(Number.isNaN(total("usd")) ? null : total("usd")),
  ];
  print(
    table([["", ...Object.values(COLUMNS), "cost"], ...lines, ...(rows.length > 1 ? [sum] : [])], {
      numbersFrom: 1,
    }),
  );
  if (total("estimated") > 0)
    note(`${plural(total("estimated"), "call")} had no token count, and are estimated at their most.`);
  if (total("heldTokens") > 0) {
    note(
      `Caps also count ${plural(total("heldTokens"), "token")} and ${formatUsd(total("heldUsd"))} for requests that have had no reply.`,
    );
  }
}

export function showLimits({ inFlight, rates, whenLimited }: Limits): void {
  const rows = rates.map(({ name, thread, used, limit }) => [
    thread === undefined ? name : `${name} of ${oneLine(thread, 30)}`,
    count(used),
    limit === null ? "none" : count(limit),
  ]);
  print(
    table([["", "used", "limit"], ["maxInFlight", count(inFlight.used), count(inFlight.limit)], ...rows], {
      numbersFrom: 1,
    }),
  );
  note(`At a rate limit, a run ${whenLimited === "wait" ? "waits" : "stops, and can be resumed"}.`, "dim");
}

export function showModels(models: ListedModel[]): void {
  const rows = models.map(
    ({ profile, provider = "", model = "(cannot be used)", url = "", contextTokens, isAssumed }) => [
      profile ?? "(default)",
      provider,
      model,
      url,
      contextTokens === undefined ? "" : `${isAssumed ? "assumed " : ""}${count(contextTokens)}`,
    ],
  );
  print(table([["profile", "provider", "model", "endpoint", "window"], ...rows], { numbersFrom: 4 }));
  for (const { error } of models) if (error) note(error, "yellow");
}

export function showPrices({ models, tables }: PriceList): void {
  const rows = models.map(({ model, source, input, output, cacheRead, cacheWrite }) => [
    model,
    source,
    ...[input, output, cacheRead, cacheWrite].map((usd) => (usd === null ? "-" : String(usd))),
  ]);
  print(
    table([["$ for a million tokens", "source", "input", "output", "cache read", "cache write"], ...rows], {
      numbersFrom: 2,
    }),
  );
  if (tables.length > 0) note(`The table in use is ${tables[0]}, the newest of ${tables.length}.`, "dim");
}

export function showDiagnosis({ settings, checks, found }: Diagnosis): void {
  const set = settings.filter(({ value }) => value !== "");
  const offers = found?.map(
    ({ server, baseUrl, settings }) => `${server} is at ${baseUrl}. To use it, set:\n  ${settings}`,
  );
  const sections = [
    table(set.map(({ name, value, source }) => [name, oneLine(value, 60), source])),
    `Not set: ${settings.flatMap(({ name, value }) => (value === "" ? [name] : [])).join(", ")}`,
    checks
      .map(
        ({ name, ok, isWarning, detail }) =>
          `${(ok ? (isWarning ? "note" : "ok") : "FAILED").padEnd(6)} ${name}: ${detail}`,
      )
      .join("\n"),
    offers && (offers.join("\n") || "No model server was found on this machine."),
  ];
  print(sections.filter(Boolean).join("\n\n"));
}
