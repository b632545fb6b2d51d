// Checks every page with axe-core, empty and full, in both themes and at two widths. SCREENSHOTS names a folder for their pictures.
import { join } from "node:path";
import axe from "axe-core";
import type { Page } from "playwright-core";
import { expect, it } from "vitest";
import { workspace } from "../support/command.js";
import { go, runIn, visit } from "./pages.js";

const LISTS = ["runs", "workflows", "threads", "jobs", "usage", "accounts", "memory"];
const TIMEOUT_MS = 300_000;

async function faultsOf(page: Page, paths: Record<string, string>) {
  const faults: string[] = [];
  await page.evaluate(axe.source);
  for (const [name, path] of Object.entries(paths)) {
    await go(page, path);
    await page.waitForTimeout(700);
    await page.getByText("Loading…").first().waitFor({ state: "detached" });
    if (/source=|call=|fork=|resume=/.test(path)) await page.getByRole("dialog").waitFor();
    for (const width of [320, 1280])
      for (const theme of ["light", "dark"]) {
        const view = `${name}-${width}-${theme}`;
        await page.setViewportSize({ width, height: 800 });
        await page.evaluate(`document.documentElement.style.colorScheme = "${theme}"`);
        await page.evaluate("document.getAnimations().forEach((animation) => animation.cancel())");
        const { violations } = await page.evaluate<axe.AxeResults>(
          'axe.run({ resultTypes: ["violations"] })',
        );
        for (const { id, impact, nodes } of violations)
          if (impact === "serious" || impact === "critical")
            faults.push(`${view}: ${id} in ${nodes[0]?.html}`);
        if ((await page.evaluate<number>("document.documentElement.scrollWidth")) > width)
          faults.push(`${view}: it scrolls sideways`);
        if (process.env.SCREENSHOTS)
          await page.screenshot({ path: join(process.env.SCREENSHOTS, `${view}.png`), fullPage: true });
      }
  }
  return faults;
}

const lists = (state: string) => Object.fromEntries(LISTS.map((name) => [`${state}-${name}`, name]));

it(
  "finds nothing serious on the empty pages",
  async () => {
    expect(await faultsOf(await visit(workspace()), { ...lists("empty"), missing: "nowhere" })).toEqual([]);
  },
  TIMEOUT_MS,
);

it(
  "finds nothing serious on the full pages and their dialogs",
  async () => {
    const space = workspace({
      "cases.csv": "text,label\ncharge,billing\ncrash,bug",
      "docs/lease.md": "The rent is due monthly. The notice period is ninety days.",
      "workflows/broken.yaml": "name: broken",
      "workflows/asking.yaml":
        'name: asking\ninput: { goal: string }\nstate: { b: string }\noutput: b\nstart: one\nnodes:\n  one: { ask: "Which colour?", writes: b, next: done }',
    });
    await space.awf(["accounts", "set", "team", "--max-usd", "5", "--per", "month"]);
    await space.awf(["memory", "add", "The dog is Biscuit."]);
    await space.awf([
      "jobs",
      "add",
      "daily",
      "Sum up the day.",
      "-w",
      "agent",
      "--at",
      new Date(Date.now() + 4000).toISOString(),
    ]);
    space.start(["worker"]);
    const brief = await runIn(
      space,
      "run",
      "What is the notice period?",
      "--docs",
      "docs",
      "--thread",
      "lease",
    );
    const table = await runIn(
      space,
      "run",
      "Label",
      "-w",
      "extract",
      "--items",
      "cases.csv",
      "--schema",
      "kind: a|b",
      "--sample",
      "1",
    );
    const asking = await runIn(space, "run", "Ask me", "-w", "asking");
    const capped = await runIn(space, "run", "Should we build it?", "-w", "hive", "--max-calls", "3");
    const evaluation = await runIn(
      space,
      "eval",
      "cases.csv",
      "--expect",
      "label",
      "--goal",
      "{{text}}",
      "--goal",
      "bug {{text}}",
    );
    const paths = {
      ...lists("full"),
      form: "workflows/extract",
      chat: "workflows/supervisor/lease",
      thread: "threads/lease",
      brief: `runs/${brief}`,
      source: `runs/${brief}?source=docs/lease.md:1`,
      call: `runs/${brief}?call=take_notes%231`,
      fork: `runs/${brief}?fork=supervisor%231`,
      table: `runs/${table}`,
      asking: `runs/${asking}`,
      capped: `runs/${capped}`,
      resume: `runs/${capped}?resume=1`,
      evaluation: `runs/${evaluation}`,
    };
    expect(await faultsOf(await visit(space), paths)).toEqual([]);
  },
  TIMEOUT_MS,
);
