/** Exports spans. OpenTelemetry's packages are optional, so they are loaded only here. */

import { appendFileSync } from "node:fs";
import type { BasicTracerProvider, ReadableSpan, SpanExporter } from "@opentelemetry/sdk-trace-base";
import { missingPackageHandler } from "../files/optional-packages.js";
import { VERSION } from "../files/package.js";
import { proxyAgentFor } from "../net/proxy.js";
import type { TelemetrySink } from "./observer.js";
import type { Redact } from "./redact.js";
import { isUrl, type TelemetrySettings } from "./settings.js";
import { spansFor } from "./spans.js";
import { checkWritable } from "./writable.js";

const ifMissing = missingPackageHandler("OpenTelemetry");
const EXPORT_TIMEOUT_MS = 5000;
/** A map can end many thousands of spans between two exports, and the SDK drops those that do not fit. */
const BATCHES = { maxQueueSize: 200_000, maxExportBatchSize: 2000, scheduledDelayMillis: 1000 };

/** Without the `traces` setting, spans go to the host application's tracer provider, if it has one. */
export async function openTraces(
  { traces, traceContent }: TelemetrySettings,
  redact: Redact,
): Promise<TelemetrySink | undefined> {
  const api = await import("@opentelemetry/api").catch(traces ? ifMissing : () => undefined);
  if (!api) return undefined;
  const provider = traces === undefined ? undefined : await providerFor(traces);
  const privacy = { redact, withContent: traceContent === true };
  return {
    watch: (run) => spansFor(api, (provider ?? api.trace).getTracer("awf", VERSION), run, privacy),
    close: async () => provider?.shutdown().catch(() => {}),
  };
}

async function providerFor(target: string): Promise<BasicTracerProvider> {
  const sdk = await import("@opentelemetry/sdk-trace-base").catch(ifMissing);
  const resources = await import("@opentelemetry/resources").catch(ifMissing);
  const exporter = isUrl(target) ? await otlpExporter(new URL(target)) : fileExporter(target);
  const service = { "service.name": process.env.OTEL_SERVICE_NAME || "awf", "service.version": VERSION };
  return new sdk.BasicTracerProvider({
    resource: resources.defaultResource().merge(resources.resourceFromAttributes(service)),
    spanProcessors: [new sdk.BatchSpanProcessor(warnOnFirstFailure(exporter), BATCHES)],
  });
}

async function otlpExporter(url: URL): Promise<SpanExporter> {
  const { OTLPTraceExporter } = await import("@opentelemetry/exporter-trace-otlp-http").catch(ifMissing);
  if (url.pathname === "/") url.pathname = "/v1/traces";
  const agent = await proxyAgentFor(url);
  return new OTLPTraceExporter({
    url: url.href,
    httpAgentOptions: agent && (() => agent),
    timeoutMillis: EXPORT_TIMEOUT_MS,
    concurrencyLimit: BATCHES.maxQueueSize / BATCHES.maxExportBatchSize,
  });
}

function fileExporter(file: string): SpanExporter {
  checkWritable(file, "traces");
  const lineOf = (span: ReadableSpan): string => {
    const { name, parentSpanContext: parent, startTime, duration, status, attributes } = span;
    const { traceId, spanId } = span.spanContext();
    const ms = ([seconds, nanoseconds]: number[]): number => (seconds ?? 0) * 1000 + (nanoseconds ?? 0) / 1e6;
    const start = new Date(ms(startTime)).toISOString();
    return `${JSON.stringify({ traceId, spanId, parentSpanId: parent?.spanId, name, start, ms: ms(duration), status, attributes })}\n`;
  };
  return {
    export(spans, done) {
      try {
        appendFileSync(file, spans.map(lineOf).join(""));
        done({ code: 0 });
      } catch (error) {
        done({ code: 1, error: error as Error });
      }
    },
    shutdown: async () => {},
  };
}

/** Warns about the first failed export, because the SDK drops spans silently. */
function warnOnFirstFailure(exporter: SpanExporter): SpanExporter {
  let hasWarned = false;
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        const why = result.error?.message || "there was no answer";
        if (result.code !== 0 && !hasWarned) process.emitWarning(`awf could not send its traces: ${why}`);
        hasWarned ||= result.code !== 0;
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
