import { delimiter, dirname } from "node:path";
import { parse as parseDotenv } from "dotenv";
import { z } from "zod";
import { absolutePath, MB, readText, statOf } from "../files/text.js";
import { readYaml } from "../files/yaml.js";
import { userPriceSchema } from "../models/prices/prices.js";
import { envVariableName, modelSchema, profileSchema } from "../models/resolve-model.js";
import { accountNameSchema } from "../spec/account.js";
import { capsSchema } from "../spec/caps.js";
import { AwfError, choices, describeIssues, nearest } from "../spec/errors.js";
import { MAX_CONCURRENCY } from "../spec/schema.js";
import { isRecord, tryParseJson } from "../spec/values.js";
import { databaseUrl } from "../store/postgres/address.js";
import { isUrl, telemetrySchema } from "../telemetry/settings.js";
import { pathsSchema, toolSettings } from "../tools/config.js";

export type Environment = Readonly<Record<string, string | undefined>>;

const text = z.string().trim().min(1);
const rate = z.int().min(1);
const TOKEN = /^[\x21-\x7e]{16,}$/;

export const namespaceSchema = text.max(200).describe("The memory namespace, such as a user's id");

export const settingsSchema = z
  .strictObject({
    home: text,
    databaseUrl,
    useWorkers: z.boolean(),
    ...modelSchema.shape,
    models: z.record(text, profileSchema),
    prices: z.record(z.string(), userPriceSchema),
    retries: z.int().min(0).max(20),
    retryDelay: z.number().min(0).max(60),
    outageTimeout: z.number().min(0).max(604_800),
    maxInFlight: z.int().min(1).max(MAX_CONCURRENCY),
    requestsPerMinute: rate,
    tokensPerMinute: rate,
    threadRequestsPerMinute: rate,
    threadTokensPerMinute: rate,
    whenLimited: z.enum(["wait", "refuse"]),
    ...toolSettings,
    docs: pathsSchema,
    agentFolders: pathsSchema,
    namespace: namespaceSchema,
    historyMessages: z.int().min(0).max(1000),
    embeddingModel: text,
    rerankModel: text,
    autoConsolidate: z.boolean(),
    idleMinutes: z.number().positive().max(10_000),
    retentionDays: z.number().positive(),
    serverToken: text.regex(TOKEN, "expected at least 16 characters of plain ASCII, with no spaces"),
    ...telemetrySchema.shape,
    ...capsSchema.shape,
    account: accountNameSchema,
  })
  .partial();

export type SettingValues = z.output<typeof settingsSchema>;
export type SettingKey = keyof SettingValues;

/** One place that settings come from. */
export interface SettingSource {
  values: SettingValues;
  /** Names a setting as this source spells it, with the source's location. */
  describe(key: string): string;
  /** Whether the source is in the launch folder, which may be someone else's repository. */
  isLocal: boolean;
  /** Set if the source is a YAML file. */
  file?: string;
}

export const SETTING_KEYS = Object.keys(settingsSchema.shape) as SettingKey[];
const PATH_LISTS = ["docs", "agentFolders", "tools", "vault"] as const;
const WITHOUT_VARIABLE: SettingKey[] = [
  "prices",
  "models",
  "mcpServers",
  "httpTools",
  "remoteAgents",
  "roots",
  "commands",
  "permissions",
];

/** Validates every value, and resolves relative paths against `folder`. */
export function parseSource(
  raw: object,
  folder: string,
  describe: SettingSource["describe"],
  isLocal = false,
): SettingSource {
  const values: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(raw)) {
    if (value == null) continue;
    if (!SETTING_KEYS.includes(key as SettingKey))
      throw new AwfError(
        "bad_setting",
        `Unknown setting ${describe(nameIn(key))}. ${choices(SETTING_KEYS, key)}`,
      );
    const { data, error } = settingsSchema.shape[key as SettingKey].safeParse(value, {
      error: (issue) =>
        issue.code === "unrecognized_keys"
          ? `there is no setting ${issue.keys.map((name) => `"${nameIn(name)}"`).join(" or ")}`
          : undefined,
    });
    if (error) throw new AwfError("bad_setting", `Bad setting ${describe(key)}: ${describeIssues(error)}.`);
    values[key] = data;
  }
  const given = values as SettingValues;
  if (given.logFile) given.logFile = absolutePath(given.logFile, folder);
  if (given.traces && !isUrl(given.traces)) given.traces = absolutePath(given.traces, folder);
  if (given.home) given.home = absolutePath(given.home, folder);
  for (const key of PATH_LISTS)
    if (given[key]) given[key] = given[key].map((path) => absolutePath(path, folder));
  for (const root of Object.values(given.roots ?? {})) root.path = absolutePath(root.path, folder);
  for (const server of Object.values(given.mcpServers ?? {}))
    server.cwd = absolutePath(server.cwd ?? ".", folder);
  if (given.commands) given.commands.folder = absolutePath(given.commands.folder, folder);
  for (const model of [given, ...Object.values(given.models ?? {})]) {
    if (model.command && /[/\\]/.test(model.command)) model.command = absolutePath(model.command, folder);
  }
  return { values, describe, isLocal };
}

