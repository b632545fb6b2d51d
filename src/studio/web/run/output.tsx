import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Source } from "../../../spec/run/sources.js";
import { linkTo, setParams, usePage, useParam } from "../address.js";
import { call, type LiveRun, type Output, useApi } from "../api.js";
import { Action, useTask } from "../controls/action.js";
import { type Column, Pager, Table } from "../controls/table.js";
import { count, plural } from "../format.js";
import { Markdown } from "../markdown.js";
import { Alert, Await, Button, Card, Dialog, TextInput, Verbatim } from "../parts.js";
import { EvaluationView } from "./evaluation.js";

type OutputPage = Output<"output">;
type View = { run: string; sort: string; isDescending: boolean; filter: string };

/** Gathering a running run's partial output is slow, so it is loaded only on request. */
export function RunOutput({ run: { run, status, updatedAt } }: { run: LiveRun }): JSX.Element {
  const view = {
    run,
    sort: useParam("sort"),
    isDescending: useParam("order") === "down",
    filter: useParam("filter"),
  };
  const page = usePage();
  const [requests, setRequests] = useState(0);
  const isRunning = status === "running";
  const isWanted = !isRunning || requests > 0;
  const output = useApi("output", isWanted ? { ...view, page } : undefined, {
    version: isRunning ? requests : updatedAt,
  });
  const aside = isRunning ? (
    <Button onClick={() => setRequests(requests + 1)}>Show the work so far</Button>
  ) : (
    output.data && <Tools view={view} output={output.data} />
  );
  return (
    <Card
      title={status === "done" || status === "partial" || isRunning ? "Output" : "The work so far"}
      aside={aside}
    >
      {isWanted ? (
        <Await of={output}>
          {({ text, table, evaluation, sources = [], ...rest }) => (
            <>
              <Remarks run={run} {...rest} />
              {table && <Rows table={table} view={view} />}
              {evaluation && <EvaluationView run={run} evaluation={evaluation} />}
              {text && <TextOutput {...text} sources={sources} />}
              {sources.length > 0 && <Sources sources={sources} />}
            </>
          )}
        </Await>
      ) : (
        <p class="padded soft">It appears here when the run stops.</p>
      )}
    </Card>
  );
}

function Tools({ view, output: { text, table } }: { view: View; output: OutputPage }): JSX.Element {
  const isRaw = useParam("raw") !== "";
  const [isCopied, setCopied] = useState(false);
  const task = useTask();
  const download = async (extension: string): Promise<void> => {
    const file = `${view.run}.${extension}`;
    const href = URL.createObjectURL(await call("download", { ...view, file }));
    Object.assign(document.createElement("a"), { href, download: file }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  };
  const copy = async (): Promise<void> => {
    if (!isSecureContext)
      throw new Error("A browser lets a page copy only on this machine or over HTTPS. Download it instead.");
    await navigator.clipboard.writeText(
      await (await call("download", { ...view, file: "output.csv" })).text(),
    );
    setCopied(true);
  };
  const formats = table ? ["csv", "xlsx"] : [text?.isMarkdown ? "md" : "json"];
  if (text?.text === "") return <small>There is none yet.</small>;
  return (
    <>
      {text?.isMarkdown && (
        <Button aria-pressed={isRaw} onClick={() => setParams({ raw: isRaw ? "" : 1 })}>
          Raw
        </Button>
      )}
      <Action task={task} work={copy}>
        {isCopied && task.isBusy ? "Copied" : "Copy"}
      </Action>
      {formats.map((extension) => (
        <Action key={extension} task={task} work={() => download(extension)}>
          Download .{extension}
        </Action>
      ))}
      <Alert error={task.error?.message} />
    </>
  );
}

function Remarks({
  run,
  remarks,
  effects,
  allItems,
}: Pick<OutputPage, "remarks" | "effects" | "allItems"> & { run: string }): JSX.Element | false {
  const task = useTask();
  const runAll = async (): Promise<void> =>
    void (location.hash = linkTo("runs", (await call("runAll", { run })).run));
  const lines = [
    ...remarks,
    ...(effects.length > 0
      ? [`Effects: ${effects.map(({ tool, calls }) => `${tool} × ${count(calls)}`).join(", ")}`]
      : []),
  ];
  return (
    lines.length > 0 && (
      <div class="form remarks">
        {lines.map((line) => (
          <p key={line}>{line}</p>
        ))}
        {allItems !== undefined && (
          <Action task={task} work={runAll} kind="primary">
            Run all {plural(allItems, "item")}
          </Action>
        )}
        <Alert error={task.error?.message} />
      </div>
    )
  );
}

function TextOutput({
  text,
  isMarkdown,
  pages,
  sources,
}: NonNullable<OutputPage["text"]> & { sources: Source[] }): JSX.Element | false {
  const isRaw = useParam("raw") !== "" || !isMarkdown;
  return (
    text !== "" && (
      <>
        <div class="padded output" role="group" aria-label="Text" tabIndex={0}>
          {isRaw ? (
            <Verbatim text={text} />
          ) : (
            <Markdown
              text={text}
              citations={sources.map(({ source }) => source)}
              onCitation={(source) => setParams({ source })}
            />
          )}
        </div>
        <Pager pages={pages} />
      </>
    )
  );
}

function Rows({
  table: { columns, rows, total },
  view,
}: {
  table: NonNullable<OutputPage["table"]>;
  view: View;
}): JSX.Element {
  const headingOf = (name: string): Column => {
    const isSorted = view.sort === name;
    const sort = (): void =>
      setParams({ sort: name, order: isSorted && !view.isDescending ? "down" : "", page: "" });
    return [
      <Button key={name} class="quiet" onClick={sort}>
        {name}
        {isSorted && (view.isDescending ? " ↓" : " ↑")}
      </Button>,
    ];
  };
  return (
    <>
      <div class="row filters padded">
        <TextInput
          isSearch
          name="Filter the rows"
          value={view.filter}
          onChange={(filter) => setParams({ filter, page: "" })}
        />
        <small aria-live="polite">{plural(total, "row")}</small>
      </div>
      <Table name="Rows" kind="rows" columns={columns.map(headingOf)} rows={rows} />
      <Pager rows={total} />
    </>
  );
}

function Sources({ sources }: { sources: Source[] }): JSX.Element {
  const opened = useParam("source");
  const names = [...new Set(sources.map(({ source }) => source))];
  return (
    <div class="row padded sources">
      <small>{plural(names.length, "checked source")}:</small>
      {names.map((source) => (
        <Button key={source} class="link" onClick={() => setParams({ source })}>
          {source}
        </Button>
      ))}
      {names.includes(opened) && (
        <Dialog title={opened} onClose={() => setParams({ source: "" })}>
          <div class="form">
            {sources
              .filter(({ source }) => source === opened)
              .map((one) => (
                <Passage key={one.quote} {...one} />
              ))}
          </div>
        </Dialog>
      )}
    </div>
  );
}

function Passage({ text, quote = "" }: Source): JSX.Element {
  const at = quote ? text.indexOf(quote) : -1;
  if (at < 0)
    return (
      <p class="question">
        {quote && (
          <>
            <mark>{quote}</mark>
            {"\n\n"}
          </>
        )}
        {text}
      </p>
    );
  return (
    <p class="question">
      {text.slice(0, at)}
      <mark>{quote}</mark>
      {text.slice(at + quote.length)}
    </p>
  );
}
