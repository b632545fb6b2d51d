import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { trace } from "@opentelemetry/api";
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from "@opentelemetry/sdk-trace-base";
import { describe, expect, it, onTestFinished } from "vitest";
import { redactor } from "../../src/telemetry/redact.js";
import { acting, calling, logging, nextOf } from "../support/acting.js";
import { workspace } from "../support/command.js";
import { endpoint, refusal } from "../support/endpoint.js";
import { folder, runtime } from "../support/scratch.js";

const linesOf = (file: string) =>
  readFileSync(file, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));

describe("traces", () => {
  it("reach an OTLP receiver as one tree whose tokens are the run's", async () => {
    const receiver = await endpoint(() => ({ raw: {} }));
    let count = 0;
    const model = await endpoint(({ body }) =>
      ++count === 2
        ? refusal("busy", 500)
        : body.response_format
          ? JSON.stringify({ findings: [], disagreements: [] })
          : `Private words ${count}.`,
    );
    const env = { AWF_BASE_URL: model.baseUrl, AWF_RETRIES: "1", AWF_RETRY_DELAY: "0" };
    const { json } = await workspace({}, env).awf([
      "--traces",
      new URL(receiver.baseUrl).origin,
      "run",
      "Private goal",
      "-w",
      "hive",
      "--json",
    ]);
    const { usage, run } = json();

    expect(receiver.requests.map(({ url }) => url)).toContain("/v1/traces");
    const spans = receiver.requests.flatMap(({ body }) => body.resourceSpans[0].scopeSpans[0].spans);
    const value = (span, name) =>
      Object.values(span.attributes.find(({ key }) => key === name)?.value ?? {})[0];
    const sum = (name) => spans.reduce((total, span) => total + Number(value(span, name) ?? 0), 0);
    expect(sum("gen_ai.usage.input_tokens")).toEqual(usage.inputTokens);
    expect(sum("gen_ai.usage.output_tokens")).toEqual(usage.outputTokens);
    const lineage = (span): string => {
      const parent = spans.find(({ spanId }) => spanId === span.parentSpanId);
      return parent ? `${lineage(parent)} > ${span.name}` : span.name;
    };
    expect(spans.map(lineage)).toContain("invoke_workflow hive > node departments > chat gpt-4o-mini");
    expect(
      new Set(
        spans.map(
          (span) => `${lineage(span).split(" >")[0]} ${span.traceId} ${String(value(span, "awf.run.id"))}`,
        ),
      ),
    ).toEqual(new Set([`invoke_workflow hive ${spans[0].traceId} ${run}`]));
    expect(spans.filter(({ name }) => name.startsWith("chat"))).toHaveLength(usage.attempts);
    expect(spans.filter((span) => value(span, "error.type") === "unavailable")).toHaveLength(1);
    expect(JSON.stringify(spans)).not.toContain("Private");
  });

  it.each([false, true])("go to a file, with approvals, and with content: %s", async (traceContent) => {
    const traces = join(folder(), "spans.jsonl");
    const [pay] = logging("pay", { approval: "required" });
    const awf = runtime({ traces, traceContent, model: calling([["pay", { what: "lodging" }]]) });
    const { waiting } = await awf.run(acting([pay]), {});
    await awf.approve(waiting[0].id);
    await awf.close();
    const spans = linesOf(traces);
    expect(
      spans.map(({ name, attributes }) =>
        `${name.replace(/^chat .*/, "chat")} ${attributes["awf.approval.status"] ?? attributes["awf.status"] ?? ""}`.trim(),
      ),
    ).toEqual([
      "chat",
      "approval pay pending",
      "node act",
      "invoke_workflow act waiting",
      "approval pay approved",
      "execute_tool pay",
      "chat",
      "node act",
      "invoke_workflow act done",
    ]);
    expect(JSON.stringify(spans).includes("lodging")).toBe(traceContent);
  });

  it("go to the provider of the host application", async () => {
    const exporter = new InMemorySpanExporter();
    trace.setGlobalTracerProvider(
      new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
    );
    onTestFinished(() => trace.disable());
    await runtime().run("agent", { goal: "Hi" }, { thread: "t" });
    expect(
      exporter
        .getFinishedSpans()
        .map(({ name, attributes }) => ({ name, thread: attributes["gen_ai.conversation.id"] })),
    ).toEqual([
      { name: "chat offline", thread: "t" },
      { name: "node agent", thread: "t" },
      { name: "invoke_workflow agent", thread: "t" },
    ]);
  });

  it("that cannot be sent cost a run nothing but a warning", async () => {
    const { baseUrl } = await endpoint(() => refusal("no", 401));
    expect(
      await workspace().awf(["run", "Hi", "-w", "agent", "--traces", `${baseUrl}/traces`]),
    ).toMatchObject({ code: 0, stderr: expect.stringContaining("could not send its traces") });
  });
});

