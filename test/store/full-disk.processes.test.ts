// Each test mounts a small file system of its own, which needs Linux's user namespaces.
import { spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { BIN, workspace } from "../support/command.js";

const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "none", "/mnt"]).status === 0;

const items = Array.from({ length: 6000 }, (_, index) => `${index} + 1`);

const FILES = {
  "input.json": JSON.stringify({ items }),
  "copy.yaml": `
name: copy
input: { items: "string[]" }
state: { out: { type: array } }
output: out
start: each
nodes: { each: { map: items, maxItems: 6000, each: { tool: calculator, args: { expression: "{{item}}" } }, writes: out, next: done } }`,
  "echo.yaml": `
name: echo
input: { goal: string }
state: { out: string }
output: out
start: say
nodes: { say: { set: { out: "{{goal}}" }, next: done } }`,
  "text.txt": "word ".repeat(100_000),
};

/** Runs a shell script with the data folder on a disk of this size, and returns the lines that it prints. */
async function onDisk(megabytes: number, script: string) {
  const prelude = `set -e; mount -t tmpfs -o size=${megabytes}m none "$AWF_HOME"
    awf() { "${process.execPath}" "${BIN}" "$@"; }
    fill() { cat /dev/zero >> "$AWF_HOME/filler" 2>/dev/null || true; }
    ids() { awf runs --json | grep -oP '"run": "\\K\\w+'; }
    size() { cat "$AWF_HOME"/awf.sqlite "$AWF_HOME"/awf.sqlite-wal 2>/dev/null | wc -c; }`;
  const { launch } = workspace(FILES);
  const { code, stdout, stderr } = await launch("unshare", ["-rm", "bash", "-c", `${prelude}\n${script}`])
    .ended;
  expect(code, stderr).toBe(0);
  return stdout.trim().split("\n");
}

describe.skipIf(!canMount)("on a full disk", () => {
  it("each way of deleting gives space back, though the disk fills again after each", async () => {
    const sizes = await onDisk(
      24,
      `for thread in a b c; do awf run - -w echo.yaml --thread $thread <text.txt >/dev/null; done; size
      fill; awf runs delete "$(ids | head -1)" >&2; size
      fill; awf threads delete a >&2; size
      fill; awf prune --older-than-days 0 >&2; size`,
    ).then((lines) => lines.map(Number));
    expect(sizes).toHaveLength(4);
    for (const index of [1, 2, 3]) expect(sizes[index]).toBeLessThan(sizes[index - 1] - 1_000_000);
  });

  it("a retention period makes room for a new run", async () => {
    const lines = await onDisk(
      24,
      `awf run - -w echo.yaml <text.txt >/dev/null; fill; sleep 0.1
      AWF_RETENTION_DAYS=0.000001 awf run hello -w echo.yaml; ids | wc -l`,
    );
    expect(lines).toEqual(["hello", "1"]);
  });

  it("a run that has itself filled the disk is deleted, and the others stay whole", async () => {
    const [code, before, after, kept] = await onDisk(
      4,
      `awf run hello -w echo.yaml >/dev/null
      awf run -w copy.yaml --input "$(cat input.json)" >/dev/null || echo $?; size
      fill; awf runs delete "$(ids | head -1)" >&2; size; awf show "$(ids)" | tail -1`,
    );
    expect({ code, kept }).toEqual({ code: "3", kept: "hello" });
    expect(Number(after)).toBeLessThan(Number(before) / 3);
  });

  it("a run that is far larger than the room that can be made is deleted in steps", async () => {
    const [before, after] = await onDisk(
      40,
      `awf run -w copy.yaml --input "$(cat input.json)" >/dev/null; size
      truncate -s 400K "$AWF_HOME/awf.sqlite-reserve"; fill
      awf prune --older-than-days 0 >&2; size`,
    );
    expect(Number(after)).toBeLessThan(Number(before) / 3);
  });

  it("output that fits only in part is an error", async () => {
    const lines = await onDisk(
      1,
      `out="$AWF_HOME/out"; export AWF_HOME="$PWD/home"; head -c 900K /dev/zero > "$out.other"
      awf run - -w echo.yaml <text.txt 2>&1 >"$out" || echo "exit $?"`,
    );
    expect(lines.join("\n")).toMatch(/output could not be written: ENOSPC.*exit 1$/s);
  });
});
