/** The endpoints that show where a run is, and steer it. */
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import type { Api } from "../api/api.js";
import { parseArguments } from "../api/arguments.js";
import { toSvg } from "../draw/diagram.js";
import type { OutputOf } from "../operations/all.js";
import { isLoadedInput } from "../spec/data/fields.js";
import { itemNameOf } from "../spec/data/items.js";
import { AwfError } from "../spec/errors.js";
import { asText, isEmpty, tryParseJson, valueAt } from "../spec/values.js";
import type { ListedCall } from "../store/runs/calls.js";
import type { StoredRequest } from "../store/runs/inbox.js";
import { type InputFor, inBackground, type Page, pageOfRows } from "./endpoint.js";
import { type FormValues, readCaps, withField } from "./form-values.js";
import { PAGE_SIZE } from "./limits.js";

const MAX_EDITED_LENGTH = 50_000;
/** How long a resume is watched, to see whether it stops again at once. */
const WATCH_MS = 1000;
const REMEMBERED_MAPS = 8;
const ALL = Number.MAX_SAFE_INTEGER;

interface ForkField {
  name: string;
  value: unknown;
  size: number;
  isText: boolean;
  isFixed: boolean;
  isBudget: boolean;
}

/** `item` is the name of the map's item that made the call. */
type NamedCall = ListedCall & { item?: string };
type LiveRun = OutputOf<"progress"> & { byModel: OutputOf<"usage"> };
type CallFilter = Pick<InputFor<"calls">, "run" | "node" | "kind" | "failed"> & { page?: number };

export class RunEndpoints {
  /** The items' names of the maps that were looked at last. Reading them takes a whole state. */
  readonly #itemNames = new Map<string, Promise<string[]>>();

  constructor(private readonly api: Api) {}

  async progress({ run }: { run: string }): Promise<LiveRun> {
    return {
      ...(await this.api.perform("progress", { run })),
      byModel: await this.api.perform("usage", { run, by: "model" }),
    };
  }

  async diagram({ run }: { run: string }): Promise<string> {
    return toSvg(await this.api.storedSpec(parseArguments(z.string(), run)));
  }

  /** The requests that have been answered, the latest first. */
  async answers({ run, page }: { run: string; page?: number }): Promise<Page<StoredRequest>> {
    const answered = (await this.api.runs.requests(parseArguments(z.string(), run))).filter(
      ({ answeredAt }) => answeredAt !== null,
    );
    return pageOfRows(
      answered.toSorted((a, b) => (b.answeredAt ?? 0) - (a.answeredAt ?? 0)),
      page,
    );
  }