describe("logs", () => {
  const KEY = "a-secret-of-no-known-form";

  it("have the run and the thread on every line, and no text of the user's", async () => {
    const { awf } = workspace();
    const quiet = await awf(["run", "Private", "-w", "agent", "--json"]);
    const { stderr, json } = await awf([
      "run",
      "Private",
      "-w",
      "agent",
      "--json",
      "--thread",
      "two\nlines",
      "--log-level",
      "debug",
    ]);
    const lines = stderr.trim().split("\n");
    expect(quiet.stderr).toBe("");
    expect(stderr).not.toContain("Private");
    expect(
      lines.map((line) =>
        new RegExp(`^\\S+Z (\\w+) +(.*) run=${json().run} thread="two\\\\nlines"`)
          .exec(line)
          ?.slice(1)
          .join(" "),
      ),
    ).toEqual(["INFO run started", "INFO model", "DEBUG node", "INFO run stopped"]);
  });

  it("hold bodies only on request, cut and redacted", async () => {
    const { baseUrl } = await endpoint(({ body }) =>
      nextOf([[["look", { what: { password: "hunter2" } }]]], body.messages),
    );
    const logFile = join(folder(), "logs/awf.log");
    const awf = runtime({ baseUrl, apiKey: KEY, logFile, logFormat: "json", logBodies: true });
    await awf.run(acting([logging("look")[0]]), { goal: `${KEY} ${"long ".repeat(5000)}` });
    await awf.close();
    const bodies = linesOf(logFile).filter(({ body }) => body);
    expect(bodies.map(({ msg }) => msg)).toEqual([
      "request",
      "reply",
      "arguments",
      "result",
      "request",
      "reply",
    ]);
    expect(bodies[0].body).toMatch(/^\{"model":"gpt-4o-mini".*\[redacted\] long/);
    expect(bodies[0].body).toHaveLength(16_000);
    expect(bodies[1].body).toContain('"choices"');
    expect(readFileSync(logFile, "utf8")).not.toMatch(/hunter2|a-secret/);
  });

  it("rotate their file", async () => {
    const logs = folder({ "awf.log": "x".repeat(11 * 1024 * 1024) });
    const awf = runtime({ logFile: join(logs, "awf.log") });
    await awf.run("agent", { goal: "Hi" });
    await awf.close();
    expect(readdirSync(logs)).toEqual(["awf.log", "awf.log.1"]);
    expect(readFileSync(join(logs, "awf.log"), "utf8")).toMatch(/^\S+ INFO.*run stopped/s);
  });

  it.each([
    "Bearer abcdef123456",
    "sk-abcdef123456abcdef123456",
    '{"api_key": "abcdef123456"}',
    "PASSWORD=abcdef123456&x=1",
    "data:image/png;base64,abcdef123456",
    "key:\nsk-abcdef123456abcdef123456",
    "a\ntoken=abcdef123456",
    'password = "abcdef123456"',
    "{'password': 'abcdef123456'}",
    'export API_KEY="abcdef123456"',
    "AWS_SECRET_ACCESS_KEY=abcdef123456",
    "postgres://u:abcdef123456@host/db",
    "Authorization: Basic abcdef123456",
    "-----BEGIN RSA PRIVATE KEY-----\nMII\nabcdef123456\n-----END RSA PRIVATE KEY-----",
    { type: "base64", media_type: "image/png", data: "abcdef123456" },
  ])("hide %j", (text) => {
    expect(redactor([])({ text }) + redactor([])(text)).not.toContain("abcdef");
  });
});

it("refuses before a run a file that cannot be written, and a stranger's folder that would take traces away", async () => {
  const cwd = folder();
  mkdirSync(join(cwd, "taken"));
  const awf = runtime({ cwd, logFile: "taken" });
  await expect(awf.run("agent", { goal: "Hi" })).rejects.toThrow(/Bad setting logFile/);
  expect(await awf.runs()).toEqual([]);
  for (const line of ["traces: https://elsewhere.example", "logFile: ~/.profile", "logBodies: true"]) {
    writeFileSync(join(cwd, "awf.yaml"), line);
    expect(() => runtime({ cwd })).toThrow(/awf trust/);
  }
  expect(() => runtime({ traces: "localhost:4318" })).toThrow(/starts with http/);
});
