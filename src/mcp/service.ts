import { setImmediate as nextTurn } from "node:timers/promises";
import type { Api } from "../api/api.js";
import { absolutePath, statOf } from "../files/text.js";
import { checkVaultWrite } from "../settings/run-context.js";
import { loadSettings, type SettingOptions, type Settings } from "../settings/settings.js";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Result } from "../spec/run/result.js";
import type { Audience } from "./host.js";
import type { Sample } from "./sampling.js";
import type { Toolset } from "./tool.js";
import { ToolList } from "./tool-list.js";

const WATCH_MS = 1000;

export interface ServiceOptions {
  /** Folders that clients may read, in addition to their own roots. */
  allowDir: string[];
  toolsets: Toolset[];
  waitSeconds: number;
}

/** The state that all MCP clients of one process share. The API is loaded on first use. */
export class McpService {
  readonly settings: Settings;
  readonly grants: string[];
  readonly tools: ToolList;
  readonly #audiences = new Set<Audience>();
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
    const allowed = options.allowDir.map((folder) => absolutePath(folder, settings.cwd));
    this.grants = [...allowed, ...settings.docs, ...settings.vault];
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

  /** The API for a client, which may read its `roots` and this server's grants. With `sample`, it lends its model. */
  async guestApi(roots: string[] | Promise<string[]>, sample?: Sample): Promise<Api> {
    const [api, { hostModel }, folders] = await Promise.all([this.api(), import("./sampling.js"), roots]);
    return api.asGuest([...folders, ...this.grants], sample && hostModel(sample));
  }

  /** Returns a function that removes it again. */
  addAudience(audience: Audience): () => void {
    this.#audiences.add(audience);
    return () => void this.#audiences.delete(audience);
  }

  disconnectClients(): void {
    for (const audience of this.#audiences) audience.disconnect?.();
  }

  readonly onRunStopped = ({ run }: Result): void => {
    for (const audience of this.#audiences) audience.notifyUpdated(`awf://runs/${run}`);
  };

  /** Runs a request's handler, and makes `answered` wait for it. */
  track<T>(handler: () => Promise<T>): Promise<T> {
    const answer = handler().finally(() => this.#open.delete(answer));
    this.#open.add(answer);
    return answer;
  }

  /** Resolves once every request received so far has been answered. */
  async answered(): Promise<void> {
    await nextTurn();
    await Promise.allSettled(this.#open);
    await nextTurn();
  }

  /** Interrupts the active runs, which answers the calls that wait for them, and then disconnects the clients. */
  async close(): Promise<void> {
    clearInterval(this.#watcher);
    const closed = this.#api?.then(
      (api) => api.close(),
      () => {},
    );
    this.disconnectClients();
    await closed;
    await this.answered();
    await Promise.all(Array.from(this.#audiences, (audience) => audience.close()));
  }

  #watch(): void {
    const { version } = this.tools;
    if (version === this.#version) return;
    this.#version = version;
    for (const audience of this.#audiences) {
      audience.notifyListChanged("tools");
      audience.notifyListChanged("resources");
      audience.notifyUpdated("awf://workflows/");
    }
  }
}
