import { MODEL_DEFAULTS } from "../../models/limits.js";
import { proxiedFetch } from "../../net/proxy.js";
import { standaloneSearch } from "../../runs/memory/search.js";
import type { RunParts } from "../../runs/parts.js";
import { DEFAULT_MEMORY, DEFAULT_POLICY } from "../../settings/settings.js";
import { KEYS } from "../../settings/sources.js";
import { asText, isRecord, plural } from "../../spec/values.js";
import { parsePostgresUrl } from "../../store/postgres/address.js";
import { type Check, checked, checkModel } from "./models.js";

export interface Diagnosis {
  ok: boolean;
  settings: { name: string; value: string; source: string }[];
  checks: Check[];
  /** The servers that were found on this machine, each with the settings that would use it. */
  found?: { server: string; baseUrl: string; models: string[]; settings: string }[];
}

const LOCAL_SERVERS: Record<number, string> = {
  11434: "Ollama",
  1234: "LM Studio",
  8000: "vLLM",
  8080: "llama.cpp",
};
const LOOK_MS = 1500;

export async function diagnose(
  parts: RunParts,
  { discover, ports }: { discover?: boolean; ports?: number[] },
  signal: AbortSignal | undefined,
): Promise<Diagnosis> {
  const { defaultModel, profiles } = parts.settings.models;
  const store = await checked("store", async () => {
    await parts.store.db.verify();
    // What a server refused before is tried afresh, since the user may just have mended it.
    await parts.models.endpoints.clearCache();
    return "It can be read and written.";
  });
  const names = [...new Set([...Object.keys(profiles), ...(defaultModel.fallbacks ?? [])])].filter(
    (name) => name !== defaultModel.model,
  );
  const models = await Promise.all([undefined, ...names].map((name) => checkModel(parts, name, signal)));
  const wanted = ports ?? (discover ? Object.keys(LOCAL_SERVERS).map(Number) : undefined);
  const found = wanted && (await Promise.all(wanted.map(lookAt))).flat();
  const { embeddingModel, rerankModel } = parts.settings.memory;
  const search =
    (embeddingModel ?? rerankModel) ? [await checked("search", () => trySearch(parts, signal))] : [];
  const checks = [store, ...models.flat(), ...search];
  return { ok: checks.every(({ ok }) => ok), settings: await settingsOf(parts), checks, found };
}

async function trySearch(parts: RunParts, signal: AbortSignal | undefined): Promise<string> {
  const faults: string[] = [];
  const { ranker, path } = await standaloneSearch(parts, {
    signal,
    onEvent: (event) => event.type === "warning" && faults.push(event.message),
  });
  await ranker.warnOfUnusableModels();
  await ranker.embed(path, "test", []);
  await ranker.rerank(
    path,
    "test",
    ["one", "two"].map((text, id) => ({ id, text, heading: "", line: 1, corpus: "", owner: "" })),
  );
  if (faults.length > 0) throw new Error(faults.join(" "));
  return parts.settings.models.isOfflineOnly ? "It is offline, and goes by keyword." : "Its models answer.";
}

async function settingsOf({ settings, models: { profiles } }: RunParts): Promise<Diagnosis["settings"]> {
  const { home, namespace, models, sources } = settings;
  const { model, window, outputLimit } = (await profiles.for({}).catch(() => undefined)) ?? {};
  const defaults: Record<string, unknown> = {
    ...MODEL_DEFAULTS,
    ...DEFAULT_POLICY,
    ...DEFAULT_MEMORY,
    toolTimeout: settings.toolTimeout,
    home,
    namespace,
    provider: models.defaultModel.provider,
    baseUrl: model?.url,
    model: model?.name,
    contextTokens: window?.tokens,
    maxOutputTokens: outputLimit ?? MODEL_DEFAULTS.maxOutputTokens,
  };
  const profile: Record<string, unknown> = {
    ...models.profiles[models.defaultModel.model ?? ""],
    model: undefined,
  };
  return KEYS.map((name) => {
    if (name === "contextTokens" && window?.source === "server")
      return { name, value: asText(window.tokens), source: "the model's server" };
    const from = sources.find(({ values }) => values[name] !== undefined);
    const value = profile[name] ?? from?.values[name] ?? defaults[name];
    const shown =
      (name === "apiKey" || name === "serverToken") && value
        ? `(${plural(asText(value).length, "character")})`
        : name === "databaseUrl" && value
          ? parsePostgresUrl(asText(value)).name
          : isRecord(value)
            ? Object.keys(value).join(", ")
            : asText(value);
    return {
      name,
      value: shown,
      source:
        profile[name] !== undefined
          ? `models.${models.defaultModel.model}.${name}`
          : (from?.describe(name) ?? (value === undefined ? "not set" : "default")),
    };
  });
}

/** It sends no key, and takes only an answer in the form of OpenAI's list of models. */
async function lookAt(port: number): Promise<NonNullable<Diagnosis["found"]>> {
  const baseUrl = `http://127.0.0.1:${port}/v1`;
  const answer: unknown = await proxiedFetch(`${baseUrl}/models`, {
    signal: AbortSignal.timeout(LOOK_MS),
    redirect: "error",
  })
    .then((response) => response.json())
    .catch(() => undefined);
  if (!isRecord(answer) || !(Array.isArray(answer.data) || answer.object === "list")) return [];
  const ids = ((answer.data ?? []) as unknown[]).map((entry) => (isRecord(entry) ? asText(entry.id) : ""));
  // The line is meant to be pasted into a shell, so a name that is not plain is left out.
  const models = ids.filter((id) => /^[\w./:@+-]+$/.test(id));
  const model = models.find((id) => !/embed/i.test(id)) ?? "NAME";
  return [
    {
      server: LOCAL_SERVERS[port] ?? "A server",
      baseUrl,
      models,
      settings: `AWF_BASE_URL=${baseUrl} AWF_MODEL=${model}`,
    },
  ];
}
