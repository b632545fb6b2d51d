import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import { DEFAULT_WORKFLOW } from "../../graphs/all.js";
import { execute } from "../execute.js";
import { note } from "../terminal/output.js";

const DEMO_GOAL = "How do budgets make sure that every workflow ends?";

export function addDemo(program: Command): void {
  program
    .command("demo")
    .description("Answer a question from awf's manual, offline, to show how a run works")
    .option("--json", "Print the result as JSON")
    .action(demo);
}

/** Runs in a temporary folder with an empty environment, so that no setting applies and nothing is kept. */
async function demo({ json = false }): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), "awf-demo-"));
  // LangChain reads these variables directly, and would upload a trace.
  for (const name of Object.keys(process.env)) if (/^LANG(SMITH|CHAIN)_/.test(name)) delete process.env[name];
  try {
    const request = { workflow: DEFAULT_WORKFLOW, input: { goal: DEMO_GOAL } };
    await execute("run", request, json, { home, cwd: home, env: {} });
    if (!json)
      note('The demo saved nothing. Now ask your own documents: awf run "your question" --docs FOLDER');
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}
