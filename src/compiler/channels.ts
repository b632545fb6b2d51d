import { BaseChannel, EmptyChannelError } from "@langchain/langgraph";
import { AppendedList } from "../store/runs/checkpointer.js";

/** A field that takes the last value written. Until then it has its initial value, which no checkpoint stores. */
export class Field extends BaseChannel {
  lc_graph_name = "Field";

  constructor(protected value: unknown) {
    super();
  }

  fromCheckpoint(stored?: unknown): this {
    return new Field(stored === undefined ? this.value : stored) as this;
  }

  update(values: unknown[]): boolean {
    if (values.length > 0) this.value = values.at(-1);
    return values.length > 0;
  }

  get(): unknown {
    if (this.value === undefined) throw new EmptyChannelError();
    return this.value;
  }

  override isAvailable(): boolean {
    return this.value !== undefined;
  }

  checkpoint(): unknown {
    return this.value;
  }
}

/** An update that replaces a list, where a plain array would append. It has the form that LangGraph's own reducers take. */
export function overwrite(list: unknown): object {
  return { __overwrite__: list };
}

/** A field that nodes append to. Its checkpoint says what was added, so that only that is stored. */
export class ListField extends Field {
  #isStored = false;
  #added: unknown[] | undefined;

  override fromCheckpoint(stored?: unknown): this {
    const field = new ListField(
      stored instanceof AppendedList ? stored.list : stored === undefined ? this.value : stored,
    );
    field.#isStored = stored !== undefined;
    return field as this;
  }

  /** One node runs at a time, so a step has at most one update. */
  override update([change]: unknown[]): boolean {
    if (change === undefined) return false;
    const isAppend = Array.isArray(change);
    this.#added = isAppend && this.#isStored && this.value !== null ? change : undefined;
    this.value = isAppend
      ? ((this.value ?? []) as unknown[]).concat(change)
      : Object.values(change as object)[0];
    this.#isStored = true;
    return true;
  }

  override checkpoint(): unknown {
    return this.#added ? new AppendedList(this.value as unknown[], this.#added) : this.value;
  }
}