/** Hides what follows a colon or `=`. With no space after a colon, YAML reads the value, perhaps an API key, as the name. */
function nameIn(text: string): string {
  return text.replace(/([:=]).*/s, "$1…");
}

export function fromEnvironment(
  env: Environment,
  prefix: "AWF" | "OPENAI" | "ANTHROPIC",
  cwd: string,
  file?: string,
): SettingSource {
  const variable = (key: string): string => envVariableName(key, prefix);
  const keys: SettingKey[] =
    prefix === "AWF"
      ? SETTING_KEYS.filter((key) => !WITHOUT_VARIABLE.includes(key))
      : ["baseUrl", "apiKey", "model"];
  const entries = keys.flatMap((key): [string, unknown][] => {
    const value = env[variable(key)]?.trim();
    return value ? [[key, valueOf(key, value)]] : [];
  });
  const place = file ?? "the environment";
  const known = keys.map(variable);
  for (const name of Object.keys(env).filter((name) => prefix === "AWF" && name.startsWith("AWF_"))) {
    if (known.includes(name) || !(nearest(name, known) ?? name.startsWith("AWF_MAX_"))) continue;
    throw new AwfError("bad_setting", `Unknown setting ${name} in ${place}. ${choices(known, name)}`);
  }
  const describe = (key: string): string => `${variable(key)} in ${place}`;
  return parseSource(Object.fromEntries(entries), cwd, describe, file !== undefined);
}

/** Converts an environment variable's text to the type of its setting. */
function valueOf(key: SettingKey, text: string): unknown {
  if (PATH_LISTS.some((list) => list === key)) return text.split(delimiter).filter(Boolean);
  if (key === "fallbacks") return text.split(",").map((name) => name.trim());
  if (settingsSchema.shape[key].safeParse(text).error?.issues[0]?.code !== "invalid_type") return text;
  return Number.isNaN(Number(text)) ? (tryParseJson(text.toLowerCase()) ?? text) : Number(text);
}

export function readDotenv(file: string): Environment {
  const text = readIfPresent(file);
  const env = parseDotenv(text);
  // dotenv silently skips a line that it cannot parse, which could leave a run without its cap.
  for (const [index, line] of text.split("\n").entries()) {
    const name = /^\s*(?:export\s+|setx?\s+"?|\$env:)?(awf_\w+)/i.exec(line)?.[1]?.toUpperCase();
    if (!name || name in env) continue;
    throw new AwfError("bad_setting", `${file}, line ${index + 1}, is not read. Write it as ${name}=value.`);
  }
  return env;
}

export function fromYaml(file: string, isLocal: boolean): SettingSource {
  const misnamed = file.replace(/yaml$/, "yml");
  if (!statOf(file) && statOf(misnamed))
    throw new AwfError("bad_setting", `${misnamed} is not read. Rename it to ${file}.`);
  const { data, errors } = readYaml(readIfPresent(file));
  const [fault] = errors;
  if (fault)
    throw new AwfError("bad_setting", `${file} is not valid YAML: line ${fault.line}: ${fault.message}`);
  const raw = data ?? {};
  if (!isRecord(raw))
    throw new AwfError("bad_setting", `${file} must hold lines of the form "setting: value".`);
  return { ...parseSource(raw, dirname(file), (key) => `${key} in ${file}`, isLocal), file };
}

/** Returns "" unless the path is a file. A folder named `.env` is often a Python environment. */
export function readIfPresent(file: string): string {
  return statOf(file)?.isFile() ? readText(file, MB, "bad_setting") : "";
}
