import { describe, expect, it, onTestFinished } from "vitest";
import { batchServer, FORMS, type Form, type ServerOptions } from "../../support/batch-server.js";
import { numbered } from "../../support/batches.js";
import { workspace } from "../../support/command.js";
import { overStdio, soon } from "../../support/mcp.js";

const ROWS = 1500;
const RUN = [
  "run",
  "Read it.",
  "-w",
  "extract",
  "--items",
  "in.csv",
  "--schema",
  "n: integer",
  "--batch",
  "--thread",
  "t",
];

async function setUp(form: Form, options: Partial<ServerOptions> = {}) {
  const respond = ({ prompt }) => `{"n":${/item (\d+)/.exec(prompt)?.[1] ?? 0}}`;
  const server = await batchServer({ respond, ...options });
  onTestFinished(server.close);
  const { provider, baseUrl, apiKey, model } = server.settings(form);
  const env = {
    AWF_PROVIDER: provider,
    AWF_BASE_URL: baseUrl,
    AWF_API_KEY: apiKey,
    AWF_MODEL: model,
    AWF_RETRY_DELAY: "0.01",
  };
  const space = workspace({ "in.csv": ["text", ...numbered(ROWS)].join("\n") }, env);
  const latest = async () => (await space.awf(["runs", "list", "--json"])).json()[0].run;
  return { server, space, latest };
}

function expectWhole({ status, output, usage }, server) {
  expect({ status, calls: usage.calls, attempts: usage.attempts }).toEqual({
    status: "done",
    calls: ROWS,
    attempts: ROWS,
  });
  expect(output.map(({ n }) => n)).toEqual([...Array(ROWS).keys()]);
  expect({ billed: server.billed.batch.length, held: server.held() }).toEqual({ billed: ROWS, held: [] });
}

const MOMENTS = [
  ...["upload", "create", "status", "results", "delete"].flatMap((route) => [
    `before ${route}`,
    `after ${route}`,
  ]),
  "during results",
];

describe.each(FORMS)("the command, in %s's batches,", (form) => {
  it.each(MOMENTS.filter((moment) => form === "openai" || !moment.endsWith("upload")))(
    "sends no request twice after a kill %s",
    async (moment) => {
      const { server, space, latest } = await setUp(form);
      const first = space.start(RUN);
      const kill = () => (first.child.kill("SIGKILL"), first.ended);
      server.options.on = async (route, when) => {
        if (`${when} ${route}` !== moment.replace("during", "after")) return undefined;
        server.options.on = undefined;
        // The process stores the first part of the results before it is killed.
        if (moment.startsWith("during"))
          return () =>
            soon(async () =>
              expect((await space.awf(["usage", "--json"])).json()[0].calls).toBeGreaterThan(0),
            ).then(kill);
        await kill();
        return 500;
      };
      expect((await first.ended).code).toBe(null);
      const command = moment.endsWith("results") ? "wait" : "resume";
      expectWhole((await space.awf([command, await latest(), "--json"])).json(), server);
      expect(server.sizes()).toEqual([ROWS]);
    },
  );

  it("sends no request twice after a kill with a full queue", async () => {
    const { server, space, latest } = await setUp(form, { queueLimit: 400 });
    const first = space.start(RUN);
    server.options.on = (route, when) =>
      route === "create" &&
      when === "after" &&
      server.billed.batch.length > 0 &&
      first.child.kill("SIGKILL") &&
      first.ended;
    await first.ended;
    server.options.on = undefined;
    expectWhole((await space.awf(["resume", await latest(), "--json"])).json(), server);
  });
});

describe("a batch that is open", () => {
  it("goes on after Ctrl-C, and awf wait collects it", async () => {
    const { server, space, latest } = await setUp("openai", { endsAtOnce: false });
    const first = space.start(RUN);
    await soon(() =>
      expect(first.output.stderr).toContain("batch round 1 of about 1: 0 of 1,500 requests finished"),
    );
    first.child.kill("SIGINT");
    const run = await latest();
    expect(await first.ended).toMatchObject({
      code: 130,
      stderr: expect.stringContaining(`Follow it with: awf wait ${run}`),
    });
    expect(server.routes).not.toContain("cancel");
    server.end();
    expectWhole((await space.awf(["wait", run, "--json"])).json(), server);
  });

  it("is collected by a worker after its command has been killed", async () => {
    const { server, space, latest } = await setUp("openai", { endsAtOnce: false });
    const first = space.start(RUN);
    await soon(() => expect(first.output.stderr).toContain("batch round 1"));
    const run = await latest();
    first.child.kill("SIGKILL");
    server.end();
    const worker = space.start(["worker"]);
    await soon(() => expect(worker.output.stderr).toContain(`done · run ${run}`));
    expectWhole((await space.awf(["show", run, "--json"])).json(), server);
  });

  it("is collected by a worker after a kill during its submit", async () => {
    const { server, space, latest } = await setUp("openai");
    const first = space.start(RUN);
    server.options.on = (route, when) =>
      route === "create" && when === "after" && first.child.kill("SIGKILL") && first.ended;
    await first.ended;
    const worker = space.start(["worker"]);
    await expect.poll(() => worker.output.stderr, { timeout: 60_000 }).toContain("done");
    expectWhole((await space.awf(["show", await latest(), "--json"])).json(), server);
  });

  it("is collected by run_wait on a new MCP server", async () => {
    const { server, space } = await setUp("anthropic", { endsAtOnce: false });
    const first = await overStdio(space);
    const { run } = await first.call("agent", { goal: "Hello.", batch: true, waitSeconds: 0 });
    await soon(async () =>
      expect(await first.call("run_wait", { run, waitSeconds: 1 })).toMatchObject({
        status: "running",
        code: "batch",
        text: expect.stringContaining("up to a day"),
      }),
    );
    await first.client.close();
    server.end();
    const second = await overStdio(space);
    expect(await second.call("run_wait", { run })).toMatchObject({ status: "done" });
    expect(server.sizes()).toEqual([1]);
  });
});
