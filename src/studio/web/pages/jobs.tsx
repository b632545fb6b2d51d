import type { JSX } from "preact";
import { call, type Output, useAction, useApi } from "../api.js";
import { labelOf, linkTo } from "../format.js";
import { Alert, Await, Badge, Button, Card, Empty, Heading } from "../parts.js";

export function JobsPage(): JSX.Element {
  const jobs = useApi("jobs", {}, { every: 2000 });
  return (
    <>
      <Heading title="Jobs" about="Scheduled runs. A worker fires them." />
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

function JobCard({ job, onChange }: { job: Output<"showJob">; onChange: () => void }): JSX.Element {
  const { name, status, workflow, goal, nextAt } = job;
  const { ticks } = useApi("showJob", { name, limit: 5 }, { version: job.ticks[0]?.at }).data ?? job;
  const timeOf = (at: number): string =>
    new Date(at).toLocaleString("en", { dateStyle: "medium", timeStyle: "medium", timeZone: job.timezone });
  const { act, error } = useAction();
  const toggle = (): void =>
    act(() => call(status === "paused" ? "resumeJob" : "pauseJob", { name }).then(onChange));
  const aside = (
    <>
      <Badge word={status} />
      {status !== "finished" && <Button onClick={toggle}>{status === "paused" ? "Resume" : "Pause"}</Button>}
    </>
  );
  return (
    <Card title={name} aside={aside} kind="job">
      <p>{goal}</p>
      <p class="soft">
        {workflow} · {job.schedule}
        {nextAt !== null &&
          ` · ${nextAt < Date.now() - 5000 ? "no worker has been running since" : "next at"} ${timeOf(nextAt)}`}
      </p>
      <Alert error={error} />
      {ticks.length > 0 && (
        <table>
          <tbody>
            {ticks.map(({ at, outcome, run, reason }) => (
              <tr key={at}>
                <td class="soft">{timeOf(at)}</td>
                <td class="grow" title={reason ?? undefined}>
                  {run ? <a href={linkTo("runs", run)}>Started {run}</a> : `${labelOf(outcome)}: ${reason}`}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </Card>
  );
}
