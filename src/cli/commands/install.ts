import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { Argument, type Command } from "commander";
import { z } from "zod";
import { absolutePath, statOf } from "../../files/text.js";
import { ConfigFile } from "../../install/config-file.js";
import { commandEntry, type LaunchCommand, urlEntry } from "../../install/entry.js";
import type { ServerEntry } from "../../install/format.js";
import { HOSTS, type HostApp, type Machine, TOKEN_VARIABLE } from "../../install/hosts.js";
import { checkVaultWrite } from "../../settings/run-context.js";
import { loadSettings, userDataFolder } from "../../settings/settings.js";
import { AwfError, messageOf, parse } from "../../spec/errors.js";
import { asText, canonicalJson } from "../../spec/values.js";
import { flagOf } from "../flags.js";
import { list, note, print } from "../terminal/output.js";
import { addServerFlags, serviceSchema } from "./serve-flags.js";

const PATH_FLAGS = ["docs", "vault", "allowDir"];
const urlSchema = z.url({ protocol: /^https?$/, error: "expected a URL such as http://127.0.0.1:7467/mcp" });

interface Flags {
  list?: boolean;
  dryRun?: boolean;
  uninstall?: boolean;
  project?: boolean;
  url?: string;
}

export function addInstall(program: Command): void {
  const command = program
    .command("install")
    .description("Add awf's MCP server to a host's config")
    .addArgument(new Argument("[host]").choices(Object.keys(HOSTS)))
    .option("--list", "Show each host's files, and whether awf is in them")
    .option("--project", "Write this project's config instead of your user-wide config")
    .option("--url <url>", "Have the host connect to a running awf serve --http instead of starting a server")
    .option("--dry-run", "Print the entry without writing it")
    .option("--uninstall", "Remove awf from the host's config");
  addServerFlags(command);
  command.action(async (name: string | undefined, flags: Flags) => {
    const machine = { home: homedir(), platform: process.platform, env: process.env };
    if (flags.list) return listHosts(name ? [name] : Object.keys(HOSTS), machine);
    if (!name) throw new AwfError("bad_input", `Name a host: ${Object.keys(HOSTS).join(", ")}.`);
    return install(HOSTS[name] as HostApp, machine, flags);
  });
}

function listHosts(names: string[], machine: Machine): void {
  const rows = names.flatMap((name) => {
    const { userFile, projectFile, format } = HOSTS[name] as HostApp;
    const row = (scope: string, file: string): string[] => {
      try {
        return [name, scope, new ConfigFile(file, format).entry ? "installed" : "not installed", file];
      } catch (error) {
        return [name, scope, "unreadable", messageOf(error)];
      }
    };
    return [
      ...(userFile ? [row("user", userFile(machine))] : []),
      ...(projectFile ? [row("project", resolve(projectFile))] : []),
    ];
  });
  list(rows, "", (row) => row, ["host", "scope", "awf", "config file"]);
}

async function install(host: HostApp, machine: Machine, given: Flags): Promise<void> {
  const { dryRun, uninstall, project, url, ...flags } = given;
  const [stray] = [...Object.keys(flags), ...(uninstall && url ? ["url"] : [])];
  if (stray && (uninstall || url !== undefined)) {
    const conflict = uninstall ? "--uninstall" : "--url. Give it to that server";
    throw new AwfError("bad_input", `${flagOf(stray)} has no effect with ${conflict}.`);
  }
  const file = (!project && host.userFile?.(machine)) || (host.projectFile && resolve(host.projectFile));
  if (!file)
    throw new AwfError("bad_input", `${host.title} has no config for one project. Leave out --project.`);

  const config = new ConfigFile(file, host.format);
  const propose = (): Proposal =>
    url === undefined ? forCommand(host, machine, flags, config.entry) : forUrl(host, url, config.entry);
  const { entry, advice = [] }: Partial<Proposal> = uninstall ? {} : propose();
  if (canonicalJson([entry]) === canonicalJson([config.entry]))
    return print(entry ? `${file} has this entry already.` : `${file} has no entry for awf.`);

  const text = config.textWithEntry(entry);
  if (dryRun) {
    const masked = JSON.stringify(entry ?? {}, maskSecrets);
    const shown = host.format.write("", JSON.parse(masked))?.trimEnd();
    return print(entry ? `This would write into ${file}:\n${shown}` : `This would remove awf from ${file}.`);
  }
  const backup = await config.save(text);
  print(`${entry ? "Wrote awf into" : "Took awf out of"} ${file}.`);
  if (backup) print(`The previous file was saved as ${backup}`);
  for (const line of entry ? [...advice, host.nextStep] : []) note(line);
}

