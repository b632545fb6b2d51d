import { delimiter, dirname } from "node:path";
import { parse as parseDotenv } from "dotenv";
import { z } from "zod";
import { absolute, MB, readText, statOf } from "../files/text.js";
import { readYaml } from "../files/yaml.js";
import { capsSchema } from "../spec/caps.js";
import { AwfError, choices, nearest, parse } from "../spec/errors.js";
import { isRecord } from "../spec/values.js";

export type Environment = Readonly<Record<string, string | undefined>>;

const text = z.string().trim().min(1);
const dollars = z.number().min(0);

export const namespaceSchema = text.max(200).describe("Whose memory to use");

export const settingsSchema = z
  .strictObject({
    home: text,
    provider: z.enum(["openai", "offline"]),
    baseUrl: z
      .url({
        protocol: /^https?$/,
        error: "expected a URL that starts with http:// or https://",
        abort: true,
      })
      .refine(
        (url) => !new URL(url).username && !new URL(url).password,
        "put the key in AWF_API_KEY, not in the URL",
      ),
    apiKey: text
      .regex(/^[\x20-\x7e]+$/, "a key is one line of plain ASCII")
      .regex(/^(?!\$)/, "variables are not expanded here, so set AWF_API_KEY"),
    model: text,
    maxOutputTokens: z.int().min(1),
    contextTokens: z.int().min(2048),
    prices: z.record(z.string(), z.strictObject({ input: dollars, output: dollars })),
    docs: z.union([text.transform((path) => [path]), z.array(text)], "expected a path or a list of paths"),
    namespace: namespaceSchema,
    retentionDays: z.number().positive(),
    ...capsSchema.shape,
  })
  .partial();

export type Given = z.output<typeof settingsSchema>;
export type Key = keyof Given;

/** One place that settings come from. */
export interface Source {
  values: Given;
  /** Names a setting as it is written there, and where that is. */
  describe(key: Key): string;
  /** It lies in the launch folder, which may be a stranger's. */
  isLocal: boolean;
}

const KEYS = Object.keys(settingsSchema.shape) as Key[];
const NUMBERS = ["maxOutputTokens", "contextTokens", "retentionDays", ...Object.keys(capsSchema.shape)];

/** Checks every value, and makes its paths absolute. */
export function source(
  raw: object,
  folder: string,
  describe: (key: string) => string,
  isLocal = false,
): Source {
  const values: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(raw)) {
    if (value == null) continue;
    if (!KEYS.includes(key as Key))
      throw new AwfError("bad_setting", `Unknown setting ${describe(key)}. ${choices(KEYS)}`);
    values[key] = parse<unknown>(
      settingsSchema.shape[key as Key],
      value,
      "bad_setting",
      `Bad setting ${describe(key)}`,
    );
  }
  const { home, docs } = values as Given;
  if (home) values.home = absolute(home, folder);
  if (docs) values.docs = docs.map((path) => absolute(path, folder));
  return { values, describe, isLocal };
}

export function fromEnvironment(
  env: Environment,
  prefix: "AWF" | "OPENAI",
  cwd: string,
  file?: string,
): Source {
  const variable = (key: string): string => `${prefix}_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
  const keys = prefix === "AWF" ? KEYS.filter((key) => key !== "prices") : ["baseUrl", "apiKey", "model"];
  const entries = keys.flatMap((key): [string, unknown][] => {
    const value = env[variable(key)]?.trim();
    if (!value) return [];
    if (key === "docs") return [[key, value.split(delimiter).filter(Boolean)]];
    return [[key, NUMBERS.includes(key) && !Number.isNaN(Number(value)) ? Number(value) : value]];
  });
  const describe = (key: string): string => `${variable(key)} in ${file ?? "the environment"}`;
  if (prefix === "AWF" && env.AWF_DATABASE_URL) {
    throw new AwfError(
      "bad_setting",
      `Bad setting ${describe("databaseUrl")}: this awf stores in SQLite only. Unset it.`,
    );
  }
  const known = keys.map(variable);
  for (const name of Object.keys(env).filter((name) => prefix === "AWF" && name.startsWith("AWF_"))) {
    if (known.includes(name) || !(nearest(name, known) ?? name.startsWith("AWF_MAX_"))) continue;
    throw new AwfError(
      "bad_setting",
      `Unknown setting ${name} in ${file ?? "the environment"}. ${choices(known, name)}`,
    );
  }
  return source(Object.fromEntries(entries), cwd, describe, file !== undefined);
}

export function readDotenv(file: string): Environment {
  return parseDotenv(readIfPresent(file));
}

export function fromYaml(file: string, isLocal: boolean): Source {
  const misnamed = file.replace(/yaml$/, "yml");
  if (!statOf(file) && statOf(misnamed))
    throw new AwfError("bad_setting", `${misnamed} is not read. Rename it to ${file}.`);
  const content = readIfPresent(file);
  const {
    data,
    faults: [fault],
  } = readYaml(content);
  if (fault)
    throw new AwfError("bad_setting", `${file} is not valid YAML: line ${fault.line}: ${fault.message}`);
  const raw = data ?? {};
  if (!isRecord(raw))
    throw new AwfError("bad_setting", `${file} must hold lines of the form "setting: value".`);
  return source(raw, dirname(file), (key) => `${key} in ${file}`, isLocal);
}

/** A folder named `.env` is often a Python environment. */
function readIfPresent(file: string): string {
  return statOf(file)?.isFile() ? readText(file, MB, "bad_setting") : "";
}
