import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, it, onTestFinished } from "vitest";
import { workspace } from "../support/command.js";
import { endpoint } from "../support/endpoint.js";
import { startPostgres } from "../support/postgres.mjs";
import { runtime } from "../support/scratch.js";
import { worker } from "./worker.js";

const RUNS = 200;
const CAP = 16;
/** Every tenth run wants more than its cap, and must stop at it. */
const capOf = (n) => (n % 10 === 9 ? 2 : CAP);
const PARTS = ["a", "b", "c"];

const WORKFLOW = `
name: invoice
input: { id: string, parts: "string[]" }
state: { lines: { type: array }, receipt: string, out: string }
output: out
start: price
nodes:
  price:
    map: parts
    each: { agent: { system: Price it. }, prompt: "{{id}} {{item}}" }
    maxItems: 3
    writes: lines
    next: pay
  pay: { tool: pay, args: { id: "{{id}}" }, writes: receipt, next: close }
  close: { agent: { system: Close it. }, prompt: "{{id}} {{receipt}} {{lines.0.value}} {{lines.2.value}}", writes: out, next: done }`;

it("200 runs over three workers end rightly through kills, freezes and a crash of Postgres", {
  timeout: 600_000,
}, async () => {
  const postgres = await startPostgres({ isDurable: true });
  onTestFinished(postgres.remove);
  const model = await endpoint(({ prompt }) => sleep(400, `<${prompt}>`));
  const bank = await endpoint(({ body }) => sleep(200, { raw: `paid-${body.id}` }));
  const pay = { description: "Pays.", method: "POST", url: bank.baseUrl, body: { id: "{{id}}" } };
  const space = workspace(
    { "workflows/invoice.yaml": WORKFLOW, "awf.yaml": JSON.stringify({ httpTools: { pay } }) },
    { AWF_DATABASE_URL: postgres.url, AWF_BASE_URL: model.baseUrl },
  );
  await space.awf(["trust"]);
  const awf = runtime({
    home: space.home,
    cwd: space.cwd,
    databaseUrl: postgres.url,
    baseUrl: model.baseUrl,
  });
  const runs: string[] = [];
  for (let n = 0; n < RUNS; n++)
    runs.push(
      (
        await awf.run(
          "invoice",
          { id: `r${n}`, parts: PARTS },
          { detach: true, caps: { maxCalls: capOf(n) } },
        )
      ).run,
    );

  const start = () => worker(space, "--concurrency", "4");
  const workers = await Promise.all([start(), start(), start()]);
  const blows = fc.sample(
    fc.record({ victim: fc.nat(2), pause: fc.nat(1500), frozen: fc.constantFrom(1000, 3000, 9000, 12_000) }),
    { seed: 10, numRuns: 12 },
  );
  const busy = workers.map(() => Promise.resolve());
  for (const [index, { victim: drawn, pause, frozen }] of blows.entries()) {
    await sleep(pause);
    const victim = await Promise.any(
      [0, 1, 2].map((step) => busy[(drawn + step) % 3].then(() => (drawn + step) % 3)),
    );
    const { child } = workers[victim];
    child.kill(index % 2 ? "SIGSTOP" : "SIGKILL");
    busy[victim] =
      index % 2
        ? sleep(frozen).then(() => void child.kill("SIGCONT"))
        : start().then((fresh) => void (workers[victim] = fresh));
    if (index !== 5) continue;
    await Promise.all(busy);
    await sleep(1000);
    await postgres.crash();
    await sleep(1000);
    await postgres.start();
  }
  expect((await awf.runs({ status: "running" })).length).toBeGreaterThan(0);
  await Promise.all(busy);

  const payments = (id) => bank.requests.filter(({ body }) => body.id === id).length;
  let unknown = 0;
  for (const [n, run] of runs.entries()) {
    const id = `r${n}`;
    let result = await awf.wait(run);
    // A payment that was under way at a blow waits for a person, who looks it up at the bank.
    for (; result.status === "waiting"; unknown++)
      result = await awf.resolve(
        result.waiting[0].id,
        payments(id) > 0 ? { done: true, result: `paid-${id}` } : { retry: true },
      );
    const sent = model.requests.filter(({ prompt }) => prompt.startsWith(`${id} `)).length;
    expect(sent).toBeLessThanOrEqual(result.usage.attempts);
    expect(result.usage.attempts).toBeLessThanOrEqual(capOf(n));
    if (capOf(n) < CAP) {
      expect(result.status).toBe("exhausted");
      expect(result.code).toBe("cap");
      expect(payments(id)).toBeLessThanOrEqual(1);
    } else {
      expect(result.status).toBe("done");
      expect(result.output).toBe(`<${id} paid-${id} <${id} a> <${id} c>>`);
      expect(result.usage.calls).toBe(4);
      expect(payments(id)).toBe(1);
    }
  }
  const [{ calls, attempts }] = await awf.usage({ by: "model" });
  console.log(`${calls} replies took ${attempts} attempts, and ${unknown} payments had to be looked up.`);
  expect(attempts).toBeGreaterThan(calls);
  expect(workers.map(({ child }) => child.exitCode)).toEqual([null, null, null]);
});
