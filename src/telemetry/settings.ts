import { z } from "zod";

export const telemetrySchema = z
  .object({
    logLevel: z
      .enum(["debug", "info", "warn", "error", "silent"])
      .describe("The log level. Logging is off by default, and any other log setting turns it to info"),
    logFormat: z.enum(["text", "json"]).describe("The format of each log line"),
    logFile: z.string().min(1).describe("Log to this rotating file instead of stderr"),
    logBodies: z.boolean().describe("Also log requests, replies and tool arguments, truncated and redacted"),
    traces: z
      .string()
      .min(1)
      .refine(
        (given) => isUrl(given) || !/^\w{2,}:(\/\/|\d)|^[\d.]+:\d/.test(given),
        "expected a URL that starts with http:// or https://, or a file",
      )
      .describe("An OTLP endpoint, or a JSON Lines file, for OpenTelemetry spans"),
    traceContent: z.boolean().describe("Include prompts, replies and tool arguments in spans"),
  })
  .partial();

export interface TelemetrySettings extends z.output<typeof telemetrySchema> {
  /** Values to redact from every log and span. */
  secrets: string[];
}

export function isUrl(traces: string): boolean {
  return /^https?:\/\//.test(traces) && URL.canParse(traces);
}
