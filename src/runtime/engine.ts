import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { z } from "zod";
import { HELPERS } from "../graphs/catalog.js";
import { Documents } from "../memory/documents.js";
import { BYTES_PER_TOKEN } from "../models/model.js";
import { Prices } from "../models/prices.js";
import { type Profile, Profiles } from "../models/profile.js";
import { Traffic } from "../models/traffic.js";
import { AwfError, parse } from "../spec/errors.js";
import { agentSchema } from "../spec/schema.js";
import { defineTool, type Tool } from "../spec/tool.js";
import { openStore, type Store } from "../store/store.js";
import { batchingTools } from "../tools/batching.js";
import { builtInTools, type Reach } from "../tools/built-in.js";
import { Agents } from "./agents.js";
import { Catalog } from "./catalog.js";
import { Code } from "./code.js";
import { loadSettings, type SettingOptions, type Settings } from "./settings.js";

const agentsSchema = z.record(
  z.string(),
  agentSchema
    .pick({ description: true, tools: true, model: true, effort: true })
    .extend({ system: z.string() }),
);

export interface RuntimeOptions extends Omit<SettingOptions, "model"> {
  /** Any LangChain chat model, or the name of one at the endpoint. */
  model?: BaseChatModel | string;
  /** Tools that workflows can name. One with the name of a built-in tool replaces it. */
  tools?: readonly Tool[];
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
  readonly #tools: readonly Tool[];
  readonly #documents: Documents;
  readonly #underWay = new Map<AbortController, Promise<unknown>>();
  #closed: Promise<void> | undefined;

  constructor({ model, tools = [], agents = {}, ...options }: RuntimeOptions) {
    if (typeof model === "object" && typeof model._llmType !== "function") {
      throw new AwfError("bad_setting", "The option model takes a LangChain chat model, or a model's name.");
    }
    const named = Object.entries(parse(agentsSchema, agents, "bad_setting", "Bad agents"));
    this.#tools = tools.map(defineTool);
    this.settings = loadSettings({ ...options, model: typeof model === "object" ? undefined : model });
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
    this.#documents = new Documents(this.settings.cwd);
    this.store = openStore(this.settings.home);
    this.traffic = new Traffic(this.store.db);
  }

  /** The built-in tools and the user's, by name. */
  publicTools(reach: Reach): Map<string, Tool> {
    return byName([...builtInTools(this.#documents, this.store.facts, reach), ...this.#tools]);
  }

  /** Every tool that a run's spec may name. */
  runTools(
    reach: Reach,
    { room, outputLimit }: Pick<Profile, "room" | "outputLimit">,
    own: readonly Tool[],
  ): Map<string, Tool> {
    const helpers = [...HELPERS, ...batchingTools(room, outputLimit * BYTES_PER_TOKEN)];
    return byName([...helpers, ...this.publicTools(reach).values(), ...own]);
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
      this.#documents.close();
      await this.store.db.close();
    })();
    return this.#closed;
  }
}

function byName(tools: Tool[]): Map<string, Tool> {
  return new Map(tools.map((tool) => [tool.name, tool]));
}
