import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Remedy } from "../../../spec/run/remedy.js";
import { isPending } from "../../../spec/run/waiting.js";
import { call, type LiveRun, useAction, useApi, useProgress } from "../api.js";
import { Diagram } from "../diagram.js";
import { ago, count, dollars, duration, linkTo } from "../format.js";
import { Alert, Await, Badge, Button, Card, Figure, Heading } from "../parts.js";
import { ForkDialog } from "./fork.js";
import { RunOutput } from "./output.js";
import { ResumeDialog } from "./resume.js";
import { RouteCard } from "./route.js";
import { Timeline } from "./timeline.js";
import { Requests } from "./waiting.js";

export function RunPage({ run: id }: { run: string }): JSX.Element {
  const progress = useProgress(id);
  const diagram = useApi("diagram", { run: id });
  const [forking, setForking] = useState<string>();
  return (
    <Await of={progress}>
      {(run) => (
        <>
          <RunHeader run={run} onChange={progress.reload} />
          <Requests waiting={run.waiting} onChange={progress.reload} />
          <Spending run={run} />
          <div class="halves">
            <Card title="Graph">
              <Await of={diagram}>{(svg) => <Diagram svg={svg} run={run} />}</Await>
            </Card>
            <RouteCard run={run} onFork={setForking} />
          </div>
          <RunOutput run={run} />
          <Timeline run={run} />
          {forking && <ForkDialog run={run} step={forking} onClose={() => setForking(undefined)} />}
        </>
      )}
    </Await>
  );
}

function RunHeader({ run: progress, onChange }: { run: LiveRun; onChange: () => void }): JSX.Element {
  const { run, goal, status, workflow, thread, model, forked, reason } = progress;
  const [isResuming, setResuming] = useState(false);
  const { act, error, isBusy } = useAction();
  const isAsking = progress.waiting.some(isPending);
  const closeDialog = (): void => {
    setResuming(false);
    onChange();
  };
  const about = (
    <>
      <span role="status">
        <Badge word={status} />
      </span>{" "}
      {workflow} · {model} · {ago(progress.createdAt)} · run <code>{run}</code> · thread{" "}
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
          <Button aria-disabled={isBusy} onClick={() => act(() => call("cancel", { run }).then(onChange))}>
            {isBusy ? "Stopping…" : "Cancel"}
          </Button>
        )}
        {progress.resumable && !isAsking && (
          <Button class="primary" onClick={() => setResuming(true)}>
            Resume
          </Button>
        )}
      </Heading>
      <Alert error={error} />
      {reason && status !== "waiting" && (
        <p class={`notice ${status === "failed" ? "is-bad" : ""}`}>
          {reason} {remedyText(progress.remedy)}
        </p>
      )}
      {progress.warnings.map((warning) => (
        <p key={warning} class="notice">
          {warning}
        </p>
      ))}
      {isResuming && <ResumeDialog run={progress} onClose={closeDialog} />}
    </>
  );
}

type MeterProps = { name: string; used: number | null; cap?: number; format: (amount: number) => string };

function Meter({ name, used, cap, format }: MeterProps): JSX.Element {
  const value = used === null ? "no price" : format(used);
  if (cap === undefined) return <Figure name={name} value={value} of="no cap" />;
  return <Figure name={name} value={value} of={`of ${format(cap)}`} share={(used ?? 0) / cap} />;
}

function Spending({ run: { usage, caps, activeMs, budgets } }: { run: LiveRun }): JSX.Element {
  const tokens = usage.inputTokens + usage.outputTokens;
  return (
    <div class="figures">
      <Meter name="Cost" used={usage.usd} cap={caps.maxUsd} format={dollars} />
      <Meter name="Requests" used={usage.attempts} cap={caps.maxCalls} format={count} />
      <Meter name="Tokens" used={tokens} cap={caps.maxTokens} format={count} />
      <Meter name="Active time" used={activeMs} cap={caps.timeout && caps.timeout * 1000} format={duration} />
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

/** Describes a remedy in terms of this page's buttons instead of a command. */
function remedyText(remedy: Remedy | null): string {
  if (remedy?.action !== "resume") return "";
  if (remedy.raise.includes("maxOutputTokens"))
    return "Restart the studio with a higher AWF_MAX_OUTPUT_TOKENS, and choose Resume.";
  if (remedy.raise.length > 0) return "Choose Resume, and raise the cap.";
  return remedy.retryFailed ? "Choose Resume to try again." : "Choose Resume to go on.";
}
