import { itemNameOf, tooManyItems } from "../spec/data/items.js";
import { AwfError } from "../spec/errors.js";
import type { WorkByKind } from "../spec/kinds.js";
import { extend } from "../spec/objects.js";
import { DEFAULTS } from "../spec/schema.js";
import { asText, valueAt } from "../spec/values.js";
import { fanOut } from "./fan-out/fan-out.js";
import { holdBackFor } from "./fan-out/reserve.js";
import { type Executor, type ExecutorDeps, newProgress, type Step } from "./step.js";

/** Does the same work for every item of a list. */
export function mapExecutor({ work, services, inner }: ExecutorDeps<"map">): Executor {
  const each = inner(work.each);
  const save = work.save ? services.save : undefined;

  return (step) => {
    const items = itemsOf(work, step);
    const names = save ? uniqueNames(items.map(itemNameOf)) : [];
    const soFar = { count: 0, bytes: 0 };
    const holdBack =
      typeof work.reserve === "number" ? holdBackFor(work.reserve, soFar, services.gateway) : step.holdBack;

    return fanOut({ work, services, step }, items, (index) => {
      const item = items[index];
      const name = names[index] ?? itemNameOf(item, index);
      const scope = extend(step.scope, { item });
      const path = `${step.path}/${index}`;
      const itemStep = { ...step, path, scope, isItem: true, holdBack, progress: newProgress() };
      const run = async (): Promise<unknown> => {
        const value = await each(itemStep);
        if (save) await save(name, value);
        soFar.count++;
        if (holdBack) soFar.bytes += Buffer.byteLength(asText(value));
        return value;
      };
      return { name, step: itemStep, run };
    });
  };
}

function itemsOf({ map, maxItems = DEFAULTS.maxItems }: WorkByKind["map"], { scope }: Step): unknown[] {
  const items = valueAt(scope, map) ?? [];
  if (!Array.isArray(items)) throw new AwfError("bad_value", `"${map}" is not a list.`);
  if (items.length <= maxItems) return items;
  throw tooManyItems(map, items.length, maxItems);
}

/** Adds a number to duplicate names, so that each result has a file of its own. */
function uniqueNames(names: string[]): string[] {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name.toLowerCase(), (counts.get(name.toLowerCase()) ?? 0) + 1);
  return names.map((name, index) =>
    counts.get(name.toLowerCase()) === 1 ? name : `${name} (item ${index + 1})`,
  );
}
