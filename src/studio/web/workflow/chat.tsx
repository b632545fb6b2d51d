import type { JSX } from "preact";
import { useApi } from "../api.js";
import { linkTo } from "../format.js";
import { Markdown } from "../markdown.js";
import { Badge, Problem } from "../parts.js";
import { useStanding } from "../run/standing.js";
import { Requests } from "../run/waiting.js";

const SHOWN_TURNS = 50;

/** A thread's turns, and below them its latest run for as long as that has not ended well. */
export function Chat({
  thread,
  namespace,
  version,
}: {
  thread: string;
  namespace: string;
  version: number;
}): JSX.Element {
  const runs = useApi("runs", { thread, limit: 1 }, { every: 1000, version });
  const standing = useStanding(runs.data?.[0]?.run);
  const latest = standing.data;
  const history = useApi("history", latest && { thread, namespace, limit: Number.MAX_SAFE_INTEGER }, {
    version: `${latest?.run} ${latest?.status}`,
  });
  const turns = history.data?.slice(-SHOWN_TURNS) ?? [];
  return (
    <div class="newest-last chat" tabIndex={0}>
      <div class="stack" role="log">
        <Problem error={runs.error ?? history.error} />
        {runs.data?.length === 0 && (
          <p class="soft">Each message is a run on this thread, and remembers those before it.</p>
        )}
        {turns.map(({ run, asked, answered }) => (
          <div key={run} class="stack">
            <p class="said">{asked}</p>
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
            {turns.every(({ run }) => run !== latest.run) && <p class="said">{latest.goal}</p>}
            <p>
              <Badge word={latest.status} />{" "}
              <a href={linkTo("runs", latest.run)}>{latest.activity?.node ?? "See the run"}</a>{" "}
              {latest.status !== "waiting" && <small>{latest.reason}</small>}
            </p>
            <Requests waiting={latest.waiting} onChange={standing.reload} />
          </>
        )}
      </div>
    </div>
  );
}
