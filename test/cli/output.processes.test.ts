import { existsSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { BIN, workspace } from "../support/command.js";
import { runtime } from "../support/scratch.js";

const RUN = ["run", "Say hello.", "-w", "agent"];

describe.skipIf(!existsSync("/dev/full"))("output that cannot be written", () => {
  async function toFullDevice(args: string[]) {
    const { launch, home } = workspace();
    const { child, ended } = launch("bash", [
      "-c",
      'exec "$@" >/dev/full',
      "-",
      process.execPath,
      BIN,
      ...args,
    ]);
    child.stdin.end("Hello.\n");
    return { ...(await ended), home };
  }

  it.each([[RUN], [[...RUN, "--json"]], [["chat"]]])("names the cause and the run: %j", async (args) => {
    const { code, stderr, home } = await toFullDevice(args);
    const [{ run }] = await runtime({ home }).runs();
    expect(code).toBe(1);
    expect(stderr.match(/output could not be written: ENOSPC/g)).toHaveLength(1);
    expect(stderr).toContain(`awf show ${run}`);
  });

  it.each([[["workflows"]], [["--help"]], [["runs", "--json"]]])("names the cause: %j", async (args) => {
    expect(await toFullDevice(args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("output could not be written: ENOSPC"),
    });
  });
});

it("a reader that closes the pipe is no error", async () => {
  const { child, ended } = workspace().start([...RUN, "--json"]);
  child.stdout.destroy();
  expect(await ended).toMatchObject({ code: 0, stderr: "" });
});
