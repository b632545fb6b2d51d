import { AwfError } from "../spec/errors.js";
import { isRecord } from "../spec/values.js";
import type { Entry } from "./format.js";
import type { HostApp, Machine } from "./hosts.js";

const COMMAND_KEYS = ["type", "command", "args", "env", "cwd", "envFile", "env_vars"];
const URL_KEYS = [
  "type",
  "url",
  "headers",
  "requestOptions",
  "bearer_token_env_var",
  "http_headers",
  "env_http_headers",
];

export interface Launch {
  node: string;
  awf: string;
  /** Those of `serve`. With none, an entry keeps the ones that it has. */
  flags: string[];
  env: Record<string, string>;
}

/** An entry that starts awf. What the user has added to the old one stays. */
export function commandEntry(
  host: HostApp,
  machine: Machine,
  { node, awf, flags, env }: Launch,
  old: Entry = {},
): Entry {
  const oldArgs = Array.isArray(old.args) ? old.args.map(String) : [];
  const kept = oldArgs.includes("serve") ? oldArgs.slice(oldArgs.indexOf("serve") + 1) : [];
  const launch = { command: node, args: [awf, "serve", ...(flags.length > 0 ? flags : kept)] };
  const variables = { ...(isRecord(old.env) && old.env), ...env };
  return {
    ...(host.local?.(launch, machine) ?? launch),
    ...host.defaults,
    ...omit(old, ["command", "args", ...URL_KEYS]),
    ...(Object.keys(variables).length > 0 && { env: variables }),
  };
}

/** An entry for a server that is already running. Headers stay only with the origin that they were written for. */
export function urlEntry(
  { title, remote, defaults }: HostApp,
  url: string,
  hasToken: boolean,
  old: Entry = {},
): Entry {
  if (!remote)
    throw new AwfError(
      "refused",
      `${title} takes no URL in its config. Add one in its settings, as a connector.`,
    );
  const isSameOrigin =
    typeof old.url === "string" && URL.canParse(old.url) && new URL(old.url).origin === new URL(url).origin;
  return {
    ...remote.keys,
    url,
    ...(hasToken && remote.token),
    ...defaults,
    ...omit(old, [...COMMAND_KEYS, ...(isSameOrigin ? ["url"] : URL_KEYS)]),
  };
}

function omit(entry: Entry, keys: string[]): Entry {
  return Object.fromEntries(Object.entries(entry).filter(([key]) => !keys.includes(key)));
}
