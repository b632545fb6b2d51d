import type { JSX } from "preact";
import { linkTo } from "../address.js";
import { call, type Output, useApi } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { Table } from "../controls/table.js";
import { labelOf, timeOf } from "../format.js";
import { Alert, Await, Badge, Card, Empty, Heading } from "../parts.js";

type Job = Output<"jobs">[number];

export function JobsPage(): JSX.Element {
  const jobs = useApi("jobs", {}, { every: 2000 });
  return (
    <>
      <Heading title="Jobs" about="Scheduled runs. They start only while a worker is running." />
      <Await of={jobs}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="No jobs yet">
              Add one with <code>awf jobs add NAME "your goal" --every 1d</code>, and start{" "}
              <code>awf worker</code>.
            </Empty>
          ) : (
            all.map((job) => <JobCard key={job.name} job={job} onChange={jobs.reload} />)
          )
        }
      </Await>
    </>
  );
}

/** A job that fires on time is not well if its runs are not. */
function healthOf({ status, latest, ticks }: Job): string {
  if (status !== "active") return status;
  if (latest?.status === "waiting" || latest?.status === "interrupted") return "blocked";
  const ended = ticks.find((tick) => tick.outcome === "failed" || (tick.status && tick.status !== "running"));
  const hasFailed =
    ended?.outcome === "failed" ||
    ["failed", "exhausted", "partial"].includes(ended?.status ?? latest?.status ?? "");
  return hasFailed ? "failing" : status;
}

function JobCard({ job, onChange }: { job: Job; onChange: () => void }): JSX.Element {
  const { name, status, workflow, goal, nextAt, ticks, latest, timezone } = job;
  const task = useTask();
  const toggle = (): Promise<void> =>
    call(status === "paused" ? "resumeJob" : "pauseJob", { name }).then(onChange);
  const aside = (
    <>
      <span role="status">
        <Badge word={healthOf(job)} />
      </span>
      {status !== "finished" && (
        <Action task={task} work={toggle}>
          {status === "paused" ? "Resume" : "Pause"}
        </Action>
      )}
    </>
  );
  const rows = ticks.map(({ at, outcome, run, reason, status: ended }) => [
    timeOf(at, timezone),
    run ? (
      <a key="link" href={linkTo("runs", run)}>
        Started {run}
      </a>
    ) : (
      `${labelOf(outcome)}: ${reason}`
    ),
    ended && <Badge key="status" word={ended} />,
  ]);
  return (
    <Card title={name} aside={aside} kind="job">
      <p>{goal}</p>
      <p class="soft">
        {workflow} · {job.schedule}
        {nextAt !== null &&
          ` · ${nextAt < Date.now() - 5000 ? "no worker has been running since" : "next at"} ${timeOf(nextAt, timezone)}`}
      </p>
      {latest && latest.status !== "done" && (
        <p>
          <a href={linkTo("runs", latest.run)}>Its last run</a> is {latest.status}.
        </p>
      )}
      <Alert error={task.error?.message} />
      {rows.length > 0 && (
        <Table
          name={`Ticks of ${name}`}
          columns={[["Due", "soft"], ["What happened", "grow"], ["Run"]]}
          rows={rows}
        />
      )}
    </Card>
  );
}
