import type { JSX } from "preact";
import { describeRound } from "../../../spec/run/batch.js";
import { isUnfinished } from "../../../spec/run/result.js";
import { isPending } from "../../../spec/run/waiting.js";
import { linkTo, setParams, useParam } from "../address.js";
import { call, type LiveRun, useApi, useProgress } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { Diagram } from "../diagram.js";
import { ago, count, dollars, duration, timeOf } from "../format.js";
import { Alert, Await, Badge, Button, Card, Figure, Heading } from "../parts.js";
import { costNotes, costText, sumOf } from "../spending.js";
import { CallDialog } from "./call.js";
import { Failures } from "./failures.js";
import { ForkDialog } from "./fork.js";
import { RunOutput } from "./output.js";
import { ResumeDialog } from "./resume.js";
import { RouteCard } from "./route.js";
import { Timeline } from "./timeline.js";
import { Requests } from "./waiting.js";

export function RunPage({ run: id }: { run: string }): JSX.Element {
  const progress = useProgress(id);
  const diagram = useApi("diagram", { run: id });
  const [forking, resuming, path, at] = [
    useParam("fork"),
    useParam("resume"),
    useParam("call"),
    useParam("at"),
  ];
  const { hash } = location;
  const closeDialog = (): void => {
    // A dialog's request may end after the user has left that dialog, and must not close the next one.
    if (location.hash === hash) setParams({ fork: "", resume: "", call: "", at: "" });
    progress.reload();
  };
  return (
    <Await of={progress}>
      {(run) => (
        <>
          <RunHeader run={run} onChange={progress.reload} />
          <Requests run={run} onChange={progress.reload} />
          <Delay run={run} />
          <Spending run={run} />
          <Failures run={run} onChange={progress.reload} />
          <RunOutput run={run} />
          <div class="halves">
            <Card title="Graph">
              <Await of={diagram}>{(svg) => <Diagram svg={svg} run={run} />}</Await>
            </Card>
            <RouteCard run={run} onFork={(step) => setParams({ fork: step })} />
          </div>
          <Timeline run={run} />
          {forking && <ForkDialog run={run} step={forking} onClose={closeDialog} />}
          {resuming && <ResumeDialog run={run} onClose={closeDialog} />}
          {path && (
            <CallDialog run={run} path={path} at={at ? Number(at) : undefined} onClose={closeDialog} />
          )}
        </>
      )}
    </Await>
  );
}

function RunHeader({ run: progress, onChange }: { run: LiveRun; onChange: () => void }): JSX.Element {
  const { run, goal, status, code, workflow, thread, byModel, forked, reason } = progress;
  const task = useTask();
  const models = byModel.length > 0 ? byModel.map(({ name }) => name).join(", ") : "no model yet";
  const about = (
    <>
      <span role="status">
        <Badge word={status} />
      </span>{" "}
      {workflow} · {models} · {timeOf(progress.createdAt)} · run <code>{run}</code> · thread{" "}
      <a href={linkTo("threads", thread)}>{thread}</a>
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
        {progress.resumable && !progress.waiting.some(isPending) && (
          // It can take the place of Cancel, so the second click of a double click does not open it.
          <Button class="primary" onClick={({ detail }) => detail < 2 && setParams({ resume: 1 })}>
            Resume
          </Button>
        )}
        {isUnfinished(progress) && (
          <Action task={task} work={() => call("cancel", { run }).then(onChange)}>
            Cancel
          </Action>
        )}
      </Heading>
      <Alert error={task.error?.message} />
      {reason && status !== "waiting" && code !== "batch" && code !== "outage" && (
        <p class={`notice ${status === "failed" ? "is-bad" : ""}`}>{reason}</p>
      )}
      {progress.warnings.map((warning) => (
        <p key={warning} class="notice">
          {warning}
        </p>
      ))}
    </>
  );
}

/** Why a run that is running gets no further for now. */
function Delay({ run: { run, activity, reason, code } }: { run: LiveRun }): JSX.Element | undefined {
  const task = useTask();
  const { batch, outage } = activity ?? {};
  if (code === "outage")
    return (
      <Card title="Waiting for the endpoint" kind="is-asking">
        <p class="padded">{outage?.message ?? reason}</p>
      </Card>
    );
  return (
    batch && (
      <Card
        title="Waiting for a batch"
        kind="is-asking"
        aside={
          <Action task={task} work={() => call("collect", { run })}>
            Follow it from here
          </Action>
        }
      >
        <div class="form">
          <p>
            It waits for {describeRound(batch)}. {batch.reason}
          </p>
          <progress aria-label="Requests finished" value={batch.finished} max={batch.requests} />
          <small>
            The round began {ago(batch.startedAt)}, and can take a day. The provider was last asked{" "}
            {ago(batch.checkedAt)}.
          </small>
          <Alert error={task.error?.message} />
        </div>
      </Card>
    )
  );
}

interface MeterProps {
  name: string;
  /** What counts against the cap. */
  used: number;
  cap?: number;
  format: (amount: number) => string;
  value?: string;
  notes?: (string | false)[];
}

function Meter({ used, cap, format, value = format(used), ...rest }: MeterProps): JSX.Element {
  return (
    <Figure
      {...rest}
      value={value}
      of={cap === undefined ? "no cap" : `of ${format(cap)}`}
      share={cap === undefined ? undefined : used / cap}
    />
  );
}

function Spending({ run: { usage, byModel, caps, activeMs, budgets } }: { run: LiveRun }): JSX.Element {
  const [tokens, heldTokens] = [usage.inputTokens + usage.outputTokens, sumOf(byModel, "heldTokens")];
  return (
    <div class="figures">
      <Meter
        name="Cost"
        used={sumOf(byModel, "pricedUsd", "heldUsd")}
        value={costText(byModel)}
        notes={costNotes(byModel)}
        cap={caps.maxUsd}
        format={dollars}
      />
      <Meter name="Requests" used={usage.attempts} cap={caps.maxCalls} format={count} />
      <Meter
        name="Tokens"
        used={tokens + heldTokens}
        value={count(tokens)}
        notes={[heldTokens > 0 && `${count(heldTokens)} more are held`]}
        cap={caps.maxTokens}
        format={count}
      />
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
