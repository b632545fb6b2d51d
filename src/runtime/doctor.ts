import { agent } from "../graphs/agent.js";
import { MODEL_DEFAULTS } from "../models/profile.js";
import { messageOf } from "../spec/errors.js";
import { asText, isRecord, plural } from "../spec/values.js";
import { addressOf } from "../store/postgres/address.js";
import { forgetQuirks } from "../store/quirks.js";
import type { Engine } from "./engine.js";
import { loneSeeker } from "./memory.js";
import { usageText } from "./report.js";
import { KEYS } from "./setting-sources.js";
import { DEFAULT_MEMORY, DEFAULT_POLICY } from "./settings.js";
import { start } from "./start.js";

export interface Diagnosis {
  ok: boolean;
  settings: { name: string; value: string; source: string }[];
  /** What was tested. For one that failed, `detail` names the fix. */
  checks: { name: string; ok: boolean; detail: string }[];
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
  engine: Engine,
  { discover, ports }: { discover?: boolean; ports?: number[] },
  signal: AbortSignal | undefined,
): Promise<Diagnosis> {
  const { usual, profiles } = engine.settings.models;
  const store = await checked("store", async () => {
    await engine.store.db.verify();
    // What a server refused before is tried afresh, since the user may just have mended it.
    await forgetQuirks(engine.store.db);
    return "It can be read and written.";
  });
  const names = [...new Set([...Object.keys(profiles), ...(usual.fallbacks ?? [])])].filter(
    (name) => name !== usual.model,
  );
  const models = await Promise.all(
    [undefined, ...names].map((name) =>
      checked(name ? `model ${name}` : "model", () => tryModel(engine, name, signal)),
    ),
  );
  const wanted = ports ?? (discover ? Object.keys(LOCAL_SERVERS).map(Number) : undefined);
  const found = wanted && (await Promise.all(wanted.map(lookAt))).flat();
  const { embeddingModel, rerankModel } = engine.settings.memory;
  const search =
    (embeddingModel ?? rerankModel) ? [await checked("search", () => trySearch(engine, signal))] : [];
  const checks = [store, ...models, ...search];
  return { ok: checks.every(({ ok }) => ok), settings: await settingsOf(engine), checks, found };
}

async function checked(name: string, test: () => Promise<string>): Promise<Diagnosis["checks"][number]> {
  return test().then(
    (detail) => ({ name, ok: true, detail }),
    (error: unknown) => ({ name, ok: false, detail: messageOf(error) }),
  );
}

/** One small request, as a run like any other, so that it is tried as a real one would be and counts in the usage. */
async function tryModel(
  engine: Engine,
  name: string | undefined,
  signal: AbortSignal | undefined,
): Promise<string> {
  const { model } = await engine.profiles.for({ model: name });
  if (model.provider === "offline") {
    if (engine.settings.models.staysOffline) return "The provider is set to offline, so no endpoint is used.";
    return name
      ? "It is offline."
      : "No endpoint is set, so awf works offline. Set AWF_BASE_URL, or try: awf doctor --discover";
  }
  const failures: string[] = [];
  const request = {
    workflow: agent({ system: "This is a test of the connection." }),
    input: { goal: "Reply with OK." },
  };
  const result = await start(
    engine,
    { ...request, detach: false, context: { model: name, caps: { timeout: 120 } } },
    {
      signal,
      onEvent: (event) => event.type === "delay" && failures.push(event.message.replace(/ Trying .*/, "")),
    },
  );
  if (result.usage.calls === 0)
    throw new Error(result.reason?.replace(/ (Try again|Go on) with.*/, "") ?? "");
  if (result.warnings.some((warning) => warning.includes("in its place")))
    throw new Error(failures.at(-1) ?? result.warnings[0]);
  return [
    `${model.name} answers at ${model.url ?? model.provider} (${usageText(result.usage)}).`,
    ...result.warnings,
  ].join(" ");
}

async function trySearch(engine: Engine, signal: AbortSignal | undefined): Promise<string> {
  const faults: string[] = [];
  const { ranker, path } = await loneSeeker(engine, {
    signal,
    onEvent: (event) => event.type === "warning" && faults.push(event.message),
  });
  await ranker.tellFaults();
  await ranker.embed(path, "test", []);
  await ranker.rerank(
    path,
    "test",
    ["one", "two"].map((text, id) => ({ id, text, heading: "", line: 1, corpus: "", owner: "" })),
  );
  if (faults.length > 0) throw new Error(faults.join(" "));
  return engine.settings.models.staysOffline ? "It is offline, and goes by keyword." : "Its models answer.";
}

async function settingsOf({ settings, profiles }: Engine): Promise<Diagnosis["settings"]> {
  const { home, namespace, models, sources } = settings;
  const { model, window } = await profiles.for({}).catch(() => ({ model: undefined, window: undefined }));
  const defaults: Record<string, unknown> = {
    ...MODEL_DEFAULTS,
    ...DEFAULT_POLICY,
    ...DEFAULT_MEMORY,
    toolTimeout: settings.toolTimeout,
    home,
    namespace,
    provider: models.usual.provider,
    baseUrl: model?.url,
    model: model?.name,
    contextTokens: window?.tokens,
  };
  const profile: Record<string, unknown> = { ...models.profiles[models.usual.model ?? ""], model: undefined };
  return KEYS.map((name) => {
    const from = sources.find(({ values }) => values[name] !== undefined);
    const value = profile[name] ?? from?.values[name] ?? defaults[name];
    const shown =
      (name === "apiKey" || name === "serverToken") && value
        ? `(${plural(asText(value).length, "character")})`
        : name === "databaseUrl" && value
          ? addressOf(asText(value)).name
          : isRecord(value)
            ? Object.keys(value).join(", ")
            : asText(value);
    return {
      name,
      value: shown,
      source:
        profile[name] !== undefined
          ? `models.${models.usual.model}.${name}`
          : (from?.describe(name) ?? (value === undefined ? "not set" : "default")),
    };
  });
}

/** It sends no key, and takes only an answer in the form of OpenAI's list of models. */
async function lookAt(port: number): Promise<NonNullable<Diagnosis["found"]>> {
  const baseUrl = `http://127.0.0.1:${port}/v1`;
  const answer: unknown = await fetch(`${baseUrl}/models`, {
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
