import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { mapReduce } from "../../../src/index.js";
import { asking, inOrder } from "../../support/asking.js";
import { endpoint, never } from "../../support/endpoint.js";
import { soon } from "../../support/mcp.js";
import { folder, runtime } from "../../support/scratch.js";

const prices = { tiny: { input: 2.5, output: 10 }, spare: { input: 1, output: 1 } };
const notes = (count) => ({ items: Array.from({ length: count }, (_, index) => `note ${index}`) });
const isProbe = ({ prompt }) => prompt === "Say OK.";

/** An endpoint that answers `healthy` requests and then fails in this way, until it is mended. */
async function setUp(fail, { healthy = 20, ...options }: any = {}) {
  const state = { isMended: false, failed: [] as any[], mostProbesAtOnce: 0 };
  let [answered, probes] = [0, 0];
  const server = await endpoint(async (request) => {
    if (state.isMended || answered++ < healthy) return "a result";
    state.failed.push(request);
    if (isProbe(request)) {
      state.mostProbesAtOnce = Math.max(state.mostProbesAtOnce, ++probes);
      await sleep(5);
      probes--;
    }
    return fail(server);
  });
  const settings = {
    baseUrl: server.baseUrl,
    model: "tiny",
    prices,
    home: folder(),
    retries: undefined,
    retryDelay: 0.001,
    ...options,
  };
  const events: any[] = [];
  const onEvent = (event) => event.type === "outage" && events.push(event);
  const untilWaiting = (count = 1) => soon(() => expect(events.length).toBeGreaterThanOrEqual(count));
  const mend = () => void (state.isMended = true);
  return { ...server, awf: runtime(settings), settings, state, events, onEvent, untilWaiting, mend };
}

const KINDS = {
  "500": () => ({ status: 500 }),
  "502": () => ({ status: 502 }),
  "503": () => ({ status: 503 }),
  "529": () => ({ status: 529 }),
  "429": () => ({ status: 429 }),
  "429 with Retry-After": () => ({ status: 429, headers: { "retry-after-ms": "30" } }),
  "a reset connection": () => Promise.reject(new Error("reset")),
  "a reply that breaks off": () => ({ content: "Broken off", breakOff: true }),
  "a refused connection": (server) => server.close().then(never),
  "no answer at all": never,
};

