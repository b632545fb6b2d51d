import { z } from "zod";
import type { Profiles } from "../models/profile-loader.js";
import { rejectMisspeltProfile } from "../models/resolve-model.js";
import { threadSchema } from "../settings/run-context.js";
import { messageOf } from "../spec/errors.js";
import { RATE_LIMIT_NAMES, RateLimiter, type RateName, recentThreads } from "../store/rate-limits.js";
import { countOpenRequests, GROUPINGS, usageBy } from "../store/runs/usage.js";
import { diagnose } from "./doctor/doctor.js";
import { flag, type OperationDeps, operation } from "./operation.js";

const day = z.iso.date("expected a date such as 2026-01-31");
const port = z.int().min(1).max(65_535);

export interface Limits {
  /** The unanswered requests of all processes, and the limit for one process. */
  inFlight: { used: number; limit: number };
  /** Use in the last minute: overall, and for each recently active thread if threads have a limit. */
  rates: { name: RateName; thread?: string; used: number; limit: number | null }[];
  whenLimited: string;
  /** What this process has learnt of each endpoint. */
  endpoints: { endpoint: string; breaker: "open" | "closed"; pausedSeconds: number }[];
}

export interface ListedModel {
  /** `null` for the default model. */
  profile: string | null;
  provider?: string;
  model?: string;
  url?: string;
  contextTokens?: number;
  /** Set if the context window is unknown, so that `contextTokens` is only the default. */
  isAssumed?: true;
  /** Why the model cannot be used. */
  error?: string;
}

export const MODEL_OPERATIONS = {
  usage: operation({
    description: "Show the calls, tokens and dollars that runs have spent",
    input: z.strictObject({
      by: z
        .enum(GROUPINGS)
        .optional()
        .describe("What to group by. The default is agent with --run, and otherwise day"),
      since: day.optional().describe("The first day to count, as YYYY-MM-DD"),
      run: z.string().optional().describe("Count only this run"),
      thread: z.string().optional().describe("Count only this thread"),
      account: z.string().optional().describe("Count only this account"),
    }),
    async perform({ store }, { by, ...filter }) {
      if (filter.run !== undefined) await store.runs.get(filter.run);
      const rows = await usageBy(store.db, by ?? (filter.run === undefined ? "day" : "agent"), filter);
      // A deleted account still has its usage, so the name is checked only if there is none.
      if (rows.length === 0 && filter.account !== undefined) await store.accounts.get(filter.account);
      return rows;
    },
  }),

  limits: operation({
    description: "Show the request queue and the rate limits, with their current use",
    perform: limitsOf,
  }),

  models: operation({
    description: "List the default model and the profiles, which a run can name as its model",
    perform: ({ settings, models }) =>
      Promise.all(
        [undefined, ...Object.keys(settings.models.profiles)].map((name) => listModel(models.profiles, name)),
      ),
  }),

  setThreadModel: operation({
    description: "Set a thread's model. With no model, return the thread to the default",
    input: z.strictObject({
      thread: threadSchema,
      model: z.string().min(1).optional().describe("The name of a model or a profile"),
    }),
    args: ["thread", "model"],
    async perform({ store, settings }, { thread, model }) {
      rejectMisspeltProfile(settings.models, model);
      await store.threads.setModel(thread, model);
      const runs = await store.runs.list({ thread, limit: 1 });
      return { thread, model: model ?? null, isNew: runs.length === 0 };
    },
  }),

  doctor: operation({
    description: "Show each setting with its source, and test the store and each model",
    input: z.strictObject({
      discover: flag("Look for Ollama, LM Studio, vLLM and llama.cpp on their usual ports"),
      ports: z.array(port).max(20).optional().describe("Look on these loopback ports instead"),
    }),
    perform: (deps, input, { signal }) => diagnose(deps, input, signal),
  }),
};

async function listModel(profiles: Profiles, name: string | undefined): Promise<ListedModel> {
  const profile = name ?? null;
  try {
    const { model, window } = await profiles.for({ model: name }, "server");
    const { provider, url } = model;
    const listed = { profile, provider, model: model.name, url, contextTokens: window.tokens };
    return url && window.source === "assumed" ? { ...listed, isAssumed: true } : listed;
  } catch (error) {
    return { profile, error: messageOf(error) };
  }
}

async function limitsOf({ store, settings: { rates, policy }, models }: OperationDeps): Promise<Limits> {
  const row = async (name: RateName, thread?: string): Promise<Limits["rates"][number]> => ({
    name,
    thread,
    used: await new RateLimiter(store.db, rates, thread ?? "").used(name),
    limit: rates[name] ?? null,
  });
  const threads = await recentThreads(store.db);
  const running = await store.runs.list({ status: "running" });
  const open = await Promise.all(running.map(({ id }) => countOpenRequests(store.db, id)));
  const rows = RATE_LIMIT_NAMES.flatMap((name) => {
    if (!name.startsWith("thread")) return [row(name)];
    return rates[name] ? threads.map((thread) => row(name, thread)) : [];
  });
  return {
    inFlight: { used: open.reduce((sum, count) => sum + count, 0), limit: policy.maxInFlight },
    rates: await Promise.all(rows),
    whenLimited: policy.whenLimited,
    endpoints: models.endpoints.breakers.map(({ endpoint, isOpen, pausedUntil }) => ({
      endpoint,
      breaker: isOpen ? "open" : "closed",
      pausedSeconds: Math.max(0, Math.ceil((pausedUntil - Date.now()) / 1000)),
    })),
  };
}
