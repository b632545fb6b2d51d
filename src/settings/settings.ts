import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { z } from "zod";
import { absolutePath, statOf } from "../files/text.js";
import type { RetryPolicy } from "../models/gateway/dispatch.js";
import type { UserPrice } from "../models/prices/prices.js";
import { type ModelSettings, modelSchema } from "../models/resolve-model.js";
import { type Caps, mergeCaps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { type Permissions, uniqueLayers } from "../spec/permissions.js";
import { RATE_LIMIT_NAMES, type RateLimits } from "../store/rate-limits.js";
import type { TelemetrySettings } from "../telemetry/settings.js";
import { telemetrySchema } from "../telemetry/settings.js";
import { TOOL_TIMEOUT } from "../tools/run-tool.js";
import type { VariableLookup } from "../tools/variables.js";
import { guardLaunchFolder } from "./launch-folder.js";
import {
  type Environment,
  fromEnvironment,
  fromYaml,
  type Given,
  type Key,
  readDotenv,
  type Source,
  type settingsSchema,
  source,
} from "./sources.js";
import { isStranger, isTrusted, LEADS_OUT, TRUST_ADVICE } from "./trust.js";

export interface SettingOptions extends z.input<typeof settingsSchema> {
  /** The launch folder: where `.env`, `awf.yaml` and relative paths are looked for. */
  cwd?: string;
  /** In place of `process.env`. */
  env?: Environment;
}

export interface Settings {
  cwd: string;
  home: string;
  /** Postgres, in place of SQLite. */
  databaseUrl: string | undefined;
  /** Runs are left to workers, unless a call says otherwise. */
  useWorkers: boolean;
  models: ModelSettings;
  prices: Record<string, UserPrice>;
  policy: RetryPolicy;
  rates: RateLimits;
  docs: string[];
  vault: string[];
  vaultWrite: boolean;
  tools: Required<Pick<Given, "mcpServers" | "httpTools" | "remoteAgents" | "roots">> &
    Pick<Given, "commands"> & { modules: string[]; variable: VariableLookup };
  /** Those of every source, since each can only narrow the others. */
  permissions: Permissions[];
  toolTimeout: number;
  approvalTimeout: number | undefined;
  namespace: string;
  memory: typeof DEFAULT_MEMORY & Pick<Given, "embeddingModel" | "rerankModel">;
  caps: Caps;
  telemetry: TelemetrySettings;
  retentionDays: number | undefined;
  /** What callers over HTTP must send. */
  serverToken: string | undefined;
  /** Whether the user trusts the launch folder. */
  isTrusted: () => boolean;
  /** Where the settings come from. The first that has one wins. */
  sources: Source[];
}

export const DEFAULT_POLICY: RetryPolicy = {
  retries: 3,
  retryDelay: 0.5,
  maxInFlight: 10,
  whenLimited: "wait",
};

export const DEFAULT_MEMORY = { historyMessages: 12, autoConsolidate: false as boolean, idleMinutes: 15 };

/** The data folder that the user chose, before any file in the launch folder has a say. Trust is kept there. */
export function ownHome({ home, env = process.env, cwd = "." }: SettingOptions): string {
  return absolutePath(home || env.AWF_HOME?.trim() || join(homedir(), ".awf"), resolve(cwd));
}

export function loadSettings(options: SettingOptions): Settings {
  const { cwd: folder = ".", env = process.env, ...given } = options;
  const cwd = resolve(folder);
  const dotenvFile = join(cwd, ".env");
  const mayAll = (): boolean => isTrusted(ownHome(options), cwd);
  for (const file of [dotenvFile, join(cwd, "awf.yaml")]) {
    if (statOf(file)?.isFile() && isStranger(file, { cwd, home: ownHome(options), isTrusted: mayAll }))
      throw new AwfError("untrusted", `${file} ${LEADS_OUT}`);
  }
  const dotenv = readDotenv(dotenvFile);
  const sources = [
    source(given, cwd, (key) => `${key} in the options`),
    fromEnvironment(env, "AWF", cwd),
    fromEnvironment(dotenv, "AWF", cwd, dotenvFile),
    fromYaml(join(cwd, "awf.yaml"), true),
  ];

  const first = (key: Key): Source | undefined => sources.find(({ values }) => values[key] !== undefined);
  const refuse = (key: Key, risk: string): void => {
    const from = first(key);
    if (!from?.isLocal || mayAll()) return;
    throw new AwfError("untrusted", `The setting ${from.describe(key)} would ${risk}. ${TRUST_ADVICE}`);
  };

  const home = first("home")?.values.home ?? ownHome(options);
  if (home !== ownHome(options)) refuse("home", "move awf's store");
  const config = fromYaml(join(home, "config.yaml"), false);
  if (config.values.home)
    throw new AwfError("bad_setting", `Bad setting ${config.describe("home")}: set AWF_HOME instead.`);
  sources.push(config);
  // Other programs read these names too, so a setting that was made for awf always comes first.
  const chosen = first("provider")?.values.provider ?? "openai";
  const vendor = chosen === "anthropic" ? "ANTHROPIC" : chosen === "openai" && "OPENAI";
  if (vendor)
    sources.push(fromEnvironment(env, vendor, cwd), fromEnvironment(dotenv, vendor, cwd, dotenvFile));

  const values: Given = Object.assign({}, ...sources.map((from) => from.values).reverse());
  const provider = values.provider ?? ((values.baseUrl ?? values.apiKey) ? "openai" : "offline");
  guardLaunchFolder({ ...values, provider }, config.values, { cwd, first, refuse });

  // A key that was set beside one endpoint is not for another.
  const { baseUrl: keysOwn = values.baseUrl } = first("apiKey")?.values ?? {};
  if (keysOwn && values.baseUrl && new URL(keysOwn).origin !== new URL(values.baseUrl).origin)
    values.apiKey = undefined;

  const allowed = sources.filter((from) => !from.isLocal || mayAll());
  const merged = <T>(parts: (Record<string, T> | undefined)[]): Record<string, T> =>
    Object.assign({}, ...parts.reverse());
  const pick = (keys: string[]): object =>
    Object.fromEntries(Object.entries(values).filter(([key]) => keys.includes(key)));
  if (values.useWorkers && !values.databaseUrl)
    throw new AwfError(
      "bad_setting",
      `The setting ${first("useWorkers")?.describe("useWorkers")} needs Postgres. Set AWF_DATABASE_URL.`,
    );
  return {
    cwd,
    home,
    databaseUrl: values.databaseUrl,
    useWorkers: values.useWorkers ?? false,
    models: {
      defaultModel: { ...pick(Object.keys(modelSchema.shape)), provider },
      profiles: merged(allowed.map((from) => from.values.models)),
      isOfflineOnly: values.provider === "offline",
      trustedBaseUrl: allowed.find((from) => from.values.baseUrl)?.values.baseUrl,
      variable: (name) => env[name]?.trim() || dotenv[name],
    },
    prices: merged(allowed.map((from) => from.values.prices)),
    policy: { ...DEFAULT_POLICY, ...pick(Object.keys(DEFAULT_POLICY)) },
    rates: pick(RATE_LIMIT_NAMES),
    docs: values.docs ?? [],
    vault: values.vault ?? [],
    vaultWrite: values.vaultWrite ?? false,
    tools: {
      modules: allowed.flatMap((from) => from.values.tools ?? []).reverse(),
      mcpServers: merged(allowed.map((from) => from.values.mcpServers)),
      httpTools: merged(allowed.map((from) => from.values.httpTools)),
      remoteAgents: merged(allowed.map((from) => from.values.remoteAgents)),
      roots: merged(allowed.map((from) => from.values.roots)),
      commands: values.commands,
      variable: (name) => env[name] || (mayAll() ? dotenv[name] : undefined),
    },
    permissions: uniqueLayers(...sources.map((from) => from.values.permissions)),
    toolTimeout: values.toolTimeout ?? TOOL_TIMEOUT,
    approvalTimeout: values.approvalTimeout,
    namespace: values.namespace ?? "default",
    memory: { ...DEFAULT_MEMORY, ...pick([...Object.keys(DEFAULT_MEMORY), "embeddingModel", "rerankModel"]) },
    caps: mergeCaps(values),
    telemetry: {
      ...pick(Object.keys(telemetrySchema.shape)),
      secrets: [
        ...sources.flatMap(({ values }) => [
          values.apiKey,
          values.serverToken,
          values.databaseUrl && new URL(values.databaseUrl).password,
          ...Object.values(values.models ?? {}).map(({ apiKey }) => apiKey),
        ]),
        ...Object.entries({ ...dotenv, ...env }).map(([name, value]) =>
          /KEY|TOKEN$|SECRET|PASSWORD/i.test(name) ? value : undefined,
        ),
      ].filter((secret) => secret !== undefined),
    },
    retentionDays: values.retentionDays,
    serverToken: values.serverToken,
    isTrusted: mayAll,
    sources,
  };
}
