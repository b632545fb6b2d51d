import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type LiveRun, useApi } from "../api.js";
import { count, plural } from "../format.js";
import { Markdown } from "../markdown.js";
import { Await, Button, Card, Pager, Verbatim } from "../parts.js";

/** Gathering a running run's partial output is slow, so it is loaded only on request. */
export function RunOutput({ run: { run, status, updatedAt } }: { run: LiveRun }): JSX.Element {
  const [page, setPage] = useState(1);
  const [requests, setRequests] = useState(0);
  const isRunning = status === "running";
  const isWanted = !isRunning || requests > 0;
  const output = useApi("output", isWanted ? { run, page } : undefined, {
    version: isRunning ? requests : updatedAt,
  });
  const effects = output.data?.effects.map(({ tool, calls }) => `${tool} × ${count(calls)}`).join(", ");
  const aside = isRunning ? (
    <Button onClick={() => setRequests(requests + 1)}>Show the work so far</Button>
  ) : (
    effects && <small>Effects: {effects}</small>
  );
  const title = status === "done" || status === "partial" || isRunning ? "Output" : "The work so far";
  return (
    <Card title={title} aside={aside}>
      {isWanted ? (
        <Await of={output}>
          {({
            text,
            rows,
            remarks,
            isMarkdown,
            pages,
            failures,
            failureCount,
            sources = [],
            sourceCount,
          }) => (
            <>
              {failureCount > 0 && (
                <details class="failures">
                  <summary>{plural(failureCount, "failure")}</summary>
                  <ul>
                    {failures.map(({ path, item, node, message }) => (
                      <li key={`${path} ${message}`}>
                        <b>{item ?? node}</b> {message}
                      </li>
                    ))}
                  </ul>
                </details>
              )}
              {remarks.map((remark) => (
                <p key={remark} class="padded soft">
                  {remark}
                </p>
              ))}
              <div class="padded output" tabIndex={0}>
                {rows && <Rows {...rows} />}
                {!text && !rows && <p class="soft">There is none yet.</p>}
                {text && (isMarkdown ? <Markdown text={text} /> : <Verbatim text={text} />)}
              </div>
              <Pager page={page} pages={pages} onPage={setPage} />
              {sourceCount > 0 && (
                <details class="sources padded" open>
                  <summary>{plural(sourceCount, "checked source")}</summary>
                  <ul>
                    {sources.map(({ source, quote, text }) => (
                      <li key={`${source} ${quote}`}>
                        <b>{source}</b> {quote && <q>{quote}</q>}
                        <p class="soft">{text}</p>
                      </li>
                    ))}
                  </ul>
                </details>
              )}
            </>
          )}
        </Await>
      ) : (
        <p class="padded soft">It appears here when the run stops.</p>
      )}
    </Card>
  );
}

function Rows({ columns, cells }: { columns: string[]; cells: string[][] }): JSX.Element {
  return (
    <table class="rows">
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {cells.map((row, index) => (
          <tr key={index}>
            {row.map((cell, column) => (
              <td key={columns[column]}>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
