import type { JSX } from "preact";
import { useApi, useProgress } from "../api.js";
import { linkTo } from "../format.js";
import { Markdown } from "../markdown.js";
import { Alert, Badge } from "../parts.js";
import { Requests } from "../run/waiting.js";

const SHOWN_TURNS = 50;

type ChatLogProps = { thread: string; namespace: string; version: number };

/** Shows a thread's turns, followed by its latest run if that run is not done. */
export function ChatLog({ thread, namespace, version }: ChatLogProps): JSX.Element {
  const runs = useApi("runs", { thread, limit: 1 }, { every: 1000, version });
  const progress = useProgress(runs.data?.[0]?.run);
  const latest = progress.data;
  const history = useApi("history", latest && { thread, namespace, limit: Number.MAX_SAFE_INTEGER }, {
    version: `${latest?.run} ${latest?.status}`,
  });
  const turns = history.data?.slice(-SHOWN_TURNS) ?? [];
  return (
    <div class="newest-last chat" tabIndex={0}>
      <div class="stack" role="log">
        <Alert error={runs.error ?? history.error} />
        {runs.data?.length === 0 && (
          <p class="soft">Each message is a run on this thread, and remembers those before it.</p>
        )}
        {turns.map(({ run, asked, answered }) => (
          <div key={run} class="stack">
            <p class="user-message">{asked}</p>
            <div>
              <Markdown text={answered} />
              <small>
                <a href={linkTo("runs", run)}>See the run</a>
              </small>
            </div>
          </div>
        ))}
        {latest && latest.status !== "done" && (
          <>
            {turns.every(({ run }) => run !== latest.run) && <p class="user-message">{latest.goal}</p>}
            <p>
              <Badge word={latest.status} />{" "}
              <a href={linkTo("runs", latest.run)}>{latest.activity?.node ?? "See the run"}</a>{" "}
              {latest.status !== "waiting" && <small>{latest.reason}</small>}
            </p>
            <Requests waiting={latest.waiting} onChange={progress.reload} />
          </>
        )}
      </div>
    </div>
  );
}