describe("a run that the endpoint has answered", () => {
  it.each(Object.keys(KINDS))("waits out %s in a capped map, and ends done", async (kind) => {
    const requestTimeout = kind === "no answer at all" ? 2 : undefined;
    const { awf, state, events, onEvent, untilWaiting, mend, reopen } = await setUp(KINDS[kind], {
      requestTimeout,
    });
    const handle = await awf.start(mapReduce(), notes(100), { caps: { maxUsd: 2 }, onEvent });
    await untilWaiting();
    await sleep(300);
    mend();
    if (kind === "a refused connection") await reopen();

    expect(await handle.result()).toMatchObject({
      status: "done",
      failures: [],
      warnings: [expect.stringContaining("window")],
    });
    expect(events.map(({ state }) => state)).toEqual(["waiting", "over"]);
    expect(state.mostProbesAtOnce).toBeLessThanOrEqual(1);
    // Ten requests were in flight, and each had reserved about $0.042.
    const [{ heldUsd }] = await awf.usage({ run: handle.id, by: "run" });
    expect(heldUsd).toBeLessThan(0.44);
  });

  it("says what it waits for, to a watcher in another runtime too, and can be cancelled", async () => {
    const { awf, settings, baseUrl, onEvent, events, untilWaiting } = await setUp(KINDS["503"]);
    const handle = await awf.start(mapReduce(), notes(50), { onEvent });
    await untilWaiting();
    const message = expect.stringMatching(/^Waiting up to 30 min for tiny to answer again\. .* 503/);
    const notice = { message, endpoint: baseUrl, model: "tiny", expiresAt: events[0].expiresAt };
    expect(events).toEqual([{ type: "outage", state: "waiting", ...notice }]);
    expect(notice.expiresAt - Date.now()).toBeGreaterThan(1_700_000);

    const other = runtime(settings);
    await soon(async () =>
      expect(await other.show(handle.id)).toMatchObject({
        status: "running",
        code: "outage",
        reason: message,
      }),
    );
    expect((await other.progress(handle.id)).activity).toMatchObject({ node: "map", outage: notice });
    await other.wait(handle.id, { seconds: 0.3, onEvent });
    expect(events[1]).toEqual(events[0]);
    await other.cancel(handle.id);
    expect(await handle.result()).toMatchObject({ status: "cancelled", code: "cancelled" });
  });

  it("stops after outageTimeout with no item failed, and a resume waits again", async () => {
    const { awf, settings, onEvent, events, untilWaiting, mend } = await setUp(KINDS["502"], {
      outageTimeout: 0.5,
    });
    const first = await awf.run(mapReduce(), notes(50));
    expect(first).toMatchObject({
      status: "failed",
      code: "endpoint",
      failures: [],
      remedy: { action: "resume" },
    });
    expect(first.reason).toMatch(/502.*as long as outageTimeout/);

    const resumed = runtime({ ...settings, outageTimeout: undefined }).resume(first.run, { onEvent });
    await untilWaiting();
    mend();
    expect((await resumed).status).toBe("done");
    expect(events).toHaveLength(2);
  });

  it("does not wait for another address that a resume gives it", async () => {
    const { awf, settings } = await setUp(KINDS["503"], { retries: 0 });
    const { run } = await awf.run(mapReduce(), notes(50), { caps: { maxCalls: 10 } });
    const wrong = await endpoint(() => "");
    await wrong.close();
    const elsewhere = runtime({ ...settings, retries: undefined, baseUrl: wrong.baseUrl });
    expect(await elsewhere.resume(run, { caps: { maxCalls: 500 } })).toMatchObject({ code: "endpoint" });
  });

  it("stops at once where the endpoint asks for a longer wait than outageTimeout", async () => {
    const { awf } = await setUp(() => ({ status: 429, headers: { "retry-after": "7200" } }));
    expect(await awf.run(mapReduce(), notes(50))).toMatchObject({
      code: "endpoint",
      failures: [],
      reason: expect.stringContaining("a wait of 2.0 h, which would pass outageTimeout (30 min)"),
    });
  });

  it("stops at once where its key is revoked", async () => {
    const { awf, state } = await setUp(() => ({ status: 401 }));
    expect((await awf.run(mapReduce(), notes(50))).code).toBe("endpoint");
    expect(state.failed.filter(isProbe)).toEqual([]);
  });

  it("keeps to an explicit number of retries, unless outageTimeout is set too", async () => {
    const strict = await setUp(KINDS["502"], { healthy: 1, retries: 2 });
    const { failures } = await strict.awf.run(mapReduce(), notes(2), { concurrency: 1 });
    expect(failures[0].code).toBe("unavailable");
    expect(strict.state.failed.filter(({ prompt }) => prompt.includes("note 1"))).toHaveLength(3);
    expect(strict.state.failed.filter(isProbe)).toEqual([]);

    const patient = await setUp(KINDS["502"], { retries: 0, outageTimeout: 60 });
    const result = patient.awf.run(mapReduce(), notes(50), { onEvent: patient.onEvent });
    await patient.untilWaiting();
    patient.mend();
    expect((await result).status).toBe("done");
  });

  it("counts every probe against a cap on calls", async () => {
    const { awf, requests } = await setUp(KINDS["502"], { healthy: 1 });
    const result = await awf.run(mapReduce(), notes(3), { concurrency: 1, caps: { maxCalls: 6 } });
    expect(result).toMatchObject({ status: "exhausted", code: "cap", usage: { attempts: requests.length } });
    expect(requests.length).toBeLessThanOrEqual(6);
  });
});

describe("a request that is itself at fault", () => {
  it.each([
    [{ status: 500 }, 5],
    [{ status: 504 }, 5],
    [{ status: 429, content: "Request too large for tiny on tokens per min" }, 4],
  ])("with %j fails alone after %d attempts", async (answer, attempts) => {
    const isPoison = ({ prompt }) => prompt.includes("note 25");
    const { baseUrl, requests } = await endpoint((request) => (isPoison(request) ? answer : "a result"));
    const awf = runtime({ baseUrl, retries: undefined, retryDelay: 0.001 });
    const events: string[] = [];
    const result = await awf.run(mapReduce(), notes(30), { onEvent: ({ type }) => void events.push(type) });
    expect(result).toMatchObject({ status: "partial", failures: [{ code: "unavailable" }] });
    expect(requests.filter(isPoison)).toHaveLength(attempts);
    expect(events).not.toContain("outage");
  });
});

describe("a request that is told to wait while probes get through", () => {
  async function refusing(status, times) {
    const isRefused = ({ prompt }) => prompt.includes("note 25");
    const answer = { status, headers: { "retry-after-ms": "1" } };
    const server = await endpoint((request) => (isRefused(request) && times-- > 0 ? answer : "a result"));
    const awf = runtime({ baseUrl: server.baseUrl, retries: undefined, retryDelay: 0.00001 });
    const { status: ending } = await awf.run(mapReduce(), notes(30));
    return { ending, attempts: server.requests.filter(isRefused).length };
  }

  it.each([
    [503, 5],
    [504, 5],
    [429, 16],
  ])("with %d fails alone after %d attempts", async (status, attempts) => {
    expect(await refusing(status, Infinity)).toEqual({ ending: "partial", attempts });
  });

  it("outlasts a quota that refuses it ten times", async () => {
    expect((await refusing(429, 10)).ending).toBe("done");
  });
});

