import { join } from "node:path";
import { expect, it } from "vitest";
import { ROOT, workspace } from "../support/command.js";

it("only one of the processes that find a stale lock gets it", async () => {
  const { launch, cwd } = workspace();
  const prelude = `import fs from "node:fs"; import { syncBuiltinESMExports } from "node:module";
    const { withLock } = await import(${JSON.stringify(join(ROOT, "dist/files/lock.js"))});
    const pause = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);`;
  const node = (script) =>
    launch(process.execPath, ["--input-type=module", "-e", prelude + script], { TMPDIR: cwd }).ended;
  await node(`withLock("file", () => {
    for (const name of fs.readdirSync(".")) fs.utimesSync(name, 0, 0);
    process.exit();
  });`);

  // Both start together, and each is held up between seeing the stale lock and removing it, one for longer.
  const contend = (delayMs) =>
    node(`const { rmSync } = fs; let delayMs = ${delayMs};
      fs.rmSync = (...args) => { pause(delayMs); delayMs = 0; rmSync(...args); }; syncBuiltinESMExports();
      fs.writeFileSync("ready${delayMs}", "");
      while (fs.readdirSync(".").filter((name) => name.startsWith("ready")).length < 2) pause(1);
      withLock("file", () => { fs.writeFileSync("inside", "", { flag: "wx" }); pause(400); fs.unlinkSync("inside"); });`);
  expect(await Promise.all([contend(100), contend(300)])).toMatchObject([
    { code: 0, stderr: "" },
    { code: 0, stderr: "" },
  ]);
});
