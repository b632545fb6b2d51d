import { AwfError, asAwfError, reachOf } from "../spec/errors.js";
import { nameOf } from "../spec/items.js";
import type { Failure, ItemResult } from "../spec/result.js";
import type { Work } from "../spec/schema.js";
import { asText, plural, valueAt } from "../spec/values.js";
import { holdBackFor } from "./hold-back.js";
import { pool } from "./pool.js";
import type { Executor, Services, Step } from "./step.js";

const DEFAULT_MAX_ITEMS = 1000;
const DEFAULT_CONCURRENCY = 10;
/** So many in a row mean that the endpoint is down. Going on could spend a whole cap on lost requests. */
const MAX_OUTAGES = 10;

/**
 * Runs `each` for every item on a pool of its own, as one LangGraph step. The journal makes each item resumable,
 * which costs far less than a LangGraph task for each.
 */
export function mapExecutor(work: Work, each: Executor, services: Services): Executor {
  const { gateway, signal, emit } = services;
  const save = work.save ? services.save : undefined;

  return async (step) => {
    const { node, scope, report } = step;
    const items = itemsOf(work, step);
    const harvest = { count: 0, bytes: 0 };
    const holdBack = work.reserve === undefined ? undefined : holdBackFor(work.reserve, harvest, gateway);
    const results = Array.from<ItemResult | undefined>({ length: items.length });
    const failures = new Map<number, Failure>();
    const names = save ? distinct(items.map(nameOf)) : [];
    /** What kept items from running, without being their fault. */
    let hindrance: AwfError | undefined;
    let outages = 0;

    const runItem = async (index: number): Promise<void> => {
      const item = items[index];
      const name = names[index] ?? nameOf(item, index);
      const path = `${step.path}/${index}`;
      try {
        const value = await each({
          node,
          path,
          scope: { ...scope, item },
          isItem: true,
          holdBack,
          report: { failures: [] },
        });
        if (save) await save(name, value);
        results[index] = { item, ok: true, value, error: null };
        harvest.count++;
        outages = 0;
        if (holdBack) harvest.bytes += Buffer.byteLength(asText(value));
      } catch (thrown) {
        const error = asAwfError(thrown);
        // The items after this one are still tried: the journal may have them, or they may be smaller.
        if (["cap", "diverged"].includes(error.code) || reachOf(error) === "person") {
          if (!hindrance || hindrance.code === "cap") hindrance = error;
          return;
        }
        if (!failsOneItem(error)) throw error;
        if (error.code === "unavailable" && ++outages >= MAX_OUTAGES && !gateway.parts.replay) throw error;
        results[index] = { item, ok: false, value: null, error: error.message };
        failures.set(index, { node, path, item: name, code: error.code, message: error.message });
      }
      const counts = { done: harvest.count, failed: failures.size, total: items.length };
      emit({ type: "item", node, item: name, ok: !failures.has(index), ...counts });
    };

    try {
      await pool(
        items.length,
        services.concurrency ?? work.concurrency ?? DEFAULT_CONCURRENCY,
        signal,
        runItem,
      );
      if (hindrance && !(hindrance.code === "cap" && holdBack && harvest.count > 0)) throw hindrance;
    } catch (error) {
      report.partial = results.filter((result) => result !== undefined);
      throw error;
    } finally {
      report.failures = [...failures].sort(([a], [b]) => a - b).map(([, failure]) => failure);
    }
    if (hindrance) {
      const left = items.length - harvest.count - failures.size;
      const message = `${left.toLocaleString("en")} of ${plural(items.length, "item")} did not run. ${hindrance.message}`;
      report.failures.push({ node, path: step.path, code: "cap", message });
    }
    return results.map(
      (result, index) => result ?? { item: items[index], ok: false, value: null, error: NOT_RUN },
    );
  };
}

const NOT_RUN = "It did not run: the cap was reached.";

function itemsOf({ map = "", maxItems = DEFAULT_MAX_ITEMS }: Work, { scope }: Step): readonly unknown[] {
  const items = valueAt(scope, map) ?? [];
  if (!Array.isArray(items)) throw new AwfError("bad_value", `"${map}" is not a list.`);
  if (items.length <= maxItems) return items;
  throw new AwfError(
    "too_many_items",
    `"${map}" has ${plural(items.length, "item")}, and maxItems is ${maxItems}.`,
  );
}

/** An outage or an overlong reply stops a lone step, but is no reason to drop the rest of a list. */
function failsOneItem(error: AwfError): boolean {
  return reachOf(error) === "step" || error.code === "unavailable" || error.code === "cut_off";
}

/** Numbers the names that are there more than once, so that each result has a file of its own. */
function distinct(names: string[]): string[] {
  const counts = new Map<string, number>();
  for (const name of names) counts.set(name.toLowerCase(), (counts.get(name.toLowerCase()) ?? 0) + 1);
  return names.map((name, index) =>
    counts.get(name.toLowerCase()) === 1 ? name : `${name} (item ${index + 1})`,
  );
}