it("a run with few calls left goes on probing after other runs' probes have failed", async () => {
  const { awf, onEvent, untilWaiting, mend } = await setUp(KINDS["503"], { healthy: 1, retryDelay: 0.01 });
  const waiting = awf.run(mapReduce(), notes(3), { concurrency: 1, caps: { maxCalls: 100 }, onEvent });
  await untilWaiting();
  for (let count = 0; count < 6; count++) await awf.run(asking(), { goal: "Hello" });
  mend();
  expect((await waiting).status).toBe("done");
});

describe("a run that the endpoint has never answered", () => {
  it("fails after its retries, which hold one reservation between them", async () => {
    const { awf, requests } = await setUp(KINDS["502"], { healthy: 0 });
    const { run, code } = await awf.run(asking(), { goal: "Hello" });
    expect(code).toBe("unavailable");
    expect(requests.map(({ body }) => body.max_tokens)).toEqual([4096, 16, 16, 16]);
    expect((await awf.usage({ run, by: "run" }))[0].heldUsd).toBeLessThan(0.044);
  });

  it("is answered after one lost request, and the probe's reply is never its output", async () => {
    const { baseUrl } = await endpoint(inOrder({ status: 502 }, "OK", "the answer"));
    const awf = runtime({ baseUrl, retries: undefined, retryDelay: 0.001 });
    let streamed = "";
    const onEvent = (event) => void (streamed += event.text ?? "");
    const { output, run } = await awf.run(asking(), { goal: "Hello" }, { tokens: true, onEvent });
    expect({ output, streamed }).toEqual({ output: "the answer", streamed: "the answer" });
    expect((await awf.calls(run)).calls.map(({ name, state }) => `${name} ${state}`)).toEqual([
      "ask lost",
      "(probe) ok",
      "ask ok",
    ]);
  });

  it("waits if it is a job's, but not for a wrong key", async () => {
    const { awf, mend } = await setUp(KINDS["503"], { healthy: 0 });
    const locked = await setUp(() => ({ status: 401 }), { healthy: 0 });
    const firstRun = async (owner) => {
      await owner.addJob("j", "agent", { goal: "Hello" }, { every: "1s" });
      await owner.work();
      return soon(async () => (await owner.showJob("j")).ticks.at(-1).run);
    };
    const [run, lockedRun] = await Promise.all([firstRun(awf), firstRun(locked.awf)]);
    expect((await locked.awf.wait(lockedRun)).code).toBe("endpoint");
    await soon(async () => expect((await awf.show(run)).code).toBe("outage"));
    mend();
    expect((await awf.wait(run)).status).toBe("done");
  });
});

describe("fallbacks", () => {
  const withSpare = async (respond) => {
    const spare = await endpoint(respond);
    const models = { spare: { baseUrl: spare.baseUrl, model: "spare" } };
    return setUp(KINDS["502"], { models, fallbacks: ["spare"] });
  };

  it("answer before anything is waited for", async () => {
    const { awf, events, onEvent, state } = await withSpare(() => "a result");
    expect((await awf.run(mapReduce(), notes(100), { onEvent })).status).toBe("done");
    expect(events).toEqual([]);
    expect(state.failed.filter((request) => !isProbe(request)).length).toBeLessThanOrEqual(10);
  });

  it.each(["the first model", "the fallback"])("are waited for too, and %s ends the wait", async (mended) => {
    let isSpareUp = false;
    const { awf, onEvent, untilWaiting, mend } = await withSpare(() =>
      isSpareUp ? "a result" : { status: 503 },
    );
    const result = awf.run(mapReduce(), notes(100), { onEvent });
    await untilWaiting();
    if (mended === "the fallback") isSpareUp = true;
    else mend();
    expect(await result).toMatchObject({ status: "done", failures: [] });
  });
});

it("the runs of a process share one probe at a time", async () => {
  const { awf, state, onEvent, untilWaiting, mend } = await setUp(KINDS["502"], {
    healthy: 60,
    maxInFlight: 30,
  });
  const runs = [1, 2, 3].map(() => awf.run(mapReduce(), notes(100), { onEvent }));
  await untilWaiting(2);
  await sleep(300);
  mend();
  await Promise.all(runs);
  expect(state.mostProbesAtOnce).toBe(1);
});
