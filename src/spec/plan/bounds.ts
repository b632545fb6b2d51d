/** Combines values that a plan knows only in part. Each result is an upper bound on the run's real value. */
import { isDeepStrictEqual } from "node:util";
import { type JsonSchema, validatorOf } from "../data/fields.js";
import { placeholderPaths, render } from "../data/template.js";
import type { StateUpdate } from "../data/update.js";
import { mapValues } from "../objects.js";
import type { Spec, Work } from "../schema.js";
import { childListOf } from "../tables/child-list.js";
import { outputOf } from "../traverse.js";
import { exceededLimit, type Scope, valueAt } from "../values.js";
import { Tally } from "./tally.js";
import { boundsOf, isKnown, totalUnknownBytes, Unknown } from "./unknown.js";

/** The cost and the result of one way in which some work can end. */
export interface PlannedOutcome {
  tally: Tally;
  value: unknown;
}

/** The ending if the work succeeds and the ending if it fails. Either is unset if it is impossible. */
export interface PlannedOutcomes {
  ok?: PlannedOutcome;
  failed?: PlannedOutcome;
}

/** For a value larger than this, the plan tracks only its bounds. */
const MAX_TRACKED = { text: 1_000_000, parts: 1000, depth: 10 };
const ERROR_BYTES = 1000;
/** The bytes that an item's name and JSON keys add to its text. */
const ITEM_BYTES = 64;

export function renderBound(template: string, scope: Scope): string | Unknown {
  const text = render(template, scope);
  const values = placeholderPaths(template).map((path) => valueAt(scope, path));
  return isKnown(values) && text.length <= MAX_TRACKED.text
    ? text
    : new Unknown(Buffer.byteLength(text) + totalUnknownBytes(values));
}

/** The fields after `set` and `add`. A loop can keep growing a value, so large ones become bounds. */
export function assignBound(update: StateUpdate, work: Pick<Work, "set" | "add" | "appends">): Scope {
  const { scope } = update.assign(work);
  for (const field of Object.keys({ ...work.set, ...work.add }).concat(work.appends ?? [])) {
    if (exceededLimit(scope[field], MAX_TRACKED)) update.write(field, boundsOf(scope[field]));
  }
  return update.scope;
}

function hasDefaults(type: JsonSchema): boolean {
  return JSON.stringify({ ...type, default: undefined }).includes('"default"');
}

/** A result as the run would store it, with the defaults of its type filled in. */
export function parsedBound(value: unknown, type: JsonSchema = {}): unknown {
  if (!hasDefaults(type)) return value;
  return isKnown(value) ? validatorOf(type).safeParse(value).data : new Unknown();
}

export function mergeValueBounds(a: unknown, b: unknown): unknown {
  if (isDeepStrictEqual(a ?? null, b ?? null)) return a;
  const [first, second] = [boundsOf(a), boundsOf(b)];
  return new Unknown(Math.max(first.bytes, second.bytes), Math.max(first.length, second.length));
}

export function mergeScopeBounds(a: Scope, b: Scope): Scope {
  return mapValues({ ...a, ...b }, (_, name) => mergeValueBounds(a[name], b[name]));
}

export function mergeOutcomes(a?: PlannedOutcome, b?: PlannedOutcome): PlannedOutcome | undefined {
  return a && b ? { tally: a.tally.max(b.tally), value: mergeValueBounds(a.value, b.value) } : (a ?? b);
}

export function worstCaseTally({ ok, failed }: PlannedOutcomes): Tally {
  return (ok?.tally ?? Tally.NONE).max(failed?.tally ?? Tally.NONE);
}

/** A map's result for one item, given the endings of that item's work. */
export function itemOutcome(item: unknown, endings: PlannedOutcomes): PlannedOutcome {
  const { ok, failed } = endings;
  const value = failed
    ? { item, ok: new Unknown(5), value: boundsOf(ok?.value), error: new Unknown(ERROR_BYTES) }
    : { item, ok: true, value: ok?.value, error: null };
  return { tally: worstCaseTally(endings), value };
}

/** The bounds of a map's results, where `results` is repeated at most `copies` times. */
export class UnknownResults extends Unknown {
  /** An upper bound on the bytes of the `value` fields alone. */
  readonly valueBytes: number;

  constructor(results: unknown[], copies = 1) {
    const times = (amount: number): number => copies && copies * amount;
    super(times(boundsOf(results).bytes), times(results.length));
    const sizes = results.map((result) => boundsOf((result as Scope).value).bytes);
    this.valueBytes = times(sizes.reduce((sum, bytes) => sum + bytes, 0));
  }
}

export function listOutcome(items: PlannedOutcome[]): PlannedOutcome {
  const results = items.map(({ value }) => value);
  return {
    tally: items.reduce((sum, { tally }) => sum.beside(tally), Tally.NONE),
    value: isKnown(results) ? results : new UnknownResults(results),
  };
}

export function outputBound(spec: Spec, scope: Scope): unknown {
  const values = spec.output.map((name) => scope[name]);
  return isKnown(values) ? outputOf(spec, scope) : values.reduce(mergeValueBounds);
}

/** A called workflow's input, as `parseInput` would return it. */
export function inputBound({ input }: Spec, args: Scope): Scope {
  return mapValues(input, (type, name) => {
    const value = args[name] ?? type.default ?? undefined;
    // Parsing an object can fill in defaults, and an unknown value may turn out to be unset.
    if (hasDefaults(type))
      return new Unknown(Infinity, boundsOf(mergeValueBounds(value, type.default)).length);
    if (type.format !== "items")
      return value instanceof Unknown ? mergeValueBounds(value, type.default) : value;
    if (Array.isArray(value) && isKnown(value)) return childListOf(value, type);
    const { bytes, length } = boundsOf(value);
    return new Unknown(2 * bytes + ITEM_BYTES * length, length);
  });
}

/** Refinements are code that may change a value in any way, so nothing is known of the fields that have them. */
export function refinedBound({ refinements }: Spec, fields: object, scope: Scope): Scope {
  if (!refinements) return scope;
  const refined = Object.keys(fields).filter((name) => name in refinements);
  return { ...scope, ...Object.fromEntries(refined.map((name) => [name, new Unknown()])) };
}
