import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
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
  in?: readonly Json[];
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

const range = { lt: z.number().optional(), gt: z.number().optional() };

export const guardSchema: z.ZodType<Guard> = z.lazy(() =>
  z.union(
    [
      z
        .strictObject({
          field: z.string(),
          is: z.json().optional(),
          in: z.array(z.json()).optional(),
          empty: z.boolean().optional(),
          length: z.union([z.number(), z.strictObject(range)]).optional(),
          ...range,
        })
        .refine((guard) => Object.keys(guard).length > 1, "add a test: is, in, lt, gt, empty or length"),
      z.strictObject({ same: z.tuple([z.string(), z.string()]) }),
      z.strictObject({ left: z.string(), ...range }),
      z.strictObject({ all: z.array(guardSchema) }),
      z.strictObject({ any: z.array(guardSchema) }),
      z.strictObject({ not: guardSchema }),
    ],
    "a guard is a field with is, in, lt, gt, empty or length; or one of same, left, all, any and not",
  ),
);

export function holds(guard: Guard, scope: Scope, left: Budgets): boolean {
  if ("all" in guard) return guard.all.every((part) => holds(part, scope, left));
  if ("any" in guard) return guard.any.some((part) => holds(part, scope, left));
  if ("not" in guard) return !holds(guard.not, scope, left);
  if ("same" in guard) return equal(valueAt(scope, guard.same[0]), valueAt(scope, guard.same[1]));
  if ("left" in guard) return within(left[guard.left], hasRange(guard) ? guard : { gt: 0 });
  return fieldHolds(guard, valueAt(scope, guard.field));
}

function fieldHolds(guard: FieldGuard<string>, value: unknown): boolean {
  if (guard.is !== undefined && !equal(value, guard.is)) return false;
  if (guard.in && !guard.in.some((choice) => equal(value, choice))) return false;
  if (guard.empty !== undefined && isEmpty(value) !== guard.empty) return false;
  if (hasRange(guard) && !within(value, guard)) return false;
  if (guard.length === undefined) return true;
  const length = typeof value === "string" || Array.isArray(value) ? value.length : 0;
  return typeof guard.length === "number" ? length === guard.length : within(length, guard.length);
}

function equal(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(a ?? null, b ?? null);
}

function hasRange({ lt, gt }: Range): boolean {
  return lt !== undefined || gt !== undefined;
}

function within(value: unknown, { lt = Infinity, gt = -Infinity }: Range): boolean {
  return typeof value === "number" && value < lt && value > gt;
}

/** The field paths and budgets that a guard reads. */
export function readsOf(guard: Guard): ({ path: string } | { budget: string })[] {
  if ("all" in guard) return guard.all.flatMap(readsOf);
  if ("any" in guard) return guard.any.flatMap(readsOf);
  if ("not" in guard) return readsOf(guard.not);
  if ("same" in guard) return guard.same.map((path) => ({ path }));
  return ["left" in guard ? { budget: guard.left } : { path: guard.field }];
}
