import { z } from "zod";
import { AwfError } from "../errors.js";
import { asText, isEmpty, isRecord, oneLine, plural } from "../values.js";

/** One thing to work on, read from a list that a user gave. */
export interface Item {
  /** Identifies the item in failures and file names: `notes/a.md`, `row 12`. */
  name: string;
  /** A name that carries meaning, such as a file name. Empty for rows and lines, whose numbers shift. */
  title: string;
  text: string;
  /** For an image among a goal's files, its data URL. */
  image?: string;
}

/** The type of an input that takes a list, or a path to one. Nodes see it as a list of `Item`. */
export const itemList = z.union([z.string(), z.array(z.unknown())]).meta({ format: "items" });

export function tooManyItems(list: string, count: number, maxItems: number): AwfError {
  const message = `"${list}" has ${plural(count, "item")}, and maxItems is ${maxItems}. Raise maxItems on the map, or give it fewer.`;
  return new AwfError("too_many_items", message);
}

/** A display name for an element of any list. */
export function itemNameOf(item: unknown, index: number): string {
  if (isRecord(item) && typeof item.name === "string") return item.name;
  return `item ${index + 1} (${oneLine(asText(item), 40)})`;
}

export function itemOf(value: unknown, name: string): Item {
  const hasNoText = value == null || (!isRecord(value) && isEmpty(value));
  return { name, title: "", text: hasNoText ? "" : asText(value).trim() };
}

export function isItem(value: unknown): value is Item {
  return isRecord(value) && Object.keys(value).join() === "name,title,text";
}

/** Converts the list passed to a called workflow into items. Only a run's own input may name a file. */
export function toChildItems(list: unknown): Item[] {
  if (!Array.isArray(list)) throw new AwfError("bad_input", "A called workflow takes its items as a list.");
  return list.map((value, index) => (isItem(value) ? value : itemOf(value, `item ${index + 1}`)));
}
