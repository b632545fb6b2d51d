import type { JSX } from "preact";
import type { CaseReport, VariantReport } from "../../../spec/evaluation/report.js";
import { setParams, usePage, useParam } from "../address.js";
import { type Output, useApi } from "../api.js";
import { type Column, Pager, Table } from "../controls/table.js";
import { count, dollars, labelOf, pretty } from "../format.js";
import { Await, Choice, Verbatim } from "../parts.js";

const PLOT = { width: 640, height: 280, left: 48, right: 24, top: 16, bottom: 44 };
const SHOWN_CASES: Record<string, string> = { changed: "The cases that changed", all: "All cases" };

export function EvaluationView({
  run,
  evaluation,
}: {
  run: string;
  evaluation: NonNullable<Output<"output">["evaluation"]>;
}): JSX.Element {
  const {
    variants,
    rows: [head = [], ...rows],
    paragraphs,
  } = evaluation;
  const shown = useParam("cases", variants.length > 1 ? "changed" : "all");
  const cases = useApi("cases", { run, page: usePage(), onlyChanged: shown === "changed" });
  const columns = head.map((name, index): Column => [labelOf(name), index === 0 ? "grow" : "number"]);
  return (
    <>
      <Plot variants={variants} />
      <Table
        name="Variants"
        columns={columns}
        rows={rows.map(([name, ...rest], index) => [`${index + 1}. ${name}`, ...rest])}
      />
      <div class="form">
        {paragraphs.map((text) => (
          <p key={text} class="question">
            {text}
          </p>
        ))}
        <div class="row">
          <Choice
            name="Cases"
            value={shown}
            options={Object.keys(SHOWN_CASES)}
            label={(key) => SHOWN_CASES[key] ?? ""}
            onChange={(key) => setParams({ cases: key, page: "" })}
          />
        </div>
        <Await of={cases}>
          {(found) =>
            found.total === 0 ? (
              <p class="soft">There are none.</p>
            ) : (
              found.rows.map((one) => <Case key={one.name} {...one} />)
            )
          }
        </Await>
      </div>
      <Pager rows={cases.data?.total} />
    </>
  );
}

/** Each variant's score with its interval, against the cost of a case. Without prices, tokens stand for the cost. */
function Plot({ variants }: { variants: VariantReport[] }): JSX.Element {
  const { width, height, left, right, top, bottom } = PLOT;
  const isPriced = variants.every(({ usd }) => usd !== null) && variants.some(({ usd }) => usd);
  const costOf = ({ usd, tokens }: VariantReport): number => (isPriced ? (usd ?? 0) : tokens);
  const most = 1.15 * (Math.max(...variants.map(costOf)) || 1);
  const x = (cost: number): number => left + (cost / most) * (width - left - right);
  const y = (score: number | null): number => height - bottom - (score ?? 0) * (height - top - bottom);
  const axis = `${isPriced ? "Cost" : "Tokens"} of one case`;
  return (
    <svg
      class="plot"
      viewBox={`0 0 ${width} ${height}`}
      role="img"
      aria-label={`Score against ${axis.toLowerCase()}. The table below has the figures.`}
    >
      {[0, 0.25, 0.5, 0.75, 1].map((share) => (
        <g key={share}>
          <line class="grid" x1={left} x2={width - right} y1={y(share)} y2={y(share)} />
          <text class="end" x={left - 8} y={y(share) + 4}>
            {100 * share}%
          </text>
          {share < 1 && (
            <text x={x(share * most)} y={height - bottom + 18}>
              {isPriced ? dollars(share * most) : count(Math.round(share * most))}
            </text>
          )}
        </g>
      ))}
      <text x={width / 2} y={height - 4}>
        {axis}
      </text>
      {variants.map(
        (variant, index) =>
          variant.score !== null && (
            <g key={variant.name} class="variant" transform={`translate(${x(costOf(variant))})`}>
              <line y1={y(variant.low)} y2={y(variant.high)} />
              <circle cy={y(variant.score)} r={10} />
              <text y={y(variant.score) + 4}>{index + 1}</text>
            </g>
          ),
      )}
    </svg>
  );
}

function Case({ name, input, expected, trials }: CaseReport): JSX.Element {
  const scores = Object.entries(trials).map(
    ([variant, { score }]) => `${variant}: ${score === null ? "no score" : Number(score.toFixed(2))}`,
  );
  const part = (title: string, value: unknown, reason?: string | null): JSX.Element => (
    <section key={title}>
      <h3>{title}</h3>
      <Verbatim text={pretty(value ?? "(none)")} />
      {reason && <small>{reason}</small>}
    </section>
  );
  return (
    <details>
      <summary>
        {name} · {scores.join(" · ")}
      </summary>
      <div class="form">
        {part("The case", input)}
        {expected !== null && part("Expected", expected)}
        {Object.entries(trials).map(([variant, { output, reason }]) => part(variant, output, reason))}
      </div>
    </details>
  );
}
