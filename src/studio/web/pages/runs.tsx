import type { JSX } from "preact";
import { STATUSES, type Status } from "../../../spec/run/result.js";
import { PAGE_SIZE } from "../../limits.js";
import { linkTo, setParams, usePage, useParam } from "../address.js";
import { type Output, useApi } from "../api.js";
import { type Column, Pager, Table } from "../controls/table.js";
import { ago, count, dollars, labelOf } from "../format.js";
import { Await, Badge, Choice, Empty, Heading, TextInput } from "../parts.js";

const COLUMNS: Column[] = [
  ["Goal", "grow"],
  ["Status"],
  ["Workflow", "soft"],
  ["Calls", "number"],
  ["Cost", "number"],
  ["Started", "number soft"],
];

export function RunsPage(): JSX.Element {
  const [matching, status, workflow] = [useParam("matching"), useParam("status"), useParam("workflow")];
  const filter = {
    matching: matching || undefined,
    status: (status || undefined) as Status | undefined,
    workflow: workflow || undefined,
  };
  const runs = useApi(
    "runs",
    { ...filter, offset: (usePage() - 1) * PAGE_SIZE, limit: PAGE_SIZE + 1 },
    { every: 1000 },
  );
  const known = useApi("workflowNames", {}).data ?? [];
  const names = new Set(["", workflow, ...known, ...(runs.data ?? []).map((run) => run.workflow)]);
  const choose = (name: string) => (value: string) => setParams({ [name]: value, page: "" });
  const empty =
    matching || status || workflow ? (
      <Empty title="No run matches">Try fewer words, or another status.</Empty>
    ) : (
      <Empty title="No runs yet">
        <a href={linkTo("workflows")}>Choose a workflow</a> to start one. It works offline too.
      </Empty>
    );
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
          onChange={choose("matching")}
        />
        <Choice
          name="Status"
          value={status}
          onChange={choose("status")}
          options={["", ...STATUSES]}
          label={(word) => labelOf(word) || "Any status"}
        />
        <Choice
          name="Workflow"
          value={workflow}
          onChange={choose("workflow")}
          options={[...names]}
          label={(name) => name || "Any workflow"}
        />
      </div>
      <Await of={runs}>
        {(all) => (
          <div class={all.length > 0 ? "card" : ""}>
            {all.length === 0 ? (
              empty
            ) : (
              <Table
                name="Runs"
                kind="linked"
                columns={COLUMNS}
                rows={all.slice(0, PAGE_SIZE).map(cellsOf)}
              />
            )}
            <Pager hasMore={all.length > PAGE_SIZE} />
          </div>
        )}
      </Await>
    </>
  );
}

function cellsOf({
  run,
  goal,
  status,
  workflow,
  usage,
  createdAt,
  forkedFrom,
}: Output<"runs">[number]): (JSX.Element | string)[] {
  const link = (
    <>
      {forkedFrom && <Badge word="fork" />} <a href={linkTo("runs", run)}>{goal || run}</a>
    </>
  );
  return [
    link,
    <Badge key="status" word={status} />,
    workflow,
    count(usage.calls),
    usage.usd === null ? "not all priced" : dollars(usage.usd),
    ago(createdAt),
  ];
}
