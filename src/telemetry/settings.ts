import { z } from "zod";

export const telemetrySchema = z
  .object({
    logLevel: z
      .enum(["debug", "info", "warn", "error", "silent"])
      .describe("What to log. By default nothing, or info with any other log setting"),
    logFormat: z.enum(["text", "json"]).describe("The form of a log's lines"),
    logFile: z.string().min(1).describe("A rotating file to log to, in place of stderr"),
    logBodies: z.boolean().describe("Log requests, replies and tools' arguments too, cut and redacted"),
    traces: z
      .string()
      .min(1)
      .refine(
        (given) => isUrl(given) || !/^\w{2,}:(\/\/|\d)|^[\d.]+:\d/.test(given),
        "expected a URL that starts with http:// or https://, or a file",
      )
      .describe("An OTLP endpoint, or a JSON Lines file, for OpenTelemetry spans"),
    traceContent: z.boolean().describe("Put prompts, replies and tools' arguments into spans"),
  })
  .partial();

export interface TelemetrySettings extends z.output<typeof telemetrySchema> {
  /** Values to redact from every log and span. */
  secrets: string[];
}

export function isUrl(traces: string): boolean {
  return /^https?:\/\//.test(traces) && URL.canParse(traces);
}
