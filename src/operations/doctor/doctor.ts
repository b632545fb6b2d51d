import { MODEL_DEFAULTS } from "../../models/limits.js";
import { proxiedFetch } from "../../net/proxy.js";
import type { RunDeps } from "../../runs/dependencies.js";
import { standaloneSearch } from "../../runs/memory/search.js";
import { DEFAULT_MEMORY } from "../../settings/settings.js";
import { SETTING_KEYS } from "../../settings/sources.js";
import { asText, isRecord, plural } from "../../spec/values.js";
import { parsePostgresUrl } from "../../store/postgres/address.js";
import { type Check, checkModel, runCheck } from "./models.js";

export interface Diagnosis {
  ok: boolean;
  settings: { name: string; value: string; source: string }[];
  checks: Check[];
  found?: LocalServer[];
}

/** A model server that was found on this machine, with the settings that would use it. */
type LocalServer = { server: string; baseUrl: string; models: string[]; settings: string };

const LOCAL_SERVERS: Record<number, string> = {
  11434: "Ollama",
  1234: "LM Studio",
  8000: "vLLM",
  8080: "llama.cpp",
};
const PROBE_MS = 1500;

export async function diagnose(
  deps: RunDeps,
  { discover, ports }: { discover?: boolean; ports?: number[] },
  signal: AbortSignal | undefined,
): Promise<Diagnosis> {
  const { defaultModel, profiles } = deps.settings.models;
  const store = await runCheck("store", async () => {
    await deps.store.db.verify();
    // Forget what the servers refused before, since the user may just have fixed it.
    await deps.models.endpoints.clearCache();
    return "The database can be read and written.";
  });
  const others = new Set([...Object.keys(profiles), ...(defaultModel.fallbacks ?? [])]);
  const names = [undefined, ...[...others].filter((name) => name !== defaultModel.model)];
  const models = await Promise.all(names.map((name) => checkModel(deps, name, signal)));
  const wanted = ports ?? (discover ? Object.keys(LOCAL_SERVERS).map(Number) : undefined);
  const found = wanted && (await Promise.all(wanted.map(probePort))).flat();
  const { embeddingModel, rerankModel } = deps.settings.memory;
  const checks = [store, ...models.flat()];
  if (embeddingModel ?? rerankModel) checks.push(await runCheck("search", () => trySearch(deps, signal)));
  return { ok: checks.every(({ ok }) => ok), settings: await settingsOf(deps), checks, found };
}

async function trySearch(deps: RunDeps, signal: AbortSignal | undefined): Promise<string> {
  const faults: string[] = [];
  const { ranker, path } = await standaloneSearch(deps, {
    signal,
    onEvent: (event) => event.type === "warning" && faults.push(event.message),
  });
  await ranker.warnOfUnusableModels();
  await ranker.tryModels(path);
  if (faults.length > 0) throw new Error(faults.join(" "));
  const isByKeyword = deps.settings.models.isOfflineOnly && !ranker.model && !ranker.reranks;
  return isByKeyword ? "awf is offline, so it searches by keyword." : "The search models work.";
}

async function settingsOf({ settings, models: { profiles } }: RunDeps): Promise<Diagnosis["settings"]> {
  const { home, namespace, models, sources } = settings;
  const { model, window, outputLimit } = (await profiles.for({}).catch(() => undefined)) ?? {};
  const defaults: Record<string, unknown> = {
    ...MODEL_DEFAULTS,
    ...settings.policy,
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
  const profileName = models.defaultModel.model;
  const profile: Record<string, unknown> = { ...models.profiles[profileName ?? ""], model: undefined };
  return SETTING_KEYS.map((name) => {
    if (name === "contextTokens" && window?.source === "server")
      return { name, value: asText(window.tokens), source: "the model's server" };
    const from = sources.find(({ values }) => values[name] !== undefined);
    const value = profile[name] ?? from?.values[name] ?? defaults[name];
    const source = from?.describe(name) ?? (value === undefined ? "not set" : "default");
    const isFromProfile = profile[name] !== undefined;
    return {
      name,
      value: showValue(name, value),
      source: isFromProfile ? `models.${profileName}.${name}` : source,
    };
  });
}

/** Formats a setting's value without revealing a secret. */
function showValue(name: string, value: unknown): string {
  const text = asText(value);
  if (value && (name === "apiKey" || name === "serverToken")) return `(${plural(text.length, "character")})`;
  if (value && name === "databaseUrl") return parsePostgresUrl(text).name;
  return isRecord(value) ? Object.keys(value).join(", ") : text;
}

/** Looks for a model server on a loopback port. It sends no key, and accepts only a list of models in OpenAI's format. */
async function probePort(port: number): Promise<LocalServer[]> {
  const baseUrl = `http://127.0.0.1:${port}/v1`;
  const request = proxiedFetch(`${baseUrl}/models`, {
    signal: AbortSignal.timeout(PROBE_MS),
    redirect: "error",
  });
  const answer: unknown = await request.then((response) => response.json()).catch(() => undefined);
  if (!isRecord(answer) || !(Array.isArray(answer.data) || answer.object === "list")) return [];
  const ids = ((answer.data ?? []) as unknown[]).map((entry) => (isRecord(entry) ? asText(entry.id) : ""));
  // The settings are meant to be pasted into a shell, so names with special characters are left out.
  const models = ids.filter((id) => /^[\w./:@+-]+$/.test(id));
  const model = models.find((id) => !/embed/i.test(id)) ?? "NAME";
  const settings = `AWF_BASE_URL=${baseUrl} AWF_MODEL=${model}`;
  return [{ server: LOCAL_SERVERS[port] ?? "A server", baseUrl, models, settings }];
}
