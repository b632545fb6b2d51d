import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Output, useApi } from "../api.js";
import { count, plural } from "../format.js";
import { Markdown } from "../markdown.js";
import { Await, Card, Pager, Verbatim } from "../parts.js";

/** The work so far of a run that goes on takes a while to gather, and so is read on request. */
export function RunOutput({ run: { run, status, updatedAt } }: { run: Output<"progress"> }): JSX.Element {
  const [page, setPage] = useState(1);
  const [looks, setLooks] = useState(0);
  const isRunning = status === "running";
  const isWanted = !isRunning || looks > 0;
  const output = useApi("output", isWanted ? { run, page } : undefined, {
    version: isRunning ? looks : updatedAt,
  });
  const effects = output.data?.effects.map(({ tool, calls }) => `${tool} × ${count(calls)}`).join(", ");
  const aside = isRunning ? (
    <button type="button" onClick={() => setLooks(looks + 1)}>
      Show the work so far
    </button>
  ) : (
    effects && <small>Effects: {effects}</small>
  );
  return (
    <Card
      title={status === "done" || status === "partial" || isRunning ? "Output" : "The work so far"}
      aside={aside}
    >
      {isWanted ? (
        <Await of={output}>
          {({ text, isMarkdown, pages, failures, failureCount }) => (
            <>
              {failureCount > 0 && (
                <details class="failures">
                  <summary>{plural(failureCount, "failure")}</summary>
                  <ul>
                    {failures.map(({ path, item, node, message }) => (
                      <li key={path}>
                        <b>{item ?? node}</b> {message}
                      </li>
                    ))}
                  </ul>
                </details>
              )}
              <div class="padded output" tabIndex={0}>
                {!text ? (
                  <p class="soft">There is none yet.</p>
                ) : isMarkdown ? (
                  <Markdown text={text} />
                ) : (
                  <Verbatim text={text} />
                )}
              </div>
              <Pager page={page} pages={pages} onPage={setPage} />
            </>
          )}
        </Await>
      ) : (
        <p class="padded soft">It appears here when the run stops.</p>
      )}
    </Card>
  );
}
