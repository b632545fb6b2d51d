import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { isKnown, Unknown } from "./plan/unknown.js";
import { isEmpty, type Json, type Scope, valueAt } from "./values.js";

/** Trips left on each budget. */
export type Budgets = Readonly<Record<string, number>>;

interface Range {
  lt?: number;
  gt?: number;
}

interface FieldGuard<Path> extends Range {
  field: Path;
  is?: Json;
  /** Values, or a field that lists them. */
  in?: readonly Json[] | Path;
  empty?: boolean;
  length?: number | Range;
}

/** A test on typed fields or budgets. Several tests on one field must all hold. */
export type Guard<Path extends string = string, Budget extends string = string> =
  | FieldGuard<Path>
  | { same: readonly [Path, Path] }
  | ({ left: Budget } & Range)
  | { all: readonly Guard<Path, Budget>[] }
  | { any: readonly Guard<Path, Budget>[] }
  | { not: Guard<Path, Budget> };

/** The other keys that each kind of guard allows. */
const ALLOWED_KEYS: Record<string, string[]> = {
  field: ["is", "in", "lt", "gt", "empty", "length"],
  left: ["lt", "gt"],
  same: [],
  all: [],
  any: [],
  not: [],
};

const range = {
  lt: z.number().describe("A number below this"),
  gt: z.number().describe("A number above this"),
};

export const guardSchema: z.ZodType<Guard> = z
  .lazy(() =>
    z
      .strictObject({
        field: z.string().describe("The field to test"),
        is: z.json().describe("It equals this"),
        in: z
          .union([z.array(z.json()), z.string()])
          .describe("It is among these values, or in this list field"),
        empty: z.boolean().describe("It is unset, blank, or an empty list or object"),
        length: z
          .union([z.number(), z.strictObject(range).partial()])
          .describe("Its text or list has this length"),
        ...range,
        same: z.tuple([z.string(), z.string()]).describe("These two fields are equal"),
        left: z.string().describe("This budget is not empty"),
        all: z.array(guardSchema).describe("All of these hold"),
        any: z.array(guardSchema).describe("One of these holds"),
        not: guardSchema,
      })
      .partial()
      .refine(
        isWellFormed,
        "a guard is a field with is, in, lt, gt, empty or length; or one of same, left, all, any and not",
      ),
  )
  .meta({ id: "guard", description: "A test on fields or budgets" }) as z.ZodType<Guard>;

function isWellFormed(guard: object): boolean {
  const keys = Object.keys(guard);
  const kind = keys.find((key) => key in ALLOWED_KEYS) ?? "";
  const tests = keys.filter((key) => key !== kind);
  if (!(kind in ALLOWED_KEYS) || (kind === "field" && tests.length === 0)) return false;
  return tests.every((key) => ALLOWED_KEYS[kind]?.includes(key));
}

/** Undefined if the answer depends on a value that is unknown while planning. */
type Truth = boolean | undefined;

export function evaluateGuard(guard: Guard, scope: Scope, left: Budgets): Truth {
  if ("all" in guard) return all(guard.all.map((part) => evaluateGuard(part, scope, left)));
  if ("any" in guard) return any(guard.any.map((part) => evaluateGuard(part, scope, left)));
  if ("not" in guard) return not(evaluateGuard(guard.not, scope, left));
  if ("same" in guard) return equal(valueAt(scope, guard.same[0]), valueAt(scope, guard.same[1]));
  if ("left" in guard) return within(left[guard.left], hasRange(guard) ? guard : { gt: 0 });

  const value = valueAt(scope, guard.field);
  if (value instanceof Unknown) return undefined;
  const length = typeof value === "string" || Array.isArray(value) ? value.length : 0;
  return all([
    guard.is === undefined || equal(value, guard.is),
    guard.in === undefined ||
      isAmong(value, typeof guard.in === "string" ? valueAt(scope, guard.in) : guard.in),
    guard.empty === undefined || isEmpty(value) === guard.empty,
    !hasRange(guard) || within(value, guard),
    guard.length === undefined ||
      (typeof guard.length === "number" ? length === guard.length : within(length, guard.length)),
  ]);
}

function all(truths: Truth[]): Truth {
  return truths.includes(false) ? false : truths.includes(undefined) ? undefined : true;
}

function any(truths: Truth[]): Truth {
  return not(all(truths.map(not)));
}

function not(truth: Truth): Truth {
  return truth === undefined ? undefined : !truth;
}

function equal(a: unknown, b: unknown): Truth {
  return isKnown(a) && isKnown(b) ? isDeepStrictEqual(a ?? null, b ?? null) : undefined;
}

function isAmong(value: unknown, list: unknown): Truth {
  if (list instanceof Unknown) return undefined;
  return Array.isArray(list) && any(list.map((choice) => equal(value, choice)));
}

function hasRange({ lt, gt }: Range): boolean {
  return lt !== undefined || gt !== undefined;
}

function within(value: unknown, { lt = Infinity, gt = -Infinity }: Range): boolean {
  return typeof value === "number" && value < lt && value > gt;
}

/** The leaf tests of a guard, without the `all`, `any` and `not` that combine them. */
export function leafTestsOf(
  guard: Guard,
): Exclude<Guard, { all: unknown } | { any: unknown } | { not: unknown }>[] {
  if ("all" in guard) return guard.all.flatMap(leafTestsOf);
  if ("any" in guard) return guard.any.flatMap(leafTestsOf);
  return "not" in guard ? leafTestsOf(guard.not) : [guard];
}

/** A guard in words, for the route log and for diagrams. */
export function describeGuard(guard: Guard): string {
  const part = (inner: Guard): string =>
    "all" in inner || "any" in inner ? `(${describeGuard(inner)})` : describeGuard(inner);
  if ("all" in guard) return guard.all.map(part).join(" and ");
  if ("any" in guard) return guard.any.map(part).join(" or ");
  if ("not" in guard) return `not (${describeGuard(guard.not)})`;
  if ("same" in guard) return guard.same.join(" equals ");
  const bounds = ({ lt, gt }: Range): string[] => [
    ...(gt === undefined ? [] : [`above ${gt}`]),
    ...(lt === undefined ? [] : [`below ${lt}`]),
  ];
  if ("left" in guard) return `${guard.left} is ${bounds(guard).join(" and ") || "not spent"}`;
  const { length } = guard;
  const tests = [
    guard.is !== undefined && JSON.stringify(guard.is),
    guard.in !== undefined && `in ${typeof guard.in === "string" ? guard.in : JSON.stringify(guard.in)}`,
    guard.empty !== undefined && (guard.empty ? "empty" : "not empty"),
    ...bounds(guard),
    length !== undefined && `${typeof length === "number" ? length : bounds(length).join(" and ")} long`,
  ];
  return `${guard.field} is ${tests.filter(Boolean).join(" and ")}`;
}
