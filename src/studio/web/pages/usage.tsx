import type { JSX } from "preact";
import { linkTo, setParams, useParam } from "../address.js";
import { useApi } from "../api.js";
import { type Column, Pager, Table, usePageOf } from "../controls/table.js";
import { count, dollars } from "../format.js";
import { Await, Card, Choice, Empty, Figure, Heading } from "../parts.js";
import { costNotes, costText, sumOf, type UsageRow } from "../spending.js";

interface Measure {
  of: (rows: UsageRow[]) => number;
  text: (amount: number) => string;
}

const MEASURES = {
  Cost: { of: (rows) => sumOf(rows, "pricedUsd"), text: dollars },
  Tokens: { of: (rows) => sumOf(rows, "inputTokens", "outputTokens"), text: count },
  Calls: { of: (rows) => sumOf(rows, "calls"), text: count },
} satisfies Record<string, Measure>;

const FIGURES: Column[] = ["Calls", "Tokens", "Spent", "Of it estimated", "Held", "Calls with no price"].map(
  (name) => [name, "number"],
);
const PERIODS = ["7", "30", "90"];

/** The last `length` days as YYYY-MM-DD, which is the date format of the Swedish locale. */
function lastDays(length: number): string[] {
  const now = new Date();
  return Array.from({ length }, (_, index) =>
    new Date(now.getFullYear(), now.getMonth(), now.getDate() - length + index + 1).toLocaleDateString("sv"),
  );
}

export function UsagePage(): JSX.Element {
  const [period, chosen] = [useParam("days", "30"), useParam("measure")];
  const days = lastDays(PERIODS.includes(period) ? Number(period) : 30);
  const byDay = useApi("usage", { by: "day", since: days[0] }, { every: 5000 });
  const byModel = useApi("usage", { by: "model", since: days[0] }, { every: 5000 });
  const byAgent = useApi("usage", { by: "agent", since: days[0] }, { every: 5000 });
  const usual = MEASURES.Cost.of(byDay.data ?? []) > 0 ? "Cost" : "Tokens";
  const name = (Object.hasOwn(MEASURES, chosen) ? chosen : usual) as keyof typeof MEASURES;
  const measure = MEASURES[name];
  const largestFirst = (rows: UsageRow[]): UsageRow[] =>
    rows.toSorted(
      (a, b) => measure.of([b]) - measure.of([a]) || MEASURES.Tokens.of([b]) - MEASURES.Tokens.of([a]),
    );
  return (
    <>
      <Heading title="Usage" about="What the models were asked, and what that cost.">
        <Choice
          name="Measure"
          value={name}
          onChange={(value) => setParams({ measure: value })}
          options={Object.keys(MEASURES)}
        />
        <Choice
          name="Period"
          value={period}
          onChange={(value) => setParams({ days: value })}
          options={PERIODS}
          label={(length) => `Last ${length} days`}
        />
      </Heading>
      <Await of={byDay}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="Nothing was spent in this period">
              Every model request is counted here. <a href={linkTo("workflows")}>Start a run</a> to see one.
            </Empty>
          ) : (
            <>
              <div class="figures">
                <Figure name="Cost" value={costText(rows)} notes={costNotes(rows)} />
                <Figure name="Tokens" value={count(MEASURES.Tokens.of(rows))} />
                <Figure name="Calls" value={count(MEASURES.Calls.of(rows))} />
                <Figure
                  name="Input read from cache"
                  value={`${Math.round((100 * sumOf(rows, "cacheReadTokens")) / (sumOf(rows, "inputTokens") || 1))}%`}
                />
              </div>
              <Card title={`${name} by day`}>
                {/* A worker in another time zone can have a day that has not begun here. */}
                <Columns
                  days={[...new Set([...days, ...rows.map((row) => row.name)])].sort()}
                  rows={rows}
                  measure={measure}
                />
                <Breakdown by="Day" rows={rows.toSorted((a, b) => b.name.localeCompare(a.name))} />
              </Card>
              <Card title={`${name} by model`}>
                <Await of={byModel}>{(some) => <Breakdown by="Model" rows={largestFirst(some)} />}</Await>
              </Card>
              <Card title={`${name} by agent`}>
                <Await of={byAgent}>{(some) => <Breakdown by="Agent" rows={largestFirst(some)} />}</Await>
              </Card>
            </>
          )
        }
      </Await>
    </>
  );
}

/** The table below it has the same figures in words. */
function Columns({
  days,
  rows,
  measure,
}: {
  days: string[];
  rows: UsageRow[];
  measure: Measure;
}): JSX.Element {
  const amounts = days.map((day) => measure.of(rows.filter(({ name }) => name === day)));
  const most = Math.max(...amounts);
  const short = (day = ""): string =>
    new Date(`${day}T12:00`).toLocaleDateString("en", { month: "short", day: "numeric" });
  return (
    <div class="chart" aria-hidden="true">
      <small>{measure.text(most)}</small>
      <ol class="columns">
        {amounts.map((amount, index) => (
          <li key={days[index]}>{amount > 0 && <i style={{ height: `${(100 * amount) / most}%` }} />}</li>
        ))}
      </ol>
      <div class="axis">
        {[days[0], days[days.length >> 1], days.at(-1)].map((day) => (
          <small key={day}>{short(day)}</small>
        ))}
      </div>
    </div>
  );
}

function Breakdown({ by, rows }: { by: string; rows: UsageRow[] }): JSX.Element {
  const param = `${by.toLowerCase()}Page`;
  const cellsOf = (name: string, some: UsageRow[]): string[] => [
    name,
    count(MEASURES.Calls.of(some)),
    count(MEASURES.Tokens.of(some)),
    costText(some),
    dollars(sumOf(some, "estimatedUsd")),
    dollars(sumOf(some, "heldUsd")),
    count(sumOf(some, "unpriced")),
  ];
  const shown = usePageOf(rows, param).map((row) => cellsOf(row.name, [row]));
  return (
    <>
      <Table
        name={`By ${by.toLowerCase()}`}
        kind="has-total"
        columns={[[by, "grow"], ...FIGURES]}
        rows={[...shown, cellsOf("In all", rows)]}
      />
      <Pager param={param} rows={rows.length} />
    </>
  );
}
