import type { Diagnosis } from "../../operations/doctor/doctor.js";
import type { Limits, ListedModel } from "../../operations/models.js";
import type { PriceList } from "../../operations/prices.js";
import type { Figures, Plan } from "../../runs/plan/plan.js";
import { formatUsd, oneLine, plural } from "../../spec/values.js";
import type { UsageRow } from "../../store/runs/usage.js";
import { countText, note, print, table } from "../terminal/output.js";

const cost = (usd: number | null): string => (usd === null ? "no price" : formatUsd(usd));

export function showPlan(plan: Plan): void {
  const cells = ({ calls, tokens, usd }: Figures): string[] => [
    countText(calls),
    countText(tokens),
    cost(usd),
  ];
  const row = ({ node, typical, ...most }: Plan["nodes"][number]): string[] => [
    node,
    ...cells(most),
    " ",
    ...cells(typical),
  ];
  const head = [plan.workflow, "max calls", "tokens", "cost", " ", "typical calls", "tokens", "cost"];
  print(`${plan.summary}\n`);
  print(table([head, ...plan.nodes.map(row), row({ ...plan, node: "the whole run" })], { numbersFrom: 1 }));
  // Each row is rounded up, which adds less than one token.
  if (plan.nodes.reduce((sum, { tokens }) => sum + tokens - 1, 0) > plan.tokens)
    note("One run cannot reach every node's maximum, so the rows add up to more than the whole run.", "dim");
  for (const text of plan.notes.filter((one) => !plan.summary.includes(one))) note(text, "dim");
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
  if (rows.length === 0) return note("No matching requests have been made.");
  const keys = Object.keys(COLUMNS) as (keyof typeof COLUMNS)[];
  const total = (key: Exclude<keyof UsageRow, "name">): number => {
    const amounts = rows.map((row) => row[key] ?? Number.NaN);
    return amounts.reduce((sum, amount) => (key === "peakContext" ? Math.max(sum, amount) : sum + amount), 0);
  };
  const lines = rows.map((row) => [
    oneLine(row.name, 40),
    ...keys.map((key) => countText(row[key])),
    cost(row.usd),
  ]);
  const totalUsd = Number.isNaN(total("usd")) ? null : total("usd");
  if (rows.length > 1) lines.push(["total", ...keys.map((key) => countText(total(key))), cost(totalUsd)]);
  print(table([["", ...Object.values(COLUMNS), "cost"], ...lines], { numbersFrom: 1 }));
  if (total("estimated") > 0)
    note(`${plural(total("estimated"), "call")} had no token count, so awf counted the maximum possible.`);
  if (total("heldTokens") > 0) {
    const held = `${plural(total("heldTokens"), "token")} and ${formatUsd(total("heldUsd"))}`;
    note(`Caps also count ${held} for requests that have had no reply.`);
  }
  if (total("releasedTokens") > 0) {
    const released = `${plural(total("releasedTokens"), "token")} and ${formatUsd(total("releasedUsd"))}`;
    note(`A person has released ${released}, which were held for requests that had no reply.`);
  }
}

export function showLimits({ inFlight, rates, whenLimited }: Limits): void {
  const rows = rates.map(({ name, thread, used, limit }) => [
    thread === undefined ? name : `${name} of ${oneLine(thread, 30)}`,
    countText(used),
    limit === null ? "none" : countText(limit),
  ]);
  const inFlightRow = ["maxInFlight", countText(inFlight.used), countText(inFlight.limit)];
  print(table([["", "used", "limit"], inFlightRow, ...rows], { numbersFrom: 1 }));
  note(`At a rate limit, a run ${whenLimited === "wait" ? "waits" : "stops, and can be resumed"}.`, "dim");
}

export function showModels(models: ListedModel[]): void {
  const rows = models.map(
    ({ profile, provider = "", model = "(cannot be used)", url = "", contextTokens, isAssumed }) => [
      profile ?? "(default)",
      provider,
      model,
      url,
      contextTokens === undefined ? "" : `${isAssumed ? "assumed " : ""}${countText(contextTokens)}`,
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
  const head = ["$ for a million tokens", "source", "input", "output", "cache read", "cache write"];
  print(table([head, ...rows], { numbersFrom: 2 }));
  if (tables.length > 0) note(`The table in use is ${tables[0]}, the newest of ${tables.length}.`, "dim");
}

function checkText({ name, ok, isWarning, detail }: Diagnosis["checks"][number]): string {
  const passed = isWarning ? "note" : "ok";
  return `${(ok ? passed : "FAILED").padEnd(6)} ${name}: ${detail}`;
}

export function showDiagnosis({ settings, checks, found }: Diagnosis): void {
  const set = settings.filter(({ value }) => value !== "");
  const offers = found?.map(
    ({ server, baseUrl, settings }) => `${server} is at ${baseUrl}. To use it, set:\n  ${settings}`,
  );
  const sections = [
    table([
      ["setting", "value", "from"],
      ...set.map(({ name, value, source }) => [name, oneLine(value, 60), source]),
    ]),
    `Not set: ${settings.flatMap(({ name, value }) => (value === "" ? [name] : [])).join(", ")}`,
    checks.map(checkText).join("\n"),
    offers && (offers.join("\n") || "No model server was found on this machine."),
  ];
  print(sections.filter(Boolean).join("\n\n"));
}
