import type { JSX } from "preact";
import { setParams, usePage } from "../address.js";
import { call, type LiveRun, useApi } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { Pager, Table } from "../controls/table.js";
import { plural } from "../format.js";
import { Alert, Button, Card } from "../parts.js";

type RemedyProps = { run: LiveRun; onChange: () => void };

/** A stopped run's failures, each of which opens the call that caused it. */
export function Failures({ run, onChange }: RemedyProps): JSX.Element | false {
  const page = usePage("failures");
  const isWanted = run.status !== "running" && run.status !== "done";
  const { rows = [], total = 0 } =
    useApi("failures", isWanted ? { run: run.run, page } : undefined, { version: run.updatedAt }).data ?? {};
  const cells = rows.map(({ path, item, node, message }) => [
    <Button key="open" onClick={() => setParams({ call: path })}>
      {item ?? node}
    </Button>,
    message,
  ]);
  return (
    total > 0 && (
      <Card
        title={plural(total, "failure")}
        kind="is-failing"
        aside={<RetryButton run={run} onChange={onChange} />}
      >
        <Table
          name="Failures"
          kind="linked"
          columns={[
            ["What", "who"],
            ["Why", "grow"],
          ]}
          rows={cells}
        />
        <Pager param="failures" rows={total} />
      </Card>
    )
  );
}

/** The run's remedy. If a limit must be raised first, it opens the dialog for that. */
export function RetryButton({ run: { run, remedy }, onChange }: RemedyProps): JSX.Element | false {
  const task = useTask();
  if (remedy?.action !== "resume") return false;
  if (remedy.raise.length > 0)
    return (
      <Button onClick={() => setParams({ call: "", at: "", resume: 1 })}>Raise the limit, and resume</Button>
    );
  return (
    <>
      <Action
        task={task}
        work={() => call("resume", { run, caps: {}, retryFailed: remedy.retryFailed }).then(onChange)}
      >
        {remedy.retryFailed ? "Try all that failed again" : "Try again"}
      </Action>
      <Alert error={task.error?.message} />
    </>
  );
}
