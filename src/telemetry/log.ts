import { basename, dirname } from "node:path";
import { type Logger, pino } from "pino";
import { createStream } from "rotating-file-stream";
import type { Act } from "../spec/run/probe.js";
import type { RunObserver, TelemetrySink } from "./observer.js";
import type { Redact } from "./redact.js";
import type { TelemetrySettings } from "./settings.js";
import { checkWritable } from "./writable.js";

const ROTATION = { size: "10M", rotate: 5 } as const;

export function openLog(settings: TelemetrySettings, redact: Redact): TelemetrySink {
  const { logLevel: level, logFormat, logFile, logBodies } = settings;
  if (logFile) checkWritable(logFile, "logFile");
  const file =
    logFile && createStream(basename(logFile), { path: dirname(logFile), mode: 0o600, ...ROTATION });
  if (file) file.on("error", (error) => process.emitWarning(`awf cannot write its log: ${error.message}`));
  const write = (line: string): boolean =>
    (file || process.stderr).write(logFormat === "json" ? line : formatAsText(JSON.parse(line)));
  const logger = pino(
    {
      level,
      base: { pid: process.pid },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    { write },
  );
  return {
    watch: ({ id, thread }) => watchFor(logger.child({ run: id, thread }), redact, logBodies),
    close: () => new Promise((resolve) => (file ? file.end(resolve) : resolve())),
  };
}

/** Formats a log record as a single line, even if its values contain newlines. */
function formatAsText({ time, level, msg, pid: _, ...fields }: Record<string, string>): string {
  const pairs = Object.entries(fields).map(
    ([name, value]) => `${name}=${/^[\w#/.:~-]+$/.test(value) ? value : JSON.stringify(value)}`,
  );
  return `${time} ${level?.toUpperCase().padEnd(5)} ${msg} ${pairs.join(" ")}\n`;
}

function subjectOf(act: Act): object {
  if (act.kind === "model") return { agent: act.agent, model: act.model };
  return act.kind === "node" ? { node: act.node } : { tool: act.tool };
}

function watchFor(log: Logger, redact: Redact, withBodies = false): RunObserver {
  return {
    probe(act) {
      const startedAt = performance.now();
      const { kind, path } = act;
      const body = (what: string, value: unknown): void => {
        if (withBodies && value !== undefined) log.info({ path, body: redact(value) }, what);
      };
      let isTapped = false;
      const tap = (direction: string, value: unknown): void => {
        isTapped = true;
        body(direction, value);
      };
      if (kind === "tool") body("arguments", act.args);
      return {
        tap: withBodies ? tap : undefined,
        end({ error, result, outcome, tokens, usd }) {
          if (kind === "model" && !isTapped) body("request", act.messages);
          if (!isTapped) body(kind === "model" ? "reply" : "result", result);
          const elapsed = Math.round(performance.now() - startedAt);
          const ms = kind === "approval" ? act.askedAt && Date.now() - act.askedAt : elapsed;
          const fields = { path, ...subjectOf(act), outcome, ms, ...tokens, usd };
          if (error)
            log.warn({ ...fields, code: error.code, error: redact(error.message) }, `${kind} failed`);
          else log[kind === "node" ? "debug" : "info"](fields, kind);
        },
      };
    },
    onEvent(event) {
      if (event.type === "start") {
        const { workflow, provider, resumed } = event;
        log.info({ workflow, provider }, resumed ? "run resumed" : "run started");
      } else if (event.type === "batch")
        log.info({ ids: event.ids, message: redact(event.message) }, "batch");
      else if (event.type === "warning" || event.type === "delay" || event.type === "outage")
        log.warn({ message: redact(event.message) }, event.type);
    },
    end(result) {
      if (!result) return log.warn("run taken over");
      const { status, code, reason, usage } = result;
      const level =
        status === "failed"
          ? "error"
          : status === "done" || status === "waiting" || code === "batch"
            ? "info"
            : "warn";
      // A waiting run's reason includes the tool call's arguments, so it is not logged.
      const why = reason && status !== "waiting" ? redact(reason) : undefined;
      log[level]({ status, code: code ?? undefined, reason: why, ...usage }, "run stopped");
    },
  };
}
