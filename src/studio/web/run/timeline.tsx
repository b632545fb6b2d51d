import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type LiveRun, type Output, useApi } from "../api.js";
import { count, dollars, duration, pretty } from "../format.js";
import { Alert, Await, Badge, Button, Card, Choice, Dialog, Pager, Verbatim } from "../parts.js";

const PAGE_SIZE = 50;
const FILTERS = {
  "All calls": {},
  Models: { kind: "model" },
  Tools: { kind: "tool" },
  Failed: { failed: true },
} as const;

type ListedCall = Output<"calls">["calls"][number];

export function Timeline({ run: { run, status, edges, at, updatedAt } }: { run: LiveRun }): JSX.Element {
  const [[shown, node, page], setView] = useState<[string, string, number]>(["All calls", "", 1]);
  const [opened, setOpened] = useState<ListedCall>();
  const isRunning = status === "running";
  const query = {
    run,
    ...FILTERS[shown as keyof typeof FILTERS],
    node: node || undefined,
    offset: (page - 1) * PAGE_SIZE,
    limit: PAGE_SIZE,
  };
  const calls = useApi("calls", query, { every: isRunning && 700, version: isRunning || updatedAt });
  const nodes = new Set([...edges.map(({ from }) => from), ...(at ? [at.node] : [])]);
  const aside = (
    <>
      <Choice
        name="Kind of call"
        value={shown}
        onChange={(name) => setView([name, node, 1])}
        options={Object.keys(FILTERS)}
      />
      <Choice
        name="Node"
        value={node}
        onChange={(name) => setView([shown, name, 1])}
        options={["", ...nodes]}
        label={(name) => name || "Every node"}
      />
    </>
  );
  return (
    <Card title="Timeline" aside={aside}>
      <Await of={calls}>
        {({ total, calls }) =>
          total === 0 ? (
            <p class="padded soft">There are no such calls.</p>
          ) : (
            <>
              <Table calls={calls} isRunning={isRunning} onOpen={setOpened} />
              <Pager
                page={page}
                pages={Math.ceil(total / PAGE_SIZE)}
                onPage={(to) => setView([shown, node, to])}
              />
            </>
          )
        }
      </Await>
      {opened && <CallDialog run={run} listed={opened} onClose={() => setOpened(undefined)} />}
    </Card>
  );
}

type TableProps = { calls: ListedCall[]; isRunning: boolean; onOpen: (call: ListedCall) => void };

function Table({ calls, isRunning, onOpen }: TableProps): JSX.Element {
  const durationOf = ({ at, ms, state }: ListedCall): number =>
    state === "open" && isRunning ? Date.now() - at : (ms ?? 0);
  const start = calls[0]?.at ?? 0;
  const share = (ms: number): string =>
    `${(100 * ms) / Math.max(1, ...calls.map((call) => call.at + durationOf(call) - start))}%`;
  return (
    <table class="linked timeline">
      <thead>
        <tr>
          <th>Call</th>
          <th class="wide">Step</th>
          <th class="grow wide">When</th>
          <th class="number wide">Tokens in</th>
          <th class="number wide">out</th>
          <th class="number">Cost</th>
          <th class="number">Time</th>
        </tr>
      </thead>
      <tbody>
        {calls.map((call, index) => (
          <tr key={index}>
            <td class="who">
              <Button onClick={() => onOpen(call)}>{call.name}</Button>{" "}
              <small class="wide">{call.model ?? "tool"}</small>{" "}
              {(call.state === "failed" || call.state === "lost") && <Badge word={call.state} />}
            </td>
            <td class="soft wide step" title={call.path}>
              {call.path.replace(/\/[^/]*$/, "")}
            </td>
            <td class="grow wide">
              <i
                class={`span is-${call.kind} is-${call.state}`}
                style={{ marginLeft: share(call.at - start), width: share(durationOf(call)) }}
              />
            </td>
            <td class="number wide">{call.inputTokens !== null && count(call.inputTokens)}</td>
            <td class="number wide">{call.outputTokens !== null && count(call.outputTokens)}</td>
            <td class="number">{call.usd !== null && dollars(call.usd)}</td>
            <td class="number soft">
              {call.state === "open" ? (isRunning ? "…" : "no end") : call.ms !== null && duration(call.ms)}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

type CallDialogProps = { run: string; listed: ListedCall; onClose: () => void };

function CallDialog({ run, listed: { path, name, state, kind }, onClose }: CallDialogProps): JSX.Element {
  const shown = useApi("showCall", { run, path });
  const part = (title: string, value: unknown): JSX.Element | false =>
    value !== undefined && (
      <section>
        <h3>{title}</h3>
        <Verbatim text={pretty(value)} />
      </section>
    );
  const withCalls = (text: string, calls: { name: string; args: unknown }[] = []): string =>
    [text, ...calls.map(({ name, args }) => `${name} ${pretty(args)}`)].filter(Boolean).join("\n");
  return (
    <Dialog title={`${name} · ${path}`} onClose={onClose}>
      <div class="form">
        <Await of={shown}>
          {({ messages, args, reply, result, error }) => (
            <>
              {messages?.map((message) =>
                part(
                  message.role,
                  withCalls(message.content, message.role === "assistant" ? message.toolCalls : []),
                ),
              )}
              {kind === "model" && !messages && <p class="soft">Its prompt is not kept.</p>}
              {part("arguments", args)}
              {state === "lost" && (
                <p class="notice">
                  No reply came, as after a cancel or a broken connection.
                  {reply && " The reply is that of a later attempt."}
                </p>
              )}
              {state === "failed" && !error && (
                <p class="notice">This attempt failed.{reply && " The reply is that of a later one."}</p>
              )}
              {part(
                reply?.cutOff ? "reply, cut off" : "reply",
                reply && withCalls(reply.text, reply.toolCalls),
              )}
              {part("result", result)}
              <Alert error={error} />
            </>
          )}
        </Await>
      </div>
    </Dialog>
  );
}