  async calls({ page = 1, failed, ...filter }: CallFilter): Promise<Page<NamedCall>> {
    const { rows, total } = failed
      ? pageOfRows(await this.#failedCalls(filter), page)
      : await this.api
          .perform("calls", { ...filter, offset: (page - 1) * PAGE_SIZE, limit: PAGE_SIZE })
          .then(({ calls, total }) => ({ rows: calls, total }));
    return {
      total,
      rows: await Promise.all(
        rows.map(async (call) => ({ ...call, item: await this.#itemOf(filter.run, call.path) })),
      ),
    };
  }

  /** One attempt of a call, by its path and its time. A failure's path means the last call of that step. */
  async call({
    run,
    path,
    at,
  }: {
    run: string;
    path: string;
    at?: number;
  }): Promise<(OutputOf<"showCall"> & { listed: NamedCall; isReplaced: boolean; failure?: string }) | null> {
    const step = at === undefined ? path : path.replace(/\/[^/]*$/, "");
    const { calls } = await this.api.perform("calls", { run, step, limit: ALL });
    const listed = calls.findLast((call) => at === undefined || (call.path === path && call.at === at));
    if (!listed) return null;
    const { reply, result, error, ...asked } = await this.api.perform("showCall", { run, path: listed.path });
    // The journal keeps only the outcome of the latest attempt.
    const isReplaced = calls.findLast((call) => call.path === listed.path) !== listed;
    const { failures } = await this.api.perform("show", { run });
    const failure = failures.findLast((one) => listed.path.startsWith(`${one.path}/`))?.message;
    return {
      ...asked,
      ...(!isReplaced && { reply, result, error, failure }),
      listed: { ...listed, item: await this.#itemOf(run, listed.path) },
      isReplaced,
    };
  }

  /** Throws if the run stops again as it was, so that the page can say why. */
  async resume({
    caps,
    ...rest
  }: Omit<InputFor<"resume">, "caps"> & { caps: FormValues }): Promise<{ run: string }> {
    const before = await this.api.perform("progress", { run: rest.run });
    const active = this.api.begin("resume", { ...rest, caps: readCaps(caps) });
    const after = await Promise.race([active.result, active.stored.then(() => sleep(WATCH_MS))]).catch(
      (error: unknown) => Promise.reject(withField(error, caps)),
    );
    const isStuck =
      after &&
      after.status !== "waiting" &&
      after.code !== null &&
      after.code === before.code &&
      after.usage.attempts === before.usage.attempts;
    if (isStuck || after?.code === "missing")
      throw new AwfError("refused", `It has stopped again at once. ${after.reason}`);
    return { run: rest.run };
  }

  async cancel({ run }: { run: string }): Promise<void> {
    await this.api.perform("cancel", { run });
  }

  /** Has this process follow a run that waits for a batch, and go on when that has ended. */
  async collect({ run }: { run: string }): Promise<void> {
    await this.api.runs.joinOrResume(parseArguments(z.string(), run), 0).untilExecuting();
  }

  async fork({
    run,
    step,
    edits,
    caps,
  }: {
    run: string;
    step: string;
    edits: FormValues;
    caps: FormValues;
  }): Promise<{ run: string }> {
    const fields = await this.forkFields({ run, step });
    const valueOf = (field: string, text: string): unknown => {
      if (text.trim() === "") return null;
      const value = fields.find(({ name }) => name === field)?.isText ? text : tryParseJson(text);
      if (value === undefined) throw new AwfError("bad_input", "This is not valid JSON.", { field });
      return value;
    };
    const set = Object.fromEntries(Object.entries(edits).map(([name, text]) => [name, valueOf(name, text)]));
    return inBackground(this.api, "fork", { run, step, set, caps: readCaps(caps) });
  }

  /** The fields that a fork can edit. Values that came from files, or are too long for a form, are not sent. */
  async forkFields(given: InputFor<"state">): Promise<ForkField[]> {
    const { fields, budgets } = await this.api.perform("state", given);
    const { input, state } = await this.api.storedSpec(given.run);
    return Object.entries({ ...fields, ...budgets }).flatMap(([name, value]) => {
      const type = input[name] ?? state[name] ?? {};
      const size = asText(value).length;
      const isFixed = isLoadedInput(type) || size > MAX_EDITED_LENGTH;
      if (isLoadedInput(type) && isEmpty(value)) return [];
      const isBudget = Object.hasOwn(budgets, name);
      const isText = type.type === "string" || typeof value === "string";
      return [{ name, size, isBudget, isFixed, value: isFixed ? null : value, isText }];
    });
  }

  /** A reply that was empty or cut off was a good request, so the calls of failed steps count too. */
  async #failedCalls(filter: CallFilter): Promise<ListedCall[]> {
    const steps = new Set(
      (await this.api.perform("show", { run: filter.run })).failures.map(({ path }) => path),
    );
    const { calls } = await this.api.perform("calls", { ...filter, limit: ALL });
    return calls.filter(
      ({ state, path }) => state === "failed" || state === "lost" || steps.has(path.replace(/\/[^/]*$/, "")),
    );
  }

  async #itemOf(run: string, path: string): Promise<string | undefined> {
    const [, step, index] = /^([^/]+)\/(\d+)\//.exec(path) ?? [];
    if (step === undefined) return undefined;
    const key = `${run} ${step}`;
    const names = this.#itemNames.get(key) ?? this.#readItemNames(run, step).catch(() => []);
    this.#itemNames.set(key, names);
    for (const oldest of [...this.#itemNames.keys()].slice(0, -REMEMBERED_MAPS))
      this.#itemNames.delete(oldest);
    return (await names)[Number(index)];
  }

  async #readItemNames(run: string, step: string): Promise<string[]> {
    const { node, fields } = await this.api.perform("state", { run, step });
    const list = valueAt(fields, (await this.api.storedSpec(run)).nodes[node]?.map ?? "");
    return Array.isArray(list) ? list.map(itemNameOf) : [];
  }
}
