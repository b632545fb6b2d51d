/** Follows the README, the tutorial and each guide from top to bottom, in a project that starts with no files. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { blocksOf, PAGES } from "../support/manual.js";
import { project } from "./project.js";

/** These two need Postgres and a model server from their first step on. `npm test` still checks their flags. */
const NEED_A_SERVER = /run-a-fleet|local-models/;
const WALKTHROUGHS = PAGES.filter(
  (page) => /^README|tutorial|guides\//.test(page) && !NEED_A_SERVER.test(page),
);

/** Blocks that install something, need a provider or the reader's own files, or do not end. */
const SKIPPED = /\bnpm |--batch|--discover|invoices\/|^awf worker/m;

/**
 * The lines that a page shows must follow one another in the output. Ids, token counts, times and line numbers
 * differ from run to run. `…` stands for any text, or for any lines if it is alone on its line.
 */
function patternOf(shown: string) {
  const pattern = shown
    .trim()
    .replace(/[.*+?^${}()|[\]\\]/g, "\\$&")
    .replace(/\b[\da-f]{12}\b/g, "\\w+")
    .replace(/\n *…\n/g, "[^]*")
    .replace(/[\d,]+ tokens|\d{4}-\d\d-\d\d \d\d:\d\d|(?<=awf-manual\/\S+:)\d+|…/g, ".*")
    .replace(/ +/g, " +");
  return new RegExp(pattern);
}

it.each(WALKTHROUGHS)("%s works as it is written", async (page) => {
  const { cwd, ...space } = project();
  // The pages use the default data folder, which is under the test's temporary home.
  const sh = (script) => space.sh(`unset AWF_HOME; ${script}`);
  let output: string | undefined;
  for (const { file, language, text } of blocksOf(page)) {
    if (file) writeFileSync(join(cwd, file), text);
    if (language === "text tested") expect(output).toMatch(patternOf(text));
    if (language !== "sh" || SKIPPED.test(text)) continue;
    const run = text.includes("RUN") ? (await sh("awf runs --json")).json()[0].run : "";
    const { code, stdout } = await sh(`exec 2>&1; set -e\n${text.replaceAll("RUN", run)}`);
    expect({ text, code }, stdout).toEqual({ text, code: Number(/# exits with (\d)/.exec(text)?.[1] ?? 0) });
    output = stdout;
  }
  expect(output).toBeDefined();
});
