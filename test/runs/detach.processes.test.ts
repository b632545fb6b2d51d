// On SQLite. test/cluster has the same for workers.
import { expect, it } from "vitest";
import { acting, logging } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { slowEndpoint, soon } from "../support/mcp.js";
import { runtime } from "../support/scratch.js";

it("a detached run goes on after its command has ended, and any process can wait for it", async () => {
  const model = await slowEndpoint();
  const { awf, home } = workspace({}, model.env);
  const { code, stdout } = await awf(["run", "the slow one", "-w", "agent", "--detach"]);
  await soon(() => expect(model.requests).toHaveLength(1));
  const other = runtime({ home });
  expect(code).toBe(0);
  expect((await other.show(stdout.trim())).status).toBe("running");
  model.open();
  expect(await other.wait(stdout.trim())).toMatchObject({ status: "done", output: "Did slow." });
});

it("the library hands its options to the background, where a run can be cancelled and resumed", async () => {
  const model = await slowEndpoint();
  const awf = runtime({ baseUrl: model.baseUrl, apiKey: "a-key-in-code" });
  const { run, ...queued } = await awf.run("agent", { goal: "the slow one" }, { detach: true });
  expect(queued).toMatchObject({ status: "running", code: "queued" });
  await soon(() => expect(model.requests[0].headers.authorization).toBe("Bearer a-key-in-code"));
  expect((await awf.cancel(run)).status).toBe("cancelled");
  model.open();
  expect((await awf.resume(run, { detach: true })).status).toBe("running");
  expect((await awf.wait(run)).status).toBe("done");
});

it("a run whose tools are this process's code is refused before it is stored", async () => {
  const awf = runtime();
  await expect(awf.run(acting([logging("pay")[0]]), {}, { detach: true })).rejects.toThrow(
    /would not have the tool pay/,
  );
  expect(await awf.runs()).toEqual([]);
});
