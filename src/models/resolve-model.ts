/** Resolves a model name to its provider, its endpoint and the API key that may be sent there. */
import { z } from "zod";
import { AwfError, nearest } from "../spec/errors.js";
import { type Agent, EFFORTS } from "../spec/schema.js";
import type { ModelConnection } from "./model.js";
import type { Provider } from "./providers/defaults.js";
import { defaultModelAt, PROVIDERS } from "./providers/defaults.js";

const text = z.string().trim().min(1);

/** The settings of one model: the default one, or a named profile. */
export const modelSchema = z
  .strictObject({
    provider: z.enum(Object.keys(PROVIDERS) as Provider[]),
    baseUrl: z
      .url({
        protocol: /^https?$/,
        error: "expected a URL that starts with http:// or https://",
        abort: true,
      })
      .refine((given) => {
        const { username, password, searchParams } = new URL(given);
        const hasKeyInQuery = [...searchParams.keys()].some((name) => /key|token|secret/i.test(name));
        return !username && !password && !hasKeyInQuery;
      }, "put the key in AWF_API_KEY, not in the URL"),
    apiKey: text
      .regex(/^[\x20-\x7e]+$/, "a key is one line of plain ASCII")
      .regex(/^(?!\$)/, "variables are not expanded here, so set AWF_API_KEY"),
    command: text,
    api: z.enum(["chat", "responses"]),
    serviceTier: z.enum(["flex"]),
    model: text,
    maxOutputTokens: z.int().min(1),
    contextTokens: z.int().min(2048),
    temperature: z.number().min(0).max(2),
    effort: z.enum(EFFORTS),
    images: z.boolean(),
    stream: z.boolean(),
    requestTimeout: z.number().positive().max(86_400),
    fallbacks: z.array(text).max(10),
  })
  .partial();

export const profileSchema = modelSchema.extend({
  apiKeyEnv: z
    .string()
    .regex(/^[A-Z_][A-Z\d_]*$/, "expected the name of an environment variable, and not the key")
    .optional(),
});

type ProfileConfig = z.output<typeof profileSchema>;

export interface ModelSettings {
  /** The default model. It has a `baseUrl` only if the user gave one. */
  defaultModel: ProfileConfig & { provider: Provider };
  profiles: Readonly<Record<string, ProfileConfig>>;
  /** The user chose `offline`, so profiles and agents may not use their own endpoints either. */
  isOfflineOnly: boolean;
  /** The URL for an agent or profile that has a key but no URL. An untrusted folder cannot set it. */
  trustedBaseUrl: string | undefined;
  variable(name: string): string | undefined;
}

/** What an agent, a thread or a call can override in the default model. `model` may name a profile. */
export type ModelChoice = Pick<Agent, "model" | "effort" | "endpoint">;

export interface ResolvedModel extends Omit<ProfileConfig, keyof ModelConnection>, ModelConnection {
  provider: Provider;
  /** The model uses the default endpoint, so a model passed in code replaces it. */
  usesDefaultEndpoint: boolean;
  /** Returns the variable or config key that controls a setting, for use in messages. */
  settingName: (key: keyof ProfileConfig) => string;
}

