import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { z } from "zod";
import { absolute, isReallyInside } from "../files/text.js";
import type { ModelSettings } from "../models/profile.js";
import { type Caps, capsSchema, mergeCaps } from "../spec/caps.js";
import { AwfError } from "../spec/errors.js";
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
} from "./setting-sources.js";
import { isTrusted, TRUST_ADVICE } from "./trust.js";

export interface SettingOptions extends z.input<typeof settingsSchema> {
  /** The launch folder: where `.env`, `awf.yaml` and relative paths are looked for. */
  cwd?: string;
  /** In place of `process.env`. */
  env?: Environment;
}

export interface Settings extends ModelSettings {
  cwd: string;
  home: string;
  docs: string[];
  namespace: string;
  caps: Caps;
  retentionDays: number | undefined;
  /** Whether the user trusts the launch folder. */
  isTrusted: () => boolean;
}

const OPENAI = "https://api.openai.com/v1";

/** The data folder that the user chose, before any file in the launch folder has a say. Trust is kept there. */
export function ownHome({ home, env = process.env, cwd = "." }: SettingOptions): string {
  return absolute(home || env.AWF_HOME?.trim() || join(homedir(), ".awf"), resolve(cwd));
}

export function loadSettings(options: SettingOptions): Settings {
  const { cwd: folder = ".", env = process.env, ...given } = options;
  const cwd = resolve(folder);
  const dotenvFile = join(cwd, ".env");
  const dotenv = readDotenv(dotenvFile);
  const sources = [
    source(given, cwd, (key) => `${key} in the options`),
    fromEnvironment(env, "AWF", cwd),
    fromEnvironment(dotenv, "AWF", cwd, dotenvFile),
    fromYaml(join(cwd, "awf.yaml"), true),
  ];
  const mayAll = (): boolean => isTrusted(ownHome(options), cwd);
  const first = (key: Key): Source | undefined => sources.find(({ values }) => values[key] !== undefined);
  const refuse = (key: Key, risk: string): void => {
    const from = first(key);
    if (!from?.isLocal || mayAll()) return;
    throw new AwfError("untrusted", `The setting ${from.describe(key)} would ${risk}. ${TRUST_ADVICE}`);
  };

  const home = first("home")?.values.home ?? ownHome(options);
  if (home !== ownHome(options)) refuse("home", "move awf's store");
  const config = fromYaml(join(home, "config.yaml"), false);
  if (config.values.home) {
    throw new AwfError("bad_setting", `Bad setting ${config.describe("home")}: set AWF_HOME instead.`);
  }
  // Other programs read these names too, so a setting that was made for awf always comes first.
  sources.push(
    config,
    fromEnvironment(env, "OPENAI", cwd),
    fromEnvironment(dotenv, "OPENAI", cwd, dotenvFile),
  );

  const values: Given = Object.assign({}, ...sources.map((from) => from.values).reverse());
  const provider = values.provider ?? ((values.baseUrl ?? values.apiKey) ? "openai" : "offline");
  const keySource = first("apiKey");
  if (provider !== "offline" && keySource && !keySource.isLocal) {
    refuse("baseUrl", `send the key from ${keySource.describe("apiKey")} to ${values.baseUrl}`);
  }
  for (const key of ["provider", "baseUrl"] as const) {
    const own = config.values[key];
    if (provider !== "offline" && own && own !== values[key]) refuse(key, "replace the one that you set");
  }
  if (values.docs?.some((path) => !isReallyInside(path, [cwd])))
    refuse("docs", "read files outside this folder");
  refuse("retentionDays", "delete your old runs");
  refuse("prices", "change what dollar caps count");
  for (const cap of capsSchema.keyof().options) {
    if ((values[cap] ?? 0) > (config.values[cap] ?? Infinity)) refuse(cap, "raise the cap that you set");
  }

  return {
    cwd,
    home,
    provider,
    staysOffline: values.provider === "offline",
    baseUrl: values.baseUrl ?? OPENAI,
    trustedBaseUrl: sources.find((from) => from.values.baseUrl && (!from.isLocal || mayAll()))?.values
      .baseUrl,
    variable: (name) => env[name]?.trim() || dotenv[name],
    isTrusted: mayAll,
    apiKey: values.apiKey,
    model: values.model ?? "gpt-4o-mini",
    maxOutputTokens: values.maxOutputTokens ?? 4096,
    contextTokens: values.contextTokens,
    prices: Object.assign({}, ...sources.map((from) => from.values.prices).reverse()),
    docs: values.docs ?? [],
    namespace: values.namespace ?? "default",
    caps: mergeCaps(values),
    retentionDays: values.retentionDays,
  };
}
