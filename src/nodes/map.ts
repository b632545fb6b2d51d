import { AwfError, asAwfError, reachOf } from "../spec/errors.js";
import { nameOf } from "../spec/items.js";
import type { Failure, ItemResult } from "../spec/result.js";
import type { Work } from "../spec/schema.js";
import { asText, plural, valueAt } from "../spec/values.js";
import { holdBackFor } from "./hold-back.js";
import type { Executor, Services, Step } from "./step.js";

const DEFAULT_MAX_ITEMS = 1000;
const DEFAULT_CONCURRENCY = 10;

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
    let capped: AwfError | undefined;

    const runItem = async (index: number): Promise<void> => {
      const item = items[index];
      const name = nameOf(item, index);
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
        if (holdBack) harvest.bytes += Buffer.byteLength(asText(value));
      } catch (thrown) {
        const error = asAwfError(thrown);
        // The items after a capped one are still tried: the journal may have them, or they may be smaller.
        if (error.code === "cap") {
          capped = error;
          return;
        }
        if (!failsOneItem(error)) throw error;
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
      if (capped && (!holdBack || harvest.count === 0)) throw capped;
    } catch (error) {
      report.partial = results.filter((result) => result !== undefined);
      throw error;
    } finally {
      report.failures = [...failures].sort(([a], [b]) => a - b).map(([, failure]) => failure);
    }
    if (capped) {
      const left = items.length - harvest.count - failures.size;
      const message = `${left.toLocaleString("en")} of ${plural(items.length, "item")} did not run. ${capped.message}`;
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

/** After an error no new job starts. Those under way are paid for, so they finish before it is thrown. */
async function pool(
  jobs: number,
  size: number,
  signal: AbortSignal,
  run: (index: number) => Promise<void>,
): Promise<void> {
  const errors: unknown[] = [];
  let next = 0;
  const worker = async (): Promise<void> => {
    try {
      while (next < jobs && errors.length === 0) {
        signal.throwIfAborted();
        await run(next++);
      }
    } catch (error) {
      errors.push(error);
    }
  };
  await Promise.all(Array.from({ length: Math.min(size, jobs) }, worker));
  if (errors.length > 0) throw errors[0];
}