export function envVariableName(setting: string, prefix = "AWF"): string {
  return `${prefix}_${setting.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
}

/** A mistyped local profile would send prompts to the default endpoint. Real model names contain digits. */
export function rejectMisspeltProfile({ profiles }: ModelSettings, name: string | undefined): void {
  const known = ["offline", ...Object.keys(profiles)];
  if (name === undefined || /\d/.test(name) || known.includes(name)) return;
  const suggestion = nearest(name, known);
  if (!suggestion) return;
  const advice = `Did you mean "${suggestion}"? For a model of that name, give it a profile.`;
  throw new AwfError("bad_setting", `There is no profile "${name}". ${advice}`);
}

export function resolveModel(settings: ModelSettings, choice: ModelChoice): ResolvedModel {
  const { defaultModel, profiles } = settings;
  const name = choice.model ?? defaultModel.model;
  rejectMisspeltProfile(settings, name);
  const named: Record<string, ProfileConfig> = { offline: { provider: "offline" }, ...profiles };
  const profile = name !== undefined && Object.hasOwn(named, name) ? named[name] : undefined;
  const { baseUrl, apiKeyEnv } = choice.endpoint ?? {};
  const config: ProfileConfig = choice.endpoint
    ? { provider: baseUrl ? "openai" : undefined, baseUrl, apiKeyEnv }
    : (profile ?? {});
  const target = resolveEndpoint(settings, config, choice.endpoint ? "An agent" : `The profile ${name}`);
  // Other profiles and endpoints inherit the default model's reply limits, but not its window or tuning.
  const isDefault = choice.model === undefined || choice.model === defaultModel.model;
  const { maxOutputTokens, requestTimeout, fallbacks, stream, command } = defaultModel;
  const inheritsAll = isDefault || (target.usesDefaultEndpoint && !profile);
  const shared = inheritsAll ? defaultModel : { maxOutputTokens, requestTimeout, fallbacks, stream, command };
  const merged: ProfileConfig = { ...shared, ...profile };
  const isDefaultAProfile = Object.hasOwn(profiles, defaultModel.model ?? "");
  const inherited = target.usesDefaultEndpoint && !isDefaultAProfile ? defaultModel.model : undefined;
  const model = (profile ? (profile.model ?? inherited) : name) ?? defaultModelAt(target);
  const settingName = (key: keyof ProfileConfig): string => {
    if (key === "apiKey" && config.apiKeyEnv) return config.apiKeyEnv;
    const isInherited = key === "baseUrl" || key === "apiKey" ? target.usesDefaultEndpoint : key in shared;
    return profile && (key in profile || !isInherited) ? `models.${name}.${key}` : envVariableName(key);
  };
  // A URL that ends in /responses, as some providers document it, selects the Responses API.
  const api = merged.api ?? (/\/responses\/?(\?|$)/.test(target.baseUrl) ? "responses" : undefined);
  return { ...merged, ...target, model, api, effort: choice.effort ?? merged.effort, settingName };
}

type ResolvedEndpoint = Pick<ResolvedModel, "provider" | "baseUrl" | "apiKey" | "usesDefaultEndpoint">;

/** Picks the provider, URL and key. A key is only ever sent to the host that it was configured for. */
function resolveEndpoint(settings: ModelSettings, config: ProfileConfig, who: string): ResolvedEndpoint {
  const { defaultModel } = settings;
  const provider = config.provider ?? (config.baseUrl ? "openai" : defaultModel.provider);
  const hasKey = (config.apiKey ?? config.apiKeyEnv) !== undefined;
  const isDefaultProvider = provider === defaultModel.provider;
  const hasOwnEndpoint = config.baseUrl !== undefined || hasKey || config.provider === "offline";
  const usesDefaultEndpoint = isDefaultProvider && !hasOwnEndpoint;
  if (settings.isOfflineOnly) return { provider: "offline", baseUrl: "", usesDefaultEndpoint };

  const vendor = PROVIDERS[provider];
  const urlForOwnKey = config.provider ? undefined : settings.trustedBaseUrl;
  const inheritedUrl = hasKey ? urlForOwnKey : defaultModel.baseUrl;
  const defaultUrl = isDefaultProvider ? inheritedUrl : undefined;
  if (hasKey && !(config.baseUrl ?? defaultUrl ?? config.provider)) {
    throw new AwfError(
      "bad_setting",
      `${who} has a key of its own, but no endpoint. Give it one, or a provider.`,
    );
  }
  const baseUrl = config.baseUrl ?? defaultUrl ?? vendor.baseUrl;
  if (config.apiKeyEnv) {
    const apiKey = settings.variable(config.apiKeyEnv);
    if (!apiKey)
      throw new AwfError("bad_setting", `${who} takes its key from ${config.apiKeyEnv}, which is not set.`);
    return { provider, baseUrl, apiKey, usesDefaultEndpoint };
  }
  const isDefaultUrl = isDefaultProvider && baseUrl === (defaultModel.baseUrl ?? vendor.baseUrl);
  const defaultKey = isDefaultUrl ? defaultModel.apiKey : undefined;
  const vendorKey =
    baseUrl === vendor.baseUrl && vendor.apiKeyEnv ? settings.variable(vendor.apiKeyEnv) : undefined;
  return { provider, baseUrl, apiKey: config.apiKey ?? defaultKey ?? vendorKey, usesDefaultEndpoint };
}
