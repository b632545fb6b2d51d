/** Queries a server about a model, mainly for its context window, often far below the model's maximum. */
import { setTimeout as sleep } from "node:timers/promises";
import { isPrivateHost } from "../net/addresses.js";
import { proxiedFetch } from "../net/proxy.js";
import { withTimeout } from "../spec/async.js";
import { nearest } from "../spec/errors.js";
import {
  asText,
  clip,
  isEmpty,
  isRecord,
  oneLine,
  type Scope,
  tryParseJson,
  valueAt,
} from "../spec/values.js";
import { parseCount } from "./providers/shared/finish-and-usage.js";
import type { Quirk } from "./quirks.js";

/** Servers that run models themselves. Those with `cutsPrompts` silently truncate a long prompt. */
export const SERVERS = {
  Ollama: { cutsPrompts: true, raiseWindow: "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH" },
  "LM Studio": { cutsPrompts: true, raiseWindow: "Load the model with a larger context length" },
  "llama.cpp": { cutsPrompts: false, raiseWindow: "Start llama-server with a larger --ctx-size" },
  vLLM: { cutsPrompts: false, raiseWindow: "Start vLLM with a larger --max-model-len" },
  SGLang: { cutsPrompts: false, raiseWindow: "Start SGLang with a larger --context-length" },
};

/** What a server reports about one model. A proxy to another provider reports little or nothing. */
export interface ServerInfo {
  server?: keyof typeof SERVERS;
  /** The model runs on this machine or in a private network, so its requests cost nothing. */
  isLocal?: boolean;
  window?: number;
  isReasoningModel?: boolean;
  lacks?: Quirk[];
  /** The model's default temperature, if the server only applies it when the request includes it. */
  temperature?: number;
  /** The models that the server lists, if the requested one is not among them. */
  otherModels?: string[];
  /** The query failed, so no other field is set. */
  isUnreachable?: boolean;
}

export interface ServerInfoRequest {
  /** The URL that `/models` is under. It usually ends in `/v1`. */
  base: string;
  model: string;
  apiKey?: string;
  /** Ollama knows a model's window only once it has loaded the model, which takes time and memory. */
  mayLoad: boolean;
}

const QUERY_TIMEOUT_MS = 5000;
const LOAD_TIMEOUT_MS = 120_000;
/** Ollama's native default. Its OpenAI-compatible routes use 1 instead, ignoring the model's setting. */
const OLLAMA_TEMPERATURE = 0.8;

/** Requests a path from the server's root, with POST if there is a body. Returns `{}` if it finds no JSON. */
type ServerQuery = (path: string, body?: object, ms?: number) => Promise<Scope>;

/** Throws if the server is down or not ready. These requests generate no text and cost nothing. */
export async function fetchServerInfo(inquiry: ServerInfoRequest, signal: AbortSignal): Promise<ServerInfo> {
  const { base, model, apiKey } = inquiry;
  const root = base.replace(/\/v1$/, "");
  const ask: ServerQuery = (path, body, ms = QUERY_TIMEOUT_MS) =>
    withTimeout(ms, signal, (own) => fetchJson(`${root}${path}`, own, apiKey, body));
  const models = listAt(await listModels(() => ask(`${base.slice(root.length)}/models`), inquiry), "data");
  const entry = models.find(({ id }) => id === model);
  // llama.cpp accepts any model name. On other servers, one model's entry says nothing about another.
  const isLoneLlamaCpp = models.length === 1 && models[0]?.owned_by === "llamacpp";
  const owner = isLoneLlamaCpp ? "llamacpp" : entry?.owned_by;

  let served: ServerInfo = {
    window: parseCount(entry?.max_model_len ?? entry?.max_input_tokens ?? entry?.context_length),
  };
  if (owner === "vllm") served.server = "vLLM";
  else if (owner === "sglang") served.server = "SGLang";
  else if (owner === "llamacpp") served = await queryLlamaCpp(ask, inquiry);
  else if (owner === "organization_owner") served = await queryLmStudio(ask, inquiry);
  else if (Array.isArray((await ask("/api/ps")).models)) served = await queryOllama(ask, inquiry);
  const isUnknown = !entry && !served.server && models.length > 0;
  const names = isUnknown ? models.map(({ id }) => oneLine(asText(id), 100)) : undefined;
  return {
    ...served,
    otherModels: names?.map((name) => name.replace(/:latest$/, "")),
    window: served.window || undefined,
    isLocal: served.server && isPrivateHost(new URL(base)),
  };
}

