import { setImmediate as nextTurn } from "node:timers/promises";
import type { Transport } from "@modelcontextprotocol/sdk/shared/transport.js";
import { Api } from "../api/api.js";
import { absolutePath, statOf } from "../files/text.js";
import { checkVaultWrite } from "../settings/run-context.js";
import { loadSettings, type SettingOptions, type Settings } from "../settings/settings.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Host } from "./host.js";
import type { Toolset } from "./tool.js";
import { ToolList } from "./tool-list.js";

const WATCH_MS = 1000;

export interface ServiceOptions {
  /** Folders that callers may name, beside their own roots. */
  allowDir: string[];
  toolsets: Toolset[];
  waitSeconds: number;
}

/** What all the clients of one process share. The API is loaded when the first of them needs it. */
export class Service {
  readonly settings: Settings;
  readonly grants: string[];
  readonly tools: ToolList;
  readonly #hosts = new Set<Host>();
  readonly #open = new Set<Promise<unknown>>();
  readonly #watcher: NodeJS.Timeout;
  #api: Promise<Api> | undefined;
  #version: string;

  constructor(
    private readonly given: Omit<SettingOptions, "tools">,
    readonly options: ServiceOptions,
  ) {
    const settings = loadSettings(given);
    this.settings = settings;
    this.grants = [
      ...options.allowDir.map((folder) => absolutePath(folder, settings.cwd)),
      ...settings.docs,
      ...settings.vault,
    ];
    const absent = this.grants.find((path) => !statOf(path));
    if (absent)
      throw new AwfError("bad_input", `There is no folder ${absent}. Check --allow-dir, docs and vault.`);
    checkVaultWrite(given.vaultWrite, settings.vault);
    this.tools = new ToolList(settings, options.toolsets);
    this.#version = this.tools.version;
    this.#watcher = setInterval(() => this.#watch(), WATCH_MS).unref();
  }

  api(): Promise<Api> {
    this.#api ??= import("../api/open.js")
      .then(({ openApi }) => openApi(this.given))
      .catch((error: unknown) => {
        this.#api = undefined;
        console.error(`awf: ${messageOf(error)}`);
        throw error;
      });
    return this.#api;
  }

  async connect(host: Host, transport: Transport): Promise<void> {
    this.#hosts.add(host);
    host.server.onclose = () => {
      host.leave();
      this.#hosts.delete(host);
    };
    await host.server.connect(transport);
  }

  readonly onRunStopped = ({ run }: Result): void => {
    for (const host of this.#hosts) host.updated(`awf://runs/${run}`);
  };

  /** Makes `answered` wait for what a handler does. */
  readonly held =
    <Args extends unknown[], T>(handler: (...args: Args) => Promise<T>) =>
    (...args: Args): Promise<T> => {
      const answer = handler(...args).finally(() => this.#open.delete(answer));
      this.#open.add(answer);
      return answer;
    };

  /** Settles once every request that has come is answered. */
  async answered(): Promise<void> {
    await nextTurn();
    await Promise.allSettled(this.#open);
    await nextTurn();
  }

  /** Interrupts the runs at work, which answers the calls that wait for them, and lets go of the clients. */
  async close(): Promise<void> {
    clearInterval(this.#watcher);
    const closed = this.#api?.then(
      (api) => api.close(),
      () => {},
    );
    for (const host of this.#hosts) host.leave();
    await closed;
    await this.answered();
    await Promise.all(Array.from(this.#hosts, ({ server }) => server.close()));
  }

  #watch(): void {
    const { version } = this.tools;
    if (version === this.#version) return;
    this.#version = version;
    for (const host of this.#hosts) {
      host.tell("tools");
      host.tell("resources");
      host.updated("awf://workflows/");
    }
  }
}
