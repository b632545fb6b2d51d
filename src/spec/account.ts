import { z } from "zod";
import { capsSchema, type Spend } from "./caps.js";

export const accountNameSchema = z.string().trim().min(1, "An account needs a name").max(200);

export const accountLimitsSchema = capsSchema.omit({ timeout: true }).extend({
  per: z
    .enum(["day", "month", "total"])
    .describe("The period that the limits apply to. Days and months start at midnight UTC"),
});

export type Period = z.output<typeof accountLimitsSchema>["per"];

type Amounts = Record<"calls" | "tokens" | "usd", number>;

/** A limit on what many runs spend together. */
export interface Account {
  name: string;
  per: Period;
  /** A limit that is not set is absent. */
  limits: Partial<Spend>;
  /** What counts against the limits in this period. That includes requests in flight, and those whose reply was lost. */
  spent: Amounts;
  /** The part of `spent` that requests with no reply have reserved. A deleted run's part is no longer told apart. */
  held: Omit<Amounts, "calls">;
  /** What is left of each limit that is set. */
  left: Partial<Amounts>;
  /** When the next period begins, in ms since 1970. `null` for `total`. */
  resetsAt: number | null;
}

const DAY_MS = 86_400_000;

/** The number of whole days from 1970 to this time, in UTC, so that all machines agree. */
export function dayOf(time: number): number {
  return Math.floor(time / DAY_MS);
}

/** The first day of the period that this time is in, and when the next period begins. */
export function periodAt(per: Period, time: number): { firstDay: number; resetsAt: number | null } {
  if (per === "total") return { firstDay: 0, resetsAt: null };
  if (per === "day") return { firstDay: dayOf(time), resetsAt: (dayOf(time) + 1) * DAY_MS };
  const date = new Date(time);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  return { firstDay: dayOf(Date.UTC(year, month)), resetsAt: Date.UTC(year, month + 1) };
}

export const PERIOD_WORDS: Record<Period, string> = { day: "a day", month: "a month", total: "in total" };
