import { type JSX, render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { keepScrollPositions, linkTo, useAddress } from "./address.js";
import { takeToken, useApi } from "./api.js";
import { ignoreHeldKeys } from "./controls/action.js";
import { labelOf } from "./format.js";
import { AccountsPage } from "./pages/accounts.js";
import { JobsPage } from "./pages/jobs.js";
import { MemoryPage } from "./pages/memory.js";
import { RunsPage } from "./pages/runs.js";
import { ThreadPage, ThreadsPage } from "./pages/threads.js";
import { UsagePage } from "./pages/usage.js";
import { Choice, Empty, Heading } from "./parts.js";
import { RunPage } from "./run/page.js";
import { recall, remember } from "./storage.js";
import { WorkflowsPage } from "./workflow/list.js";
import { WorkflowPage } from "./workflow/page.js";

const PAGES: Record<string, (name?: string, thread?: string) => JSX.Element> = {
  runs: (run) => (run ? <RunPage key={run} run={run} /> : <RunsPage />),
  workflows: (name, thread) =>
    name ? <WorkflowPage key={`${name}/${thread}`} workflow={name} thread={thread} /> : <WorkflowsPage />,
  threads: (thread) => (thread ? <ThreadPage key={thread} thread={thread} /> : <ThreadsPage />),
  jobs: () => <JobsPage />,
  usage: () => <UsagePage />,
  accounts: () => <AccountsPage />,
  memory: () => <MemoryPage />,
};

const THEMES = ["", "light", "dark"];
const themeName = (theme: string): string => labelOf(theme) || "Auto";

function NoSuchPage(): JSX.Element {
  return (
    <>
      <Heading title="There is no such page" />
      <Empty title="This address leads nowhere">Choose one of the pages above.</Empty>
    </>
  );
}

function App(): JSX.Element {
  const [given, ...rest] = useAddress().parts;
  const page = given || "runs";
  const [theme, setTheme] = useState(recall("theme") ?? "");
  const isOffline = useApi("model", {}).data?.isOffline;
  const main = useRef<HTMLElement>(null);
  useEffect(() => addEventListener("hashchange", () => main.current?.focus({ preventScroll: true })), []);
  useEffect(() => {
    document.documentElement.style.colorScheme = theme;
    remember("theme", theme);
  }, [theme]);
  return (
    <>
      <header class="top">
        <a class="brand" href={linkTo("runs")}>
          <img src="/icon.svg" alt="" width={24} height={24} /> <span>awf studio</span>
        </a>
        <nav aria-label="Pages">
          {Object.keys(PAGES).map((name) => (
            <a key={name} href={linkTo(name)} aria-current={name === page ? "page" : undefined}>
              {labelOf(name)}
            </a>
          ))}
        </nav>
        {isOffline && <span class="badge is-paused">offline: no model is set</span>}
        <Choice name="Theme" value={theme} onChange={setTheme} options={THEMES} label={themeName} />
      </header>
      <main ref={main} tabIndex={-1}>
        {Object.hasOwn(PAGES, page) ? PAGES[page]?.(...rest) : <NoSuchPage />}
      </main>
    </>
  );
}

function show(): void {
  render(<App key={performance.now()} />, document.body);
}

if (location.pathname !== "/") history.replaceState(null, "", `/${location.hash || `#${location.pathname}`}`);
addEventListener("hashchange", () => {
  // The printed address is opened in a tab that has the studio already. A new render keeps a token that cannot be stored.
  if (location.hash.startsWith("#token=")) void takeToken().then(show);
});
void takeToken().then(() => {
  ignoreHeldKeys();
  keepScrollPositions();
  show();
});
