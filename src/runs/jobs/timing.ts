import { Cron } from "croner";
import { z } from "zod";
import { AwfError, messageOf, nearest } from "../../spec/errors.js";
import type { Timing } from "../../spec/job.js";
import { intervalSeconds } from "../../spec/job.js";

/** The first tick after a time, or `null` if there is none. An interval is counted from `start`, so that it does not drift. */
export function tickAfter({ cron, every, at, timezone }: Timing, time: number, start: number): number | null {
  const pattern = cron ?? at?.replace(" ", "T") ?? "";
  if (every === undefined) return new Cron(pattern, { timezone }).nextRun(new Date(time))?.getTime() ?? null;
  const step = intervalSeconds(every) * 1000;
  return start + step * (Math.floor((time - start) / step) + 1);
}

const TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?$/;

/** The timing with its zone filled in, and its first tick. */
export function checkedTiming(given: Partial<Timing>): { timing: Timing; first: number } {
  const refuse = (message: string): never => {
    throw new AwfError("bad_input", message);
  };
  const { cron, every, at } = given;
  if ([cron, every, at].filter((one) => one !== undefined).length !== 1)
    refuse("A job takes one of cron, every and at.");
  if (at !== undefined && !(TIME.test(at) && z.iso.date().safeParse(at.slice(0, 10)).success))
    refuse(`"${at}" is not a time such as 2030-01-31T09:00.`);
  if (cron?.includes(":"))
    refuse(`"${cron}" is not a cron line such as "0 9 * * 1-5". A single time is given as at.`);
  const timing = { ...given, timezone: zoneOf(given.timezone) };
  let first: number | null;
  try {
    first = tickAfter(timing, Date.now(), Date.now());
  } catch (error) {
    const why = messageOf(error).replace(/^Cron\w+: /, "");
    return refuse(`"${cron ?? at}" cannot be read: ${why.replace(/\.?$/, ".")}`);
  }
  if (first !== null) return { timing, first };
  return refuse(
    at ? `${at} has passed in ${timing.timezone}.` : `The cron line "${cron}" never matches a date.`,
  );
}

function zoneOf(timeZone: string | undefined): string {
  try {
    const known = new Intl.DateTimeFormat("en", { timeZone }).resolvedOptions().timeZone;
    return timeZone ?? known;
  } catch {
    const meant = nearest(timeZone ?? "", Intl.supportedValuesOf("timeZone"));
    const advice = meant ? `Did you mean "${meant}"?` : "Give a name such as Europe/Oslo or UTC.";
    throw new AwfError("bad_input", `There is no time zone "${timeZone}". ${advice}`);
  }
}
