import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Output, useApi } from "../api.js";
import { count, dollars, linkTo } from "../format.js";
import { Await, Card, Choice, Empty, Figure, Heading } from "../parts.js";

type Row = Output<"usage">[number];

interface Measure {
  of: (row: Row) => number;
  text: (amount: number) => string;
}

const MEASURES = {
  Cost: { of: ({ usd }) => usd ?? 0, text: dollars },
  Tokens: { of: ({ inputTokens, outputTokens }) => inputTokens + outputTokens, text: count },
  Calls: { of: ({ calls }) => calls, text: count },
} satisfies Record<string, Measure>;

const MAX_BARS = 12;

/** The last `length` days as YYYY-MM-DD, which is the date format of the Swedish locale. */
function lastDays(length: number): string[] {
  const now = new Date();
  return Array.from({ length }, (_, index) =>
    new Date(now.getFullYear(), now.getMonth(), now.getDate() - length + index + 1).toLocaleDateString("sv"),
  );
}

export function UsagePage(): JSX.Element {
  const [span, setSpan] = useState("30");
  const [chosen, setChosen] = useState<string>();
  const days = lastDays(Number(span));
  const byDay = useApi("usage", { by: "day", since: days[0] }, { every: 5000 });
  const byModel = useApi("usage", { by: "model", since: days[0] }, { every: 5000 });
  const byAgent = useApi("usage", { by: "agent", since: days[0] }, { every: 5000 });
  const models = byModel.data ?? [];
  const total = (of: Measure["of"]): number => models.reduce((sum, row) => sum + of(row), 0);
  const isUnpriced = models.some(({ usd }) => usd === null);
  const name = (chosen ??
    (total(MEASURES.Cost.of) > 0 && !isUnpriced ? "Cost" : "Tokens")) as keyof typeof MEASURES;
  const measure = MEASURES[name];
  return (
    <>
      <Heading title="Usage" about="What the models were asked, and what that cost.">
        <Choice name="Measure" value={name} onChange={setChosen} options={Object.keys(MEASURES)} />
        <Choice
          name="Period"
          value={span}
          onChange={setSpan}
          options={["7", "30", "90"]}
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
                {Object.entries(MEASURES).map(([key, { of, text }]) => (
                  <Figure
                    key={key}
                    name={key}
                    value={text(total(of))}
                    of={key === "Cost" && isUnpriced ? "of priced models" : undefined}
                  />
                ))}
                <Figure
                  name="Input read from cache"
                  value={`${Math.round((100 * total((row) => row.cacheReadTokens)) / (total((row) => row.inputTokens) || 1))}%`}
                />
              </div>
              {name === "Cost" && isUnpriced && (
                <p class="notice">
                  A day or an agent that used a model with no price has no cost here. Give it one with{" "}
                  <code>awf prices set</code>.
                </p>
              )}
              <Card title={`${name} by day`}>
                <Columns days={days} rows={rows} measure={measure} />
              </Card>
              <div class="halves">
                <Card title={`${name} by model`}>
                  <Bars rows={models} measure={measure} />
                </Card>
                <Card title={`${name} by agent`}>
                  <Bars rows={byAgent.data ?? []} measure={measure} />
                </Card>
              </div>
            </>
          )
        }
      </Await>
    </>
  );
}

function textOf(row: Row | undefined, measure: Measure): string {
  if (row?.usd === null && measure === MEASURES.Cost) return "no price";
  return measure.text(row ? measure.of(row) : 0);
}

function Columns({ days, rows, measure }: { days: string[]; rows: Row[]; measure: Measure }): JSX.Element {
  const most = Math.max(...rows.map(measure.of));
  const short = (day = ""): string =>
    new Date(`${day}T12:00`).toLocaleDateString("en", { month: "short", day: "numeric" });
  return (
    <div class="chart">
      <small>{measure.text(most)}</small>
      <ol class="columns">
        {days.map((day) => {
          const row = rows.find(({ name }) => name === day);
          const label = `${short(day)}: ${textOf(row, measure)}`;
          return (
            <li key={day} title={label} aria-label={label}>
              {row && <i style={{ height: `${(100 * measure.of(row)) / (most || 1)}%` }} />}
            </li>
          );
        })}
      </ol>
      <div class="axis">
        {[days[0], days[days.length >> 1], days.at(-1)].map((day) => (
          <small key={day}>{short(day)}</small>
        ))}
      </div>
    </div>
  );
}

function Bars({ rows, measure }: { rows: Row[]; measure: Measure }): JSX.Element {
  const sorted = rows.toSorted((a, b) => measure.of(b) - measure.of(a));
  return (
    <ul class="bars">
      {sorted.slice(0, MAX_BARS).map((row) => (
        <li key={row.name}>
          <span title={row.name}>{row.name}</span>
          <progress aria-label={row.name} value={measure.of(row)} max={measure.of(sorted[0] ?? row) || 1} />
          <span class="number">{textOf(row, measure)}</span>
        </li>
      ))}
      {rows.length > MAX_BARS && <li class="soft">and {count(rows.length - MAX_BARS)} more</li>}
    </ul>
  );
}
