import { z } from "zod";
import { Profiles } from "../models/profiles.js";
import { rejectMisspeltProfile } from "../models/resolve-model.js";
import { threadSchema } from "../settings/run-context.js";
import { messageOf } from "../spec/errors.js";
import { RATE_LIMIT_NAMES, RateLimiter, type RateName, recentThreads } from "../store/rate-limits.js";
import { countOpenRequests, GROUPINGS, usageBy } from "../store/runs/usage.js";
import { diagnose } from "./doctor/doctor.js";
import type { OperationParts } from "./operation.js";
import { operation } from "./operation.js";

const model = z.string().min(1).describe("A model's name");

export interface Limits {
  /** The requests of every process that have no answer yet, and how many one process allows. */
  inFlight: { used: number; limit: number };
  /** The last minute, overall and, where threads have a limit, for each that made a request in it. */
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
  /** Set where nothing gives the window, so that `contextTokens` is only the default. */
  isAssumed?: true;
  /** Why it cannot be used. */
  error?: string;
}

export const MODEL_OPERATIONS = {
  usage: operation({
    description: "Show calls, tokens and dollars, grouped",
    input: z.strictObject({
      by: z.enum(GROUPINGS).optional().describe("What to group by: agent for one run, and otherwise day"),
      since: z.iso
        .date("expected a date such as 2026-01-31")
        .optional()
        .describe("The first day to count, as YYYY-MM-DD"),
      run: z.string().optional().describe("Only this run"),
      thread: z.string().optional().describe("Only this thread"),
    }),
    args: [],
    async perform({ store }, { by, ...filter }) {
      if (filter.run !== undefined) await store.runs.get(filter.run);
      return usageBy(store.db, by ?? (filter.run === undefined ? "day" : "agent"), filter);
    },
  }),

  limits: operation({
    description: "Show the queue and the rate limits, with what is used of them",
    input: z.strictObject({}),
    args: [],
    perform: limitsOf,
  }),

  models: operation({
    description: "List the default model and the profiles, which a run can name as its model",
    input: z.strictObject({}),
    args: [],
    perform: ({ settings, models }) =>
      Promise.all(
        [undefined, ...Object.keys(settings.models.profiles)].map((name) => listModel(models.profiles, name)),
      ),
  }),

  setThreadModel: operation({
    description: "Give a thread a model of its own, or with none, take that away",
    input: z.strictObject({
      thread: threadSchema,
      model: model.optional().describe("A profile's or a model's name"),
    }),
    args: ["thread", "model"],
    async perform({ store, settings }, { thread, model }) {
      rejectMisspeltProfile(settings.models, model);
      await store.threads.setModel(thread, model);
      return {
        thread,
        model: model ?? null,
        isNew: (await store.runs.list({ thread, limit: 1 })).length === 0,
      };
    },
  }),

  doctor: operation({
    description: "Show each setting with its source, and test the store and what runs need of each model",
    input: z.strictObject({
      discover: z
        .boolean()
        .optional()
        .describe("Look for Ollama, LM Studio, vLLM and llama.cpp on their usual ports"),
      ports: z
        .array(z.int().min(1).max(65_535))
        .max(20)
        .optional()
        .describe("Look on these loopback ports instead"),
    }),
    args: [],
    perform: (parts, input, { signal }) => diagnose(parts, input, signal),
  }),
};

function listModel(profiles: Profiles, name: string | undefined): Promise<ListedModel> {
  const profile = name ?? null;
  return profiles.for({ model: name }, "server").then(
    ({ model: { provider, name: model, url }, window }) => ({
      profile,
      provider,
      model,
      url,
      contextTokens: window.tokens,
      ...(url && window.source === "assumed" && { isAssumed: true as const }),
    }),
    (error: unknown) => ({ profile, error: messageOf(error) }),
  );
}

async function limitsOf({
  store,
  settings: { rates, policy },
  models: { endpoints },
}: OperationParts): Promise<Limits> {
  const row = async (name: RateName, thread?: string): Promise<Limits["rates"][number]> => ({
    name,
    thread,
    used: await new RateLimiter(store.db, rates, thread ?? "").used(name),
    limit: rates[name] ?? null,
  });
  const threads = await recentThreads(store.db);
  const running = await store.runs.list({ status: "running" });
  const open = await Promise.all(running.map(({ id }) => countOpenRequests(store.db, id)));
  return {
    inFlight: { used: open.reduce((sum, count) => sum + count, 0), limit: policy.maxInFlight },
    rates: await Promise.all(
      RATE_LIMIT_NAMES.flatMap((name) =>
        name.startsWith("thread")
          ? (rates[name] ? threads : []).map((thread) => row(name, thread))
          : [row(name)],
      ),
    ),
    whenLimited: policy.whenLimited,
    endpoints: endpoints.breakers.map(({ endpoint, isOpen, pausedUntil }) => ({
      endpoint,
      breaker: isOpen ? "open" : "closed",
      pausedSeconds: Math.max(0, Math.ceil((pausedUntil - Date.now()) / 1000)),
    })),
  };
}
