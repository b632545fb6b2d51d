import { hash } from "node:crypto";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { createRuntime, type RuntimeOptions } from "../../src/index.js";
import { openStore } from "../../src/store/store.js";

/** A folder with these files, removed after the test. */
export function folder(files: Record<string, string | Buffer> = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "awf-test-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  return root;
}

/** Set where the tests run on Postgres. */
export const POSTGRES = process.env.TEST_POSTGRES;

/** There, each data folder stands for a store of its own. */
export function databaseFor(home: string) {
  return POSTGRES && `${POSTGRES}?schema=t${hash("sha256", home).slice(0, 16)}`;
}

export function storeAt(home: string) {
  const store = openStore(home, databaseFor(home));
  onTestFinished(() => store.db.close());
  return store;
}

/** A runtime that sees nothing of this machine's settings, closed after the test. */
export function runtime(options: RuntimeOptions = {}) {
  const { home = folder() } = options;
  const awf = createRuntime({
    home,
    databaseUrl: databaseFor(home),
    cwd: folder(),
    env: {},
    retries: 0,
    ...options,
  });
  onTestFinished(() => awf.close());
  return awf;
}

export const HANDBOOK = {
  "docs/retries.md": [
    "# Retries",
    "",
    "The billing service retries a failed charge three times.",
    "Each retry waits twice as long as the one before.",
    "",
    "## Giving up",
    "",
    "After the last retry the charge goes to the review queue.",
  ].join("\n"),
  "docs/office.txt": "The office plants are watered on Mondays.\n",
};

export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  return { open, opened };
}
