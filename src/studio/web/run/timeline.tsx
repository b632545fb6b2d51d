import type { ComponentChildren, JSX } from "preact";
import { setParams, usePage, useParam } from "../address.js";
import { type LiveRun, type Output, useApi } from "../api.js";
import { type Column, Pager, Table } from "../controls/table.js";
import { count, dollars, duration } from "../format.js";
import { Await, Badge, Button, Card, Choice } from "../parts.js";

const FILTERS: Record<string, { kind?: "model" | "tool"; failed?: boolean }> = {
  "All calls": {},
  Models: { kind: "model" },
  Tools: { kind: "tool" },
  Failed: { failed: true },
};

const COLUMNS: Column[] = [
  ["Call", "who"],
  ["Step or item", "soft step"],
  ["When", "grow wide"],
  ["Tokens in", "number"],
  ["out", "number"],
  ["Cost", "number"],
  ["Time", "number soft"],
];

type ListedCall = Output<"calls">["rows"][number];

export function Timeline({ run: { run, status, edges, at, updatedAt } }: { run: LiveRun }): JSX.Element {
  const [shown, node, page] = [useParam("calls", "All calls"), useParam("node"), usePage("callsPage")];
  const isRunning = status === "running";
  const calls = useApi(
    "calls",
    { run, ...FILTERS[shown], node: node || undefined, page },
    { every: isRunning && 700, version: isRunning || updatedAt },
  );
  const nodes = new Set([...edges.map(({ from }) => from), ...(at ? [at.node] : [])]);
  const aside = (
    <>
      <Choice
        name="Kind of call"
        value={shown}
        onChange={(name) => setParams({ calls: name, callsPage: "" })}
        options={Object.keys(FILTERS)}
      />
      <Choice
        name="Node"
        value={node}
        onChange={(name) => setParams({ node: name, callsPage: "" })}
        options={["", ...nodes]}
        label={(name) => name || "Every node"}
      />
    </>
  );
  return (
    <Card title="Timeline" aside={aside}>
      <Await of={calls}>
        {({ total, rows }) =>
          total === 0 ? (
            <p class="padded soft">There are no such calls.</p>
          ) : (
            <>
              <Table name="Calls" kind="linked timeline" columns={COLUMNS} rows={cellsOf(rows, isRunning)} />
              <Pager param="callsPage" rows={total} />
            </>
          )
        }
      </Await>
    </Card>
  );
}

function cellsOf(calls: ListedCall[], isRunning: boolean): ComponentChildren[][] {
  const durationOf = ({ at, ms, state }: ListedCall): number =>
    state === "open" && isRunning ? Date.now() - at : (ms ?? 0);
  const start = calls[0]?.at ?? 0;
  const span = Math.max(1, ...calls.map((call) => call.at + durationOf(call) - start));
  const share = (ms: number): string => `${(100 * ms) / span}%`;
  return calls.map((call) => [
    <>
      <Button onClick={() => setParams({ call: call.path, at: call.at })}>{call.name}</Button>{" "}
      <small>{call.model ?? "tool"}</small>{" "}
      {(call.state === "failed" || call.state === "lost") && <Badge word={call.state} />}
    </>,
    call.item ?? call.path.replace(/\/[^/]*$/, ""),
    <i
      key="span"
      class={`span is-${call.kind} is-${call.state}`}
      style={{ marginLeft: share(call.at - start), width: share(durationOf(call)) }}
    />,
    call.inputTokens !== null && count(call.inputTokens),
    call.outputTokens !== null && count(call.outputTokens),
    call.kind === "model" && call.state === "ok" && dollars(call.usd),
    call.state === "open" ? (isRunning ? "…" : "no end") : call.ms !== null && duration(call.ms),
  ]);
}
