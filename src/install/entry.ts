import { AwfError } from "../spec/errors.js";
import { isRecord } from "../spec/values.js";
import type { ServerEntry } from "./format.js";
import type { HostApp, Machine } from "./hosts.js";

const COMMAND_KEYS = ["type", "command", "args", "env", "cwd", "envFile", "env_vars"];
const ADDRESS_KEYS = ["url", "httpUrl", "serverUrl"];
const URL_KEYS = [
  "type",
  ...ADDRESS_KEYS,
  "headers",
  "requestOptions",
  "bearer_token_env_var",
  "http_headers",
  "env_http_headers",
];

/** How much longer than awf's `--wait-seconds` a host's tool timeout must be. */
const SLACK_SECONDS = 30;

export interface LaunchCommand {
  node: string;
  awf: string;
  /** Flags for `awf serve`. An existing entry keeps its other flags. */
  flags: string[];
  env: Record<string, string>;
}

/** An entry that starts awf as a command. Keeps whatever the user added to the old entry. */
export function commandEntry(
  host: HostApp,
  machine: Machine,
  { node, awf, flags, env }: LaunchCommand,
  old: ServerEntry = {},
): ServerEntry {
  const oldArgs = Array.isArray(old.args) ? old.args.map(String) : [];
  const before = oldArgs.includes("serve") ? oldArgs.slice(oldArgs.indexOf("serve") + 1) : [];
  const flagOf = (index: number): string =>
    before.slice(0, index + 1).findLast((word) => word.startsWith("--")) ?? "";
  const kept = before.filter((_, index) => !flags.includes(flagOf(index).replace(/=.*/s, "")));
  const args = [awf, "serve", ...kept, ...flags];
  const launch = { command: node, args };
  const wait = args.includes("--wait-seconds") ? Number(args[args.indexOf("--wait-seconds") + 1]) : 0;
  const { tool_timeout_sec: timeout }: ServerEntry = { ...host.defaults, ...old };
  const variables = { ...(isRecord(old.env) && old.env), ...env };
  return {
    ...(host.commandEntry?.(launch, machine) ?? launch),
    ...host.defaults,
    ...omit(old, ["command", "args", ...URL_KEYS]),
    ...(Number(timeout) < wait + SLACK_SECONDS && { tool_timeout_sec: Math.ceil(wait) + SLACK_SECONDS }),
    ...(Object.keys(variables).length > 0 && { env: variables }),
  };
}

/** An entry for a running server. The old entry's headers are kept only if the origin is the same. */
export function urlEntry(
  { title, remote, urlKeys, defaults }: HostApp,
  url: string,
  hasToken: boolean,
  old: ServerEntry = {},
): ServerEntry {
  if (!remote) {
    const message = `${title} takes no URL in its config. Add one in its settings, as a connector.`;
    throw new AwfError("refused", message);
  }
  const { origin, pathname } = new URL(url);
  const isSameOrigin = ADDRESS_KEYS.some((key) => URL.parse(String(old[key]))?.origin === origin);
  const isSse = /\/sse\/?$/.test(pathname);
  return {
    ...remote.keys,
    ...(remote.keys && isSse && { type: "sse" }),
    [urlKeys?.[isSse ? "sse" : "http"] ?? "url"]: url,
    ...(hasToken && remote.token),
    ...defaults,
    ...omit(old, [...COMMAND_KEYS, ...(isSameOrigin ? ADDRESS_KEYS : URL_KEYS)]),
  };
}

function omit(entry: ServerEntry, keys: string[]): ServerEntry {
  return Object.fromEntries(Object.entries(entry).filter(([key]) => !keys.includes(key)));
}
