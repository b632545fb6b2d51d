import { isRealPathInside } from "../files/text.js";
import { capsSchema } from "../spec/caps.js";
import { RATE_LIMIT_NAMES } from "../store/rate-limits.js";
import type { SettingKey, SettingSource, SettingValues } from "./sources.js";

interface TrustCheck {
  cwd: string;
  /** The source that a setting's value is taken from. */
  first: (key: SettingKey) => SettingSource | undefined;
  /** Throws if the setting comes from a launch folder that is not trusted. */
  refuse: (key: SettingKey, risk: string) => void;
}

/** Refuses the settings that an untrusted repository must not make. `own` is the user's `config.yaml`. */
export function guardLaunchFolder(
  values: SettingValues,
  own: SettingValues,
  { cwd, first, refuse }: TrustCheck,
): void {
  const keySource = first("apiKey");
  for (const key of values.provider === "offline" ? [] : (["baseUrl", "provider"] as const)) {
    if (keySource && !keySource.isLocal && (key === "baseUrl" || values.provider !== "openai")) {
      refuse(key, `send the key from ${keySource.describe("apiKey")} to ${values[key]}`);
    }
    if (own[key] && own[key] !== values[key]) refuse(key, "replace the one that you set");
  }
  if (values.provider === "claude-cli") refuse("provider", "start a command");
  refuse("command", "start a command");
  for (const key of ["tools", "mcpServers", "commands"] as const) refuse(key, "run code");
  refuse("databaseUrl", "move awf's store");
  for (const key of ["httpTools", "remoteAgents"] as const) refuse(key, "send your variables to its hosts");
  for (const key of ["roots", "vault", "vaultWrite"] as const) refuse(key, "give agents your files");
  const profiles = Object.values(own.models ?? {});
  const hasKeyWithoutUrl = profiles.some(
    ({ apiKey, apiKeyEnv, baseUrl }) => (apiKey ?? apiKeyEnv) && !baseUrl,
  );
  if (hasKeyWithoutUrl && values.provider !== "offline")
    refuse("provider", "choose where a profile's key goes");
  refuse("models", "choose where keys and prompts go");
  for (const key of ["docs", "agentFolders"] as const)
    if (values[key]?.some((path) => !isRealPathInside(path, [cwd])))
      refuse(key, "read files outside this folder");
  refuse("retentionDays", "delete your old runs");
  if (values.autoConsolidate) refuse("autoConsolidate", "call a model unasked");
  refuse("traces", "choose where traces of your runs go");
  refuse("logFile", "write to a file of its choice");
  for (const key of ["logBodies", "traceContent"] as const)
    if (values[key]) refuse(key, "record your prompts");
  refuse("serverToken", "choose who may call your server");
  if (own.account && own.account !== values.account) refuse("account", "replace the one that you set");
  refuse("prices", "change what dollar caps count");
  for (const limit of [...capsSchema.keyof().options, ...RATE_LIMIT_NAMES, "approvalTimeout" as const]) {
    if ((values[limit] ?? 0) > (own[limit] ?? Infinity)) refuse(limit, "raise the cap that you set");
  }
}