/** Polls while llama.cpp loads its model, so that a run can start right after the server does. */
async function listModels(list: () => Promise<Scope>, { mayLoad }: ServerInfoRequest): Promise<Scope> {
  const deadline = performance.now() + (mayLoad ? LOAD_TIMEOUT_MS : 0);
  for (;;) {
    try {
      return await list();
    } catch (error) {
      if (!(error as { isLoading?: boolean }).isLoading || performance.now() > deadline) throw error;
      await sleep(250);
    }
  }
}

export function unlistedModelHint({ otherModels }: ServerInfo, model: string): string | undefined {
  if (!otherModels) return undefined;
  const suggestion = nearest(model, otherModels);
  const hint = suggestion ? `Did you mean "${suggestion}"?` : `It has ${clip(otherModels.join(", "), 200)}.`;
  return `The server does not list the model "${model}". ${hint}`;
}

async function queryLlamaCpp(ask: ServerQuery, { model, mayLoad }: ServerInfoRequest): Promise<ServerInfo> {
  // The query matters to a server that routes between several models.
  const query = new URLSearchParams({ model, autoload: String(mayLoad) }).toString();
  const props = await ask(`/props?${query}`, undefined, mayLoad ? LOAD_TIMEOUT_MS : QUERY_TIMEOUT_MS);
  // llama.cpp silently drops tools and tool calls if the model's chat template does not support them.
  const abilities = ["supports_tools", "supports_tool_calls"].map((key) =>
    valueAt(props, `chat_template_caps.${key}`),
  );
  return {
    server: "llama.cpp",
    window: parseCount(valueAt(props, "default_generation_settings.n_ctx")),
    lacks: abilities.includes(false) ? ["tools"] : [],
  };
}

async function queryLmStudio(ask: ServerQuery, { model }: ServerInfoRequest): Promise<ServerInfo> {
  const loaded = listAt(await ask("/api/v1/models"), "models").flatMap((entry) =>
    listAt(entry, "loaded_instances").filter(({ id }) => id === model || entry.key === model),
  );
  return { server: "LM Studio", window: parseCount(valueAt(loaded[0] ?? {}, "config.context_length")) };
}

async function queryOllama(ask: ServerQuery, { model, mayLoad }: ServerInfoRequest): Promise<ServerInfo> {
  const details = await ask("/api/show", { model });
  if (isEmpty(details)) return {};
  const { remote_host: cloud, capabilities, parameters } = details;
  // Ollama ignores tool_choice, even for the models that it forwards to its cloud.
  const lacks: Quirk[] = ["tool_choice"];
  const can = (ability: string): boolean | undefined =>
    Array.isArray(capabilities) ? capabilities.includes(ability) : undefined;
  if (cloud || /[:-]cloud$/.test(model)) return { lacks, isReasoningModel: can("thinking") };

  // With no prompt, this only loads the model, with the window that awf's own requests will get.
  if (mayLoad) await ask("/api/generate", { model }, LOAD_TIMEOUT_MS);
  const names = [model, `${model}:latest`].map((name) => name.toLowerCase());
  const loaded = listAt(await ask("/api/ps"), "models").find(({ name }) =>
    names.includes(asText(name).toLowerCase()),
  );
  const [, temperature = OLLAMA_TEMPERATURE] = /^temperature +([\d.]+)$/m.exec(asText(parameters)) ?? [];
  return {
    server: "Ollama",
    window: parseCount(loaded?.context_length),
    isReasoningModel: can("thinking"),
    lacks: can("tools") === false ? [...lacks, "tools"] : lacks,
    temperature: Number(temperature),
  };
}

function listAt(answer: Scope, key: string): Scope[] {
  return [answer[key]].flat().filter(isRecord);
}

async function fetchJson(url: string, signal: AbortSignal, apiKey?: string, body?: object): Promise<Scope> {
  const response = await proxiedFetch(url, {
    method: body ? "POST" : "GET",
    headers: { "content-type": "application/json", ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
    body: body && JSON.stringify(body),
    redirect: "manual",
    signal,
  });
  const json = tryParseJson(await response.text());
  if (![502, 503, 504].includes(response.status)) return response.ok && isRecord(json) ? json : {};
  throw Object.assign(new Error(`${url} is not ready`), { isLoading: /loading model/i.test(asText(json)) });
}
