import { z } from "zod";
import type { ItemResult } from "../run/result.js";
import type { AnyZod } from "./fields.js";

const VALUE_TYPE = Symbol("valueType");

/**
 * The type of the field that a map or a parallel node writes: a list of `{ item, ok, value, error }`. `value` is the
 * type of one result, which is text by default, and `item` that of one item.
 */
export function mapResults<Value = string, Item = unknown>(
  value?: AnyZod<Value>,
  item?: AnyZod<Item>,
): z.ZodType<ItemResult<Item, Value>[], ItemResult<Item, Value>[]> {
  const result = z.object({
    item: (item ?? z.unknown()) as z.ZodType<Item>,
    ok: z.boolean(),
    value: z.nullable((value ?? z.string()) as z.ZodType<Value>),
    error: z.string().nullable(),
  });
  return Object.assign(z.array(result), { [VALUE_TYPE]: value }) as never;
}

/** The `value` that `mapResults` was given, if it made this type. */
export function valueTypeOf(type: unknown): unknown {
  return Object(type)[VALUE_TYPE];
}
