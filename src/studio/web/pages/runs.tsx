import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { STATUSES, type Status } from "../../../spec/run/result.js";
import { useApi } from "../api.js";
import { ago, count, dollars, labelOf, linkTo } from "../format.js";
import { Await, Badge, Button, Choice, Empty, Heading, TextInput } from "../parts.js";

const PAGE_SIZE = 50;

export function RunsPage(): JSX.Element {
  // The filter is stored in the history entry, so that the Back button restores it.
  const [chosen, setFilter] = useState<[string, string, string]>(history.state ?? ["", "", ""]);
  useEffect(() => history.replaceState(chosen, ""), [chosen]);
  const [matching, status, workflow] = chosen;
  const [limit, setLimit] = useState(PAGE_SIZE);
  const filter = {
    matching: matching || undefined,
    status: (status || undefined) as Status | undefined,
    workflow: workflow || undefined,
  };
  const runs = useApi("runs", { ...filter, limit }, { every: 1000 });
  const known = useApi("workflows", {}).data ?? [];
  const names = new Set([...known.map(({ name }) => name), ...(runs.data ?? []).map((run) => run.workflow)]);
  return (
    <>
      <Heading title="Runs" about="From every process that shares this store, as they happen.">
        <a class="button primary" href={linkTo("workflows")}>
          New run
        </a>
      </Heading>
      <div class="row filters">
        <TextInput
          isSearch
          name="Search goals, threads and ids"
          value={matching}
          onChange={(text) => setFilter([text, status, workflow])}
        />
        <Choice
          name="Status"
          value={status}
          onChange={(word) => setFilter([matching, word, workflow])}
          options={["", ...STATUSES]}
          label={(word) => labelOf(word) || "Any status"}
        />
        <Choice
          name="Workflow"
          value={workflow}
          onChange={(name) => setFilter([matching, status, name])}
          options={["", ...names]}
          label={(name) => name || "Any workflow"}
        />
      </div>
      <Await of={runs}>
        {(all) =>
          all.length === 0 ? (
            matching || status || workflow ? (
              <Empty title="No run matches">Try fewer words, or another status.</Empty>
            ) : (
              <Empty title="No runs yet">
                <a href={linkTo("workflows")}>Choose a workflow</a> to start one, or try{" "}
                <code>awf run "your goal"</code> in a terminal. It works offline too.
              </Empty>
            )
          ) : (
            <div class="card">
              <table class="linked">
                <thead>
                  <tr>
                    <th class="grow">Goal</th>
                    <th>Status</th>
                    <th class="wide">Workflow</th>
                    <th class="number wide">Calls</th>
                    <th class="number">Cost</th>
                    <th class="number wide">Started</th>
                  </tr>
                </thead>
                <tbody>
                  {all.map(({ run, goal, status, workflow, usage, createdAt, forkedFrom }) => (
                    <tr key={run}>
                      <td class="grow">
                        {forkedFrom && <Badge word="fork" />} <a href={linkTo("runs", run)}>{goal || run}</a>
                      </td>
                      <td>
                        <Badge word={status} />
                      </td>
                      <td class="soft wide">{workflow}</td>
                      <td class="number wide">{count(usage.calls)}</td>
                      <td class="number">{dollars(usage.usd)}</td>
                      <td class="number soft wide" title={new Date(createdAt).toLocaleString()}>
                        {ago(createdAt)}
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
              {all.length === limit && (
                <div class="pager">
                  <Button onClick={() => setLimit(limit + PAGE_SIZE)}>Show older runs</Button>
                </div>
              )}
            </div>
          )
        }
      </Await>
    </>
  );
}
