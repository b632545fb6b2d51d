import { expect } from "vitest";
import { soon } from "../support/mcp.js";

/** Starts `awf worker`, and waits until it is at work. */
export async function worker(space, ...flags: string[]) {
  const started = space.start(["worker", ...flags]);
  await soon(() => expect(started.output.stderr).toMatch(/The worker has started/));
  return started;
}
