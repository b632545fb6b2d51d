import { z } from "zod";
import type { Caps } from "./caps.js";
import { rootFieldOf } from "./data/template.js";
import { type Guard, guardSchema, leafTestsOf } from "./guards.js";

const UNITS = { s: 1, m: 60, h: 3600, d: 86_400 };
const MAX_SECONDS = 366 * UNITS.d;

/** Converts an interval such as `15m` to seconds. Returns NaN if the interval is malformed. */
export function intervalSeconds(interval: string): number {
  const [, count, unit] = /^(\d+) ?([smhd])$/.exec(interval) ?? [];
  return Number(count) * UNITS[unit as keyof typeof UNITS];
}

export const conditionSchema = z
  .strictObject({
    tool: z.string().min(1),
    args: z.record(z.string(), z.json()).default({}),
    guard: guardSchema.refine(
      (guard) => leafTestsOf(guard).every(testsOnlyResult),
      'its guard tests the field "result", or a path in it such as "result.count"',
    ),
  })
  .describe(
    'What must hold before a run starts: {"tool": NAME, "args": {…}, "guard": {"field": "result.count", "gt": 0}}',
  );

function testsOnlyResult(test: Guard): boolean {
  const isResult = (path: string): boolean => rootFieldOf(path) === "result";
  if ("same" in test) return test.same.every(isResult);
  return "field" in test && isResult(test.field) && (typeof test.in !== "string" || isResult(test.in));
}

export const timingSchema = z
  .strictObject({
    cron: z.string().trim().min(1).max(200).describe('A cron line, such as "0 9 * * 1-5"'),
    every: z
      .string()
      .trim()
      .refine(
        (text) => intervalSeconds(text) >= 1 && intervalSeconds(text) <= MAX_SECONDS,
        "expected an interval from 1s to 366d, such as 30s, 15m, 2h or 1d",
      )
      .describe("An interval, such as 30s, 15m, 2h or 1d"),
    at: z.string().trim().min(1).max(40).describe("A single time, such as 2030-01-31T09:00"),
    timezone: z
      .string()
      .trim()
      .min(1)
      .describe("The time zone for --cron and --at, such as Europe/Oslo. By default, this machine's"),
    missed: z
      .enum(["once", "skip"])
      .describe(
        "Whether to run once (the default) or skip, after the job was due while no worker was running",
      ),
  })
  .partial();

export type Timing = z.output<typeof timingSchema> & { timezone: string };

/** The part of a job that is shown to users: what it runs, when, and under which caps and account. */
export interface JobDefinition extends Timing {
  workflow: string;
  goal: string;
  caps: Caps;
  account?: string;
  thread?: string;
  when?: z.output<typeof conditionSchema>;
}
