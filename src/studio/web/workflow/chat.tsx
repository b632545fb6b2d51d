import type { JSX } from "preact";
import { linkTo, setParams, usePage } from "../address.js";
import { useApi, useProgress } from "../api.js";
import { Markdown } from "../markdown.js";
import { Alert, Badge, Button } from "../parts.js";
import { Requests } from "../run/waiting.js";

/** Shows a thread's runs as turns, whatever became of them. */
export function ChatLog({ thread, version }: { thread: string; version?: number }): JSX.Element {
  const page = usePage("older");
  const { data, error } = useApi("turns", { thread, page }, { every: 1000, version });
  const progress = useProgress(page === 1 ? data?.turns.at(-1)?.run : undefined);
  return (
    <>
      <div class="newest-last chat" role="group" aria-label="Turns" tabIndex={0}>
        <div class="stack" role="log">
          <Alert error={error} />
          {data?.hasOlder && <Button onClick={() => setParams({ older: page + 1 })}>Show older turns</Button>}
          {data?.turns.length === 0 && (
            <p class="soft">Each message is a run on this thread, and remembers those before it.</p>
          )}
          {data?.turns.map(({ run, status, reason, asked, answered }) => (
            <div key={run} class="stack">
              <p class="user-message">{asked}</p>
              <div>
                {answered && <Markdown text={answered} />}
                <small>
                  {status !== "done" && <Badge word={status} />} {status !== "waiting" && reason}{" "}
                  <a href={linkTo("runs", run)}>See the run</a>
                </small>
              </div>
            </div>
          ))}
          {page > 1 && <Button onClick={() => setParams({ older: page - 1 })}>Show newer turns</Button>}
        </div>
      </div>
      {progress.data && (
        <div class="stack requests">
          <Requests key={progress.data.run} run={progress.data} onChange={progress.reload} />
        </div>
      )}
    </>
  );
}
