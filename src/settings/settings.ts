import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { z } from "zod";
import { absolutePath, statOf } from "../files/text.js";
import type { RetryPolicy } from "../models/gateway/pacing.js";
import type { UserPrice } from "../models/prices/prices.js";
import { type ModelSettings, modelSchema } from "../models/resolve-model.js";
import { type Caps, mergeCaps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
import { pick } from "../spec/objects.js";
import { type Permissions, uniqueLayers } from "../spec/permissions.js";
import { RATE_LIMIT_NAMES, type RateLimits } from "../store/rate-limits.js";
import { type TelemetrySettings, telemetrySchema } from "../telemetry/settings.js";
import { DEFAULT_TOOL_TIMEOUT } from "../tools/run-tool.js";
import type { VariableLookup } from "../tools/variables.js";
import { guardLaunchFolder } from "./launch-folder.js";
import type { Environment, SettingKey, SettingSource, SettingValues, settingsSchema } from "./sources.js";
import { fromEnvironment, fromYaml, parseSource, readDotenv } from "./sources.js";
import { isTrusted, isUntrustedLink, TRUST_ADVICE, UNTRUSTED_LINK } from "./trust.js";

export interface SettingOptions extends z.input<typeof settingsSchema> {
  /** The launch folder: where `.env`, `awf.yaml` and relative paths are looked for. */
  cwd?: string;
  /** Used instead of `process.env`. */
  env?: Environment;
}

export interface Settings {
  cwd: string;
  home: string;
  /** Set if the store is in Postgres and not in SQLite. */
  databaseUrl: string | undefined;
  /** Whether workers execute runs by default. */
  useWorkers: boolean;
  models: ModelSettings;
  prices: Record<string, UserPrice>;
  policy: RetryPolicy;
  rates: RateLimits;
  docs: string[];
  /** Further folders of agent files, such as `.claude/agents`. */
  agentFolders: string[];
  vault: string[];
  vaultWrite: boolean;
  tools: Required<Pick<SettingValues, "mcpServers" | "httpTools" | "remoteAgents" | "roots">> &
    Pick<SettingValues, "commands"> & { modules: string[]; variable: VariableLookup };
  /** One layer for each source, since a source can only narrow what the others allow. */
  permissions: Permissions[];
  toolTimeout: number;
  approvalTimeout: number | undefined;
  namespace: string;
  memory: typeof DEFAULT_MEMORY & Pick<SettingValues, "embeddingModel" | "rerankModel">;
  caps: Caps;
  /** The account of runs that name none. */
  account: string | undefined;
  telemetry: TelemetrySettings;
  retentionDays: number | undefined;
  /** The bearer token that HTTP callers must send. */
  serverToken: string | undefined;
  /** Whether the user trusts the launch folder. */
  isTrusted: () => boolean;
  /** Where the settings come from, in order of precedence. */
  sources: SettingSource[];
}

const DEFAULT_POLICY: RetryPolicy = {
  retries: 3,
  retryDelay: 0.5,
  outageTimeout: 1800,
  maxInFlight: 10,
  whenLimited: "wait",
};

export const DEFAULT_MEMORY = { historyMessages: 12, autoConsolidate: false as boolean, idleMinutes: 15 };
const MEMORY_KEYS = [...Object.keys(DEFAULT_MEMORY), "embeddingModel", "rerankModel"];
const TELEMETRY_KEYS = telemetrySchema.keyof().options;

/** The data folder that the user chose, ignoring any file in the launch folder. Trust is recorded there. */
export function userDataFolder({ home, env = process.env, cwd = "." }: SettingOptions): string {
  return absolutePath(home || env.AWF_HOME?.trim() || join(homedir(), ".awf"), resolve(cwd));
}

export function loadSettings(options: SettingOptions): Settings {
  const { cwd: folder = ".", env = process.env, ...given } = options;
  const cwd = resolve(folder);
  const dotenvFile = join(cwd, ".env");
  const fromOptions = parseSource(given, cwd, (key) => `${key} in the options`);
  const isFolderTrusted = (): boolean => isTrusted(userDataFolder(options), cwd);
  const folders = { cwd, home: userDataFolder(options), isTrusted: isFolderTrusted };
  for (const file of [dotenvFile, join(cwd, "awf.yaml")]) {
    if (statOf(file)?.isFile() && isUntrustedLink(file, folders))
      throw new AwfError("untrusted", `${file} ${UNTRUSTED_LINK}`);
  }
  const dotenv = readDotenv(dotenvFile);
  const sources = [
    fromOptions,
    fromEnvironment(env, "AWF", cwd),
    fromEnvironment(dotenv, "AWF", cwd, dotenvFile),
    fromYaml(join(cwd, "awf.yaml"), true),
  ];

  const first = (key: SettingKey): SettingSource | undefined =>
    sources.find(({ values }) => values[key] !== undefined);
  const refuse = (key: SettingKey, risk: string): void => {
    const from = first(key);
    if (!from?.isLocal || isFolderTrusted()) return;
    throw new AwfError("untrusted", `The setting ${from.describe(key)} would ${risk}. ${TRUST_ADVICE}`);
  };

  const home = first("home")?.values.home ?? userDataFolder(options);
  if (home !== userDataFolder(options)) refuse("home", "move awf's store");
  const config = fromYaml(join(home, "config.yaml"), false);
  if (config.values.home)
    throw new AwfError("bad_setting", `Bad setting ${config.describe("home")}: set AWF_HOME instead.`);
  sources.push(config);
  // Other programs read the vendors' variables too, so awf's own settings take precedence over them.
  const chosen = first("provider")?.values.provider ?? "openai";
  const vendor = chosen === "anthropic" ? "ANTHROPIC" : chosen === "openai" && "OPENAI";
  if (vendor)
    sources.push(fromEnvironment(env, vendor, cwd), fromEnvironment(dotenv, vendor, cwd, dotenvFile));

  const values: SettingValues = Object.assign({}, ...sources.map((from) => from.values).reverse());
  const provider = values.provider ?? ((values.baseUrl ?? values.apiKey) ? "openai" : "offline");
  guardLaunchFolder({ ...values, provider }, config.values, { cwd, first, refuse });

  // A key that was set together with one endpoint must not be sent to another.
  const { baseUrl: keyUrl = values.baseUrl } = first("apiKey")?.values ?? {};
  if (keyUrl && values.baseUrl && new URL(keyUrl).origin !== new URL(values.baseUrl).origin)
    values.apiKey = undefined;

  const allowed = sources.filter((from) => !from.isLocal || isFolderTrusted());
  const merged = <Name extends SettingKey>(key: Name): NonNullable<SettingValues[Name]> =>
    Object.assign({}, ...allowed.map((from) => from.values[key]).reverse());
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
      defaultModel: { ...pick(values, modelSchema.keyof().options), provider },
      profiles: merged("models"),
      isOfflineOnly: values.provider === "offline",
      trustedBaseUrl: allowed.find((from) => from.values.baseUrl)?.values.baseUrl,
      variable: (name) => env[name]?.trim() || dotenv[name],
    },
    prices: merged("prices"),
    policy: policyOf(values),
    rates: pick(values, RATE_LIMIT_NAMES),
    docs: values.docs ?? [],
    agentFolders: values.agentFolders ?? [],
    vault: values.vault ?? [],
    vaultWrite: values.vaultWrite ?? false,
    tools: {
      modules: allowed.flatMap((from) => from.values.tools ?? []).reverse(),
      mcpServers: merged("mcpServers"),
      httpTools: merged("httpTools"),
      remoteAgents: merged("remoteAgents"),
      roots: merged("roots"),
      commands: values.commands,
      variable: (name) => env[name] || (isFolderTrusted() ? dotenv[name] : undefined),
    },
    permissions: uniqueLayers(...sources.map((from) => from.values.permissions)),
    toolTimeout: values.toolTimeout ?? DEFAULT_TOOL_TIMEOUT,
    approvalTimeout: values.approvalTimeout,
    namespace: values.namespace ?? "default",
    memory: { ...DEFAULT_MEMORY, ...pick(values, MEMORY_KEYS) },
    caps: mergeCaps(values),
    account: values.account,
    telemetry: { ...pick(values, TELEMETRY_KEYS), secrets: secretsIn(sources, { ...dotenv, ...env }) },
    retentionDays: values.retentionDays,
    serverToken: values.serverToken,
    isTrusted: isFolderTrusted,
    sources,
  };
}

/** Whoever sets `retries` means that many, so outages are then waited out only if `outageTimeout` is set too. */
function policyOf(values: SettingValues): RetryPolicy {
  const outageTimeout = values.retries === undefined ? DEFAULT_POLICY.outageTimeout : 0;
  return { ...DEFAULT_POLICY, outageTimeout, ...pick(values, Object.keys(DEFAULT_POLICY)) };
}

/** The values that logs and traces must not contain. */
function secretsIn(sources: SettingSource[], env: Environment): string[] {
  const configured = sources.flatMap(({ values }) => [
    values.apiKey,
    values.serverToken,
    values.databaseUrl && new URL(values.databaseUrl).password,
    ...Object.values(values.models ?? {}).map(({ apiKey }) => apiKey),
  ]);
  const names = Object.keys(env).filter((name) => /KEY|TOKEN$|SECRET|PASSWORD/i.test(name));
  return [...configured, ...names.map((name) => env[name])].filter((secret) => secret !== undefined);
}
