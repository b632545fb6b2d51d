import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { z } from "zod";
import { Agents } from "../catalog/agents.js";
import { checkedTool, Toolbox } from "../catalog/toolbox.js";
import { Catalog } from "../catalog/workflows.js";
import type { Place } from "../files/text.js";
import { Documents } from "../memory/documents.js";
import { Library } from "../memory/library.js";
import { Traffic } from "../models/gateway/traffic.js";
import { Prices } from "../models/prices/prices.js";
import { type HostModel, Profiles } from "../models/profile.js";
import { Code } from "../runs/setup/inline-tools.js";
import { Background } from "../runs/workers/background.js";
import { RunQueue } from "../runs/workers/queue.js";
import type { Workers } from "../runs/workers/workers.js";
import { loadSettings, type SettingOptions, type Settings } from "../settings/settings.js";
import { AwfError, parse } from "../spec/errors.js";
import { agentSchema } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import { addressOf } from "../store/postgres/address.js";
import { openStore, type Store } from "../store/store.js";
import { Telemetry } from "../telemetry/telemetry.js";

const agentsSchema = z.record(
  z.string(),
  agentSchema
    .pick({ description: true, tools: true, model: true, effort: true })
    .extend({ system: z.string() }),
);

/** The class of one copy of LangChain does not fit that of another. */
type AnyChatModel = Pick<BaseChatModel, "_llmType">;

export interface RuntimeOptions extends Omit<SettingOptions, "model" | "tools"> {
  /** Any LangChain chat model, or the name of one at the endpoint. */
  model?: AnyChatModel | string;
  /** Tools that workflows can name, or the paths of modules that export some. One with a built-in's name replaces that. */
  tools?: readonly (AnyTool | string)[];
  /** Agents that workflows can name. They come before those in files. */
  agents?: z.input<typeof agentsSchema>;
}

type Parting = () => Promise<() => Promise<void>>;

/** The parts that the operations of one runtime share. */
export interface Engine {
  readonly settings: Settings;
  readonly store: Store;
  readonly library: Library;
  /** For each thread that waits to be consolidated, its timer. */
  readonly idle: Map<string, NodeJS.Timeout>;
  readonly telemetry: Telemetry;
  readonly prices: Prices;
  readonly profiles: Profiles;
  readonly traffic: Traffic;
  readonly catalog: Catalog;
  readonly agents: Agents;
  readonly code: Code;
  readonly toolbox: Toolbox;
  readonly workers: Workers;
  /** Where a caller's paths start from. It has `roots` where the caller is a guest. */
  readonly place: Place;
  /** Runs work that `close` must stop and wait for. */
  readonly track: <T>(work: (stop: AbortController) => Promise<T>) => Promise<T>;
  /** Adds what `close` does before it stops the work. It gives what to wait for after that. */
  readonly beforeClose: (step: Parting) => void;
  readonly close: () => Promise<void>;
}

export function openEngine({ model, tools = [], agents = {}, ...options }: RuntimeOptions): Engine {
  if (typeof model === "object" && typeof model._llmType !== "function") {
    throw new AwfError("bad_setting", "The option model takes a LangChain chat model, or a model's name.");
  }
  const named = Object.entries(parse(agentsSchema, agents, "bad_setting", "Bad agents"));
  const modules = tools.filter((tool) => typeof tool === "string");
  const settings = loadSettings({
    ...options,
    tools: modules.length > 0 ? modules : undefined,
    model: typeof model === "object" ? undefined : model,
  });
  const prices = new Prices(new Map(Object.entries(settings.prices)), settings.home);
  const inCode = tools.filter((tool) => typeof tool !== "string").map(checkedTool);
  const store = openStore(settings.home, settings.databaseUrl);
  const library = new Library(store.db, settings.cwd);
  const toolbox = new Toolbox(settings, { store, library, documents: new Documents(settings.cwd) }, inCode);
  const workers = settings.databaseUrl
    ? new RunQueue(addressOf(settings.databaseUrl))
    : new Background(settings, { ...options, model, tools, agents });
  const telemetry = new Telemetry(settings.telemetry);
  const traffic = new Traffic(store.db);
  const idle = new Map<string, NodeJS.Timeout>();
  return {
    settings,
    store,
    library,
    idle,
    telemetry,
    prices,
    profiles: new Profiles(settings.models, prices, traffic, {
      chat: typeof model === "object" ? (model as BaseChatModel) : undefined,
    }),
    traffic,
    catalog: new Catalog(settings),
    agents: new Agents(
      settings,
      named.map(([name, agent]) => ({ name, ...agent })),
    ),
    code: new Code(),
    toolbox,
    workers,
    place: { cwd: settings.cwd },
    ...lifetime(async () => {
      for (const timer of idle.values()) clearTimeout(timer);
      traffic.close();
      await toolbox.close();
      await workers.close();
      await store.db.close();
      await telemetry.close();
    }),
  };
}

/** The same engine for a guest, whose paths must stay in these folders. Its host's model is the default where none is set. */
export function forGuest(engine: Engine, roots: readonly string[], host?: HostModel): Engine {
  const { settings, prices, traffic } = engine;
  const { usual, staysOffline } = settings.models;
  const provider = usual.provider === "offline" && !staysOffline ? "host" : usual.provider;
  return {
    ...engine,
    place: { cwd: settings.cwd, roots },
    catalog: new Catalog(settings, { isGuest: true }),
    profiles: host
      ? new Profiles({ ...settings.models, usual: { ...usual, provider } }, prices, traffic, { host })
      : engine.profiles,
  };
}

function lifetime(release: () => Promise<void>): Pick<Engine, "track" | "beforeClose" | "close"> {
  const underWay = new Map<AbortController, Promise<unknown>>();
  const partings: Parting[] = [];
  let closed: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    const afterwards = partings.length > 0 ? await Promise.all(partings.map((step) => step())) : [];
    for (const stop of underWay.keys()) stop.abort(new AwfError("closed", "Its runtime was closed."));
    await Promise.allSettled([...underWay.values(), ...afterwards.map((step) => step())]);
    await release();
  };
  return {
    async track(work) {
      if (closed) throw new AwfError("refused", "This runtime is closed. Create another.");
      const stop = new AbortController();
      const done = work(stop);
      underWay.set(stop, done);
      return done.finally(() => underWay.delete(stop));
    },
    beforeClose: (step) => void partings.push(step),
    close: () => (closed ??= close()),
  };
}