/** A JSON replacer that hides environment variables and headers, because they may hold the user's keys. */
function maskSecrets(key: string, value: object): object {
  if (!/^(env|(http_)?headers)$/.test(key)) return value;
  const mask = (name: string, text: unknown): unknown =>
    name === "AWF_HOME" || asText(text).includes("${") ? text : "(kept)";
  return Object.fromEntries(Object.entries(value).map(([name, text]) => [name, mask(name, text)]));
}

interface Proposal {
  entry: ServerEntry;
  advice: string[];
}

function forCommand(host: HostApp, machine: Machine, flags: object, old: ServerEntry | undefined): Proposal {
  parse(serviceSchema, flags, "bad_input", "Bad flag");
  const { home, sources, vault, models, prices } = loadSettings({});
  const launch: LaunchCommand = {
    // SQLite's binding works only with the Node that built it, and a host's PATH may find another.
    node: process.execPath,
    awf: realpathSync(process.argv[1] ?? ""),
    flags: Object.entries(flags).flatMap(([name, given]) =>
      [given].flat().flatMap((value) => argsFor(name, value)),
    ),
    env: home === userDataFolder({ env: {} }) ? {} : { AWF_HOME: home },
  };
  const unseen = sources
    .filter(({ file }) => file !== resolve(home, "config.yaml"))
    .flatMap((source) =>
      (["baseUrl", "apiKey", "model", "provider"] as const)
        .filter((key) => source.values[key] !== undefined)
        .map((key) => source.describe(key)),
    );
  const entry = commandEntry(host, machine, launch, old);
  const args = entry.args as string[];
  checkVaultWrite(args.includes("--vault-write") && !args.includes("--vault"), vault);
  const advice = [
    `The host will run: awf ${args.slice(args.indexOf("serve")).join(" ")}`,
    args.includes("--max-usd") &&
      models.defaultModel.provider === "offline" &&
      !prices.host &&
      "No endpoint is set, and a host's own model has no price, so --max-usd would refuse its runs. Set an endpoint, cap tokens instead, or: awf prices set host --input X --output Y",
    unseen.length > 0 &&
      `The host may not see ${unseen.join(", ")}. Settings in ${resolve(home, "config.yaml")} always apply.`,
    /[/\\]_npx[/\\]/.test(launch.awf) &&
      "This copy of awf is in npx's cache, which may be cleared. Install it, and run this again.",
  ];
  return { entry, advice: advice.filter((line) => line !== false) };
}

/** The command-line arguments for one flag. Paths are made absolute, because the host chooses the working folder. */
function argsFor(name: string, value: unknown): string[] {
  if (value === true) return [flagOf(name)];
  if (!PATH_FLAGS.includes(name)) return [flagOf(name), asText(value)];
  const path = absolutePath(asText(value), process.cwd());
  if (statOf(path)) return [flagOf(name), path];
  throw new AwfError("bad_input", `There is no ${path}, which ${flagOf(name)} names.`);
}

function forUrl(host: HostApp, given: string, old: ServerEntry | undefined): Proposal {
  const url = parse(urlSchema, given, "bad_input", "Bad --url");
  const isLoopback = /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(url).hostname);
  const hasToken = !isLoopback || loadSettings({}).serverToken !== undefined;
  const advice = host.remote?.token
    ? `${host.title} takes the server's token from ${TOKEN_VARIABLE}, so set that for it.`
    : `Add the server's token to the entry: "headers": { "Authorization": "Bearer TOKEN" }`;
  return { entry: urlEntry(host, url, hasToken, old), advice: hasToken ? [advice] : [] };
}
