import { type JSX, render } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { storeToken } from "./api.js";
import { labelOf, linkTo } from "./format.js";
import { JobsPage } from "./pages/jobs.js";
import { MemoryPage } from "./pages/memory.js";
import { RunsPage } from "./pages/runs.js";
import { UsagePage } from "./pages/usage.js";
import { Choice } from "./parts.js";
import { RunPage } from "./run/page.js";
import { WorkflowsPage } from "./workflow/list.js";
import { WorkflowPage } from "./workflow/page.js";

const PAGES: Record<string, (name?: string, thread?: string) => JSX.Element> = {
  runs: (run) => (run ? <RunPage key={run} run={run} /> : <RunsPage />),
  workflows: (name, thread) =>
    name ? <WorkflowPage key={`${name}/${thread}`} workflow={name} thread={thread} /> : <WorkflowsPage />,
  jobs: () => <JobsPage />,
  usage: () => <UsagePage />,
  memory: () => <MemoryPage />,
};

const THEMES = ["", "light", "dark"];
const themeName = (theme: string): string => labelOf(theme) || "Auto";

function route(): string[] {
  storeToken();
  const [, ...parts] = location.hash.split("/");
  return parts.map((part) => new URLSearchParams(`p=${part}`).get("p") ?? "");
}

function App(): JSX.Element {
  const [[given = "", ...rest], setRoute] = useState(route);
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "");
  const main = useRef<HTMLElement>(null);
  useEffect(() => {
    addEventListener("hashchange", () => {
      setRoute(route());
      scrollTo(0, 0);
      main.current?.focus({ preventScroll: true });
    });
  }, []);
  useEffect(() => {
    document.documentElement.style.colorScheme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  const page = Object.hasOwn(PAGES, given) ? given : "runs";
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
        <Choice name="Theme" value={theme} onChange={setTheme} options={THEMES} label={themeName} />
      </header>
      <main ref={main} tabIndex={-1}>
        {PAGES[page]?.(...rest)}
      </main>
    </>
  );
}

render(<App />, document.body);
