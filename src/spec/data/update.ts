import { boundsOf, Unknown } from "../plan/unknown.js";
import type { Work } from "../schema.js";
import { type Scope, valueAt } from "../values.js";
import { type RenderText, render, renderJson } from "./template.js";

/** Applies the refinements of a field to a value that is set, or added to it. */
export type RefineAssigned = (value: unknown, field: string, isAdded: boolean) => unknown;

/** The changes that one step makes to the fields. The runtime and the plan both compute them here. */
export class StateUpdate {
  readonly writes: Record<string, unknown> = {};
  /** The lists that were only appended to, each with its one new element. */
  readonly appends: Record<string, unknown> = {};

  constructor(
    /** The fields, with the changes so far applied. */
    public scope: Scope,
    private readonly renderText: RenderText = render,
  ) {}

  /** Stores a result in the fields that `writes` or `appends` names. */
  store({ writes = [], appends }: Work, result: unknown): this {
    for (const field of writes)
      this.write(field, writes.length > 1 ? valueAt(result as Scope, field) : result);
    if (appends !== undefined) this.#append(appends, result);
    return this;
  }

  /** Applies `set` and `add`. Every template reads the fields as they were before this call. */
  assign({ set = {}, add = {} }: Pick<Work, "set" | "add">, refine: RefineAssigned = (value) => value): this {
    const { scope, renderText } = this;
    for (const [field, template] of Object.entries(set))
      this.write(field, refine(renderJson(template, scope, renderText), field, false));
    for (const [field, template] of Object.entries(add))
      this.#append(field, refine(renderJson(template, scope, renderText), field, true));
    return this;
  }

  write(field: string, value: unknown): void {
    this.writes[field] = value ?? null;
    delete this.appends[field];
    this.scope = { ...this.scope, [field]: value ?? null };
  }

  #append(field: string, value: unknown = null): void {
    const before = this.scope[field] ?? [];
    const list =
      before instanceof Unknown
        ? new Unknown(before.bytes + boundsOf([value]).bytes, before.length + 1)
        : [...(before as unknown[]), value];
    if (field in this.writes || field in this.appends) return this.write(field, list);
    this.appends[field] = value;
    this.scope = { ...this.scope, [field]: list };
  }
}
