import type { JSX } from "preact";
import { PAGE_SIZE } from "../../limits.js";
import { linkTo, usePage } from "../address.js";
import { useApi } from "../api.js";
import { type Column, Pager, Table, usePageOf } from "../controls/table.js";
import { ago, count } from "../format.js";
import { Await, Card, Empty, Heading } from "../parts.js";
import { ChatLog } from "../workflow/chat.js";

const COLUMNS: Column[] = [
  ["Thread", "grow"],
  ["Namespace", "soft"],
  ["Runs", "number"],
  ["Last used", "number soft"],
];

export function ThreadsPage(): JSX.Element {
  const page = usePage();
  const threads = useApi("threads", { limit: page * PAGE_SIZE + 1 }, { every: 5000 });
  const rows = usePageOf(threads.data ?? []).map(({ thread, namespace, runs, updatedAt }) => [
    <a key="link" href={linkTo("threads", thread)}>
      {thread}
    </a>,
    namespace,
    count(runs),
    updatedAt ? ago(updatedAt) : "",
  ]);
  return (
    <>
      <Heading title="Threads" about="The runs of a thread share one conversation." />
      <Await of={threads}>
        {(all) =>
          all.length === 0 ? (
            <Empty title="No threads yet">
              <a href={linkTo("workflows")}>Choose a workflow</a>, and start a chat with it.
            </Empty>
          ) : (
            <div class="card">
              <Table name="Threads" kind="linked" columns={COLUMNS} rows={rows} />
              <Pager hasMore={all.length > page * PAGE_SIZE} />
            </div>
          )
        }
      </Await>
    </>
  );
}

export function ThreadPage({ thread }: { thread: string }): JSX.Element {
  const workflow = useApi("threadWorkflow", { thread }).data;
  return (
    <>
      <Heading
        title={thread}
        about={
          workflow === null &&
          "The studio has no file for this thread's workflow, so it cannot continue the thread."
        }
      >
        {workflow && (
          <a class="button primary" href={linkTo("workflows", workflow, thread)}>
            Continue with {workflow}
          </a>
        )}
      </Heading>
      <Card title="Chat">
        <ChatLog thread={thread} />
      </Card>
    </>
  );
}
