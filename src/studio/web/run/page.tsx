import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Remedy } from "../../../spec/run/remedy.js";
import { isPending } from "../../../spec/run/waiting.js";
import { call, type Output, useAction, useApi } from "../api.js";
import { Diagram } from "../diagram.js";
import { ago, count, dollars, duration, linkTo } from "../format.js";
import { Await, Badge, Card, Figure, Heading, Problem } from "../parts.js";
import { ForkDialog } from "./fork.js";
import { RunOutput } from "./output.js";
import { ResumeDialog } from "./resume.js";
import { Route } from "./route.js";
import { useStanding } from "./standing.js";
import { Timeline } from "./timeline.js";
import { Requests } from "./waiting.js";

type Standing = Output<"progress">;

export function RunPage({ run: id }: { run: string }): JSX.Element {
  const standing = useStanding(id);
  const diagram = useApi("diagram", { run: id });
  const [forking, setForking] = useState<string>();
  return (
    <Await of={standing}>
      {(run) => (
        <>
          <Head run={run} onChange={standing.reload} />
          <Requests waiting={run.waiting} onChange={standing.reload} />
          <Spending run={run} />
          <div class="halves">
            <Card title="Graph">
              <Await of={diagram}>{(svg) => <Diagram svg={svg} run={run} />}</Await>
            </Card>
            <Route run={run} onFork={setForking} />
          </div>
          <RunOutput run={run} />
          <Timeline run={run} />
          {forking && <ForkDialog run={run} step={forking} onClose={() => setForking(undefined)} />}
        </>
      )}
    </Await>
  );
}

function Head({ run: standing, onChange }: { run: Standing; onChange: () => void }): JSX.Element {
  const {
    run,
    goal,
    status,
    workflow,
    thread,
    model,
    createdAt,
    forked,
    reason,
    remedy,
    resumable,
    waiting,
    warnings,
  } = standing;
  const [isResuming, setResuming] = useState(false);
  const { act, error, isBusy } = useAction();
  const isAsking = waiting.some(isPending);
  const about = (
    <>
      <span role="status">
        <Badge word={status} />
      </span>{" "}
      {workflow} · {model} · {ago(createdAt)} · run <code>{run}</code> · thread{" "}
      <a href={linkTo("workflows", workflow, thread)}>{thread}</a>
      {forked && (
        <>
          {" "}
          · forked from <a href={linkTo("runs", forked.run)}>{forked.run}</a> at {forked.step}
        </>
      )}
    </>
  );
  return (
    <>
      <Heading title={goal || workflow} about={about}>
        {["running", "waiting", "interrupted"].includes(status) && (
          <button
            type="button"
            aria-disabled={isBusy}
            onClick={() => act(() => call("cancel", { run }).then(onChange))}
          >
            {isBusy ? "Stopping…" : "Cancel"}
          </button>
        )}
        {resumable && !isAsking && (
          <button type="button" class="primary" onClick={() => setResuming(true)}>
            Resume
          </button>
        )}
      </Heading>
      <Problem error={error} />
      {reason && status !== "waiting" && (
        <p class={`notice ${status === "failed" ? "is-bad" : ""}`}>
          {reason} {remedyText(remedy)}
        </p>
      )}
      {warnings.map((warning) => (
        <p key={warning} class="notice">
          {warning}
        </p>
      ))}
      {isResuming && (
        <ResumeDialog
          run={standing}
          onClose={() => {
            setResuming(false);
            onChange();
          }}
        />
      )}
    </>
  );
}

function Spending({ run: { usage, caps, activeMs, budgets } }: { run: Standing }): JSX.Element {
  const against = (
    name: string,
    used: number | null,
    cap: number | undefined,
    text: (amount: number) => string,
  ): JSX.Element => (
    <Figure
      name={name}
      value={used === null ? "no price" : text(used)}
      of={cap === undefined ? "no cap" : `of ${text(cap)}`}
      share={cap === undefined ? undefined : (used ?? 0) / cap}
    />
  );
  return (
    <div class="figures">
      {against("Cost", usage.usd, caps.maxUsd, dollars)}
      {against("Requests", usage.attempts, caps.maxCalls, count)}
      {against("Tokens", usage.inputTokens + usage.outputTokens, caps.maxTokens, count)}
      {against("Active time", activeMs, caps.timeout && caps.timeout * 1000, duration)}
      {budgets.map(({ name, left, trips }) => (
        <Figure
          key={name}
          name={`Budget ${name}`}
          value={count(left)}
          of={`of ${count(trips)} left`}
          share={left / trips}
        />
      ))}
    </div>
  );
}

/** Points to the page's own button, in place of a command. */
function remedyText(remedy: Remedy | null): string {
  if (remedy?.action !== "resume") return "";
  if (remedy.raise.includes("maxOutputTokens"))
    return "Restart the studio with a higher AWF_MAX_OUTPUT_TOKENS, and choose Resume.";
  if (remedy.raise.length > 0) return "Choose Resume, and raise the cap.";
  return remedy.retryFailed ? "Choose Resume to try again." : "Choose Resume to go on.";
}
