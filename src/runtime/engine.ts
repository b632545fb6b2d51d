import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { z } from "zod";

import { Prices } from "../models/prices.js";
import { Profiles } from "../models/profile.js";
import { Traffic } from "../models/traffic.js";
import { AwfError, parse } from "../spec/errors.js";
import { agentSchema } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import { openStore, type Store } from "../store/store.js";
import { Agents } from "./agents.js";
import { Catalog } from "./catalog.js";
import { Code } from "./code.js";
import { loadSettings, type SettingOptions, type Settings } from "./settings.js";
import { Toolbox } from "./toolbox.js";

const agentsSchema = z.record(
  z.string(),
  agentSchema
    .pick({ description: true, tools: true, model: true, effort: true })
    .extend({ system: z.string() }),
);

export interface RuntimeOptions extends Omit<SettingOptions, "model" | "tools"> {
  /** Any LangChain chat model, or the name of one at the endpoint. */
  model?: BaseChatModel | string;
  /** Tools that workflows can name, or the paths of modules that export some. One with a built-in's name replaces that. */
  tools?: readonly (AnyTool | string)[];
  /** Agents that workflows can name. They come before those in files. */
  agents?: z.input<typeof agentsSchema>;
}

/** The parts that the operations of one runtime share. */
export class Engine {
  readonly settings: Settings;
  readonly store: Store;
  readonly prices: Prices;
  readonly profiles: Profiles;
  readonly traffic: Traffic;
  readonly catalog: Catalog;
  readonly agents: Agents;
  readonly code = new Code();
  readonly toolbox: Toolbox;
  readonly #underWay = new Map<AbortController, Promise<unknown>>();
  #closed: Promise<void> | undefined;

  constructor({ model, tools = [], agents = {}, ...options }: RuntimeOptions) {
    if (typeof model === "object" && typeof model._llmType !== "function") {
      throw new AwfError("bad_setting", "The option model takes a LangChain chat model, or a model's name.");
    }
    const named = Object.entries(parse(agentsSchema, agents, "bad_setting", "Bad agents"));

    const modules = tools.filter((tool) => typeof tool === "string");
    this.settings = loadSettings({
      ...options,
      tools: modules.length > 0 ? modules : undefined,
      model: typeof model === "object" ? undefined : model,
    });
    this.prices = new Prices(new Map(Object.entries(this.settings.prices)), this.settings.home);
    this.profiles = new Profiles(
      this.settings.models,
      this.prices,
      typeof model === "object" ? model : undefined,
    );
    this.catalog = new Catalog(this.settings);
    this.agents = new Agents(
      this.settings,
      named.map(([name, agent]) => ({ name, ...agent })),
    );
    this.toolbox = new Toolbox(
      this.settings,
      () => this.store.facts,
      tools.filter((tool) => typeof tool !== "string"),
    );
    this.store = openStore(this.settings.home);
    this.traffic = new Traffic(this.store.db);
  }

  /** Runs work that `close` must stop and wait for. */
  async track<T>(work: (stop: AbortController) => Promise<T>): Promise<T> {
    if (this.#closed) throw new AwfError("refused", "This runtime is closed. Create another.");
    const stop = new AbortController();
    const done = work(stop);
    this.#underWay.set(stop, done);
    return done.finally(() => this.#underWay.delete(stop));
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      for (const stop of this.#underWay.keys()) stop.abort(new AwfError("closed", "Its runtime was closed."));
      await Promise.allSettled(this.#underWay.values());

      await this.toolbox.close();
      await this.store.db.close();
    })();
    return this.#closed;
  }
}
