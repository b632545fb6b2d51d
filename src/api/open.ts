import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { z } from "zod";
import { Agents } from "../catalog/agents.js";
import { checkedTool, Toolbox } from "../catalog/toolbox.js";
import { Workflows } from "../catalog/workflows.js";
import { DocumentReader, type OwnReader, parseReaders } from "../files/documents/reader.js";
import { DocumentLibrary } from "../memory/document-library.js";
import { DocumentIndexes } from "../memory/documents.js";
import { Endpoints } from "../models/gateway/endpoints.js";
import { Prices } from "../models/prices/prices.js";
import { Profiles } from "../models/profile-loader.js";
import { ActiveRuns } from "../runs/active-run.js";
import { Lifetime } from "../runs/lifetime.js";
import { IdleThreads } from "../runs/memory/idle.js";
import { InlineTools } from "../runs/setup/inline-tools.js";
import { Background } from "../runs/workers/background.js";
import { RunQueue } from "../runs/workers/queue.js";
import type { Caller } from "../settings/caller.js";
import { loadSettings, type SettingOptions } from "../settings/settings.js";
import { AwfError, parse } from "../spec/errors.js";
import { agentSchema } from "../spec/schema.js";
import type { AnyTool } from "../spec/tool.js";
import { Extractions } from "../store/memory/extractions.js";
import { parsePostgresUrl } from "../store/postgres/address.js";
import { openStore } from "../store/store.js";
import { Telemetry } from "../telemetry/telemetry.js";
import { Api } from "./api.js";

const agentKeys = agentSchema.pick({ description: true, tools: true, model: true, effort: true });
const agentsSchema = z.record(z.string(), agentKeys.extend({ system: z.string() }));

/** A structural type, because `BaseChatModel` from one copy of LangChain is not assignable to that of another. */
type AnyChatModel = Pick<BaseChatModel, "_llmType">;

export interface RuntimeOptions extends Omit<SettingOptions, "model" | "tools"> {
  /** Any LangChain chat model, or the name of one at the endpoint. */
  model?: AnyChatModel | string;
  /** Tools that workflows can name, or paths of modules that export tools. A tool replaces a built-in of the same name. */
  tools?: readonly (AnyTool | string)[];
  /** Agents that workflows can name. They take precedence over those in files. */
  agents?: z.input<typeof agentsSchema>;
  /** Readers of files by extension, such as `.eml`. A reader replaces the built-in one for its extension. */
  readers?: Record<string, OwnReader>;
}

/** Reads the settings and opens the store. The `Api` that it returns serves the operator. */
export function openApi({ model, tools = [], agents = {}, readers, ...options }: RuntimeOptions): Api {
  if (typeof model === "object" && typeof model._llmType !== "function") {
    throw new AwfError("bad_setting", "The option model takes a LangChain chat model, or a model's name.");
  }
  const definitions = Object.entries(parse(agentsSchema, agents, "bad_setting", "Bad agents"));
  const inlineAgents = definitions.map(([name, agent]) => ({ name, ...agent }));
  const modules = tools.filter((tool) => typeof tool === "string");
  const settings = loadSettings({
    ...options,
    tools: modules.length > 0 ? modules : undefined,
    model: typeof model === "object" ? undefined : model,
  });
  const prices = new Prices(new Map(Object.entries(settings.prices)), settings.home);
  const inCode = tools.filter((tool) => typeof tool !== "string").map(checkedTool);
  const ownReaders = parseReaders(readers);
  const store = openStore(settings.home, settings.databaseUrl);
  const reader = new DocumentReader({ readers: ownReaders, cache: new Extractions(store.db) });
  const library = new DocumentLibrary(store.db, settings.cwd, reader);
  const documents = new DocumentIndexes(settings.cwd, reader);
  const toolbox = new Toolbox(settings, { store, library, documents, reader }, inCode);
  const workers = settings.databaseUrl
    ? new RunQueue(parsePostgresUrl(settings.databaseUrl))
    : new Background(settings, { ...options, model, tools, agents, readers });
  const telemetry = new Telemetry(settings.telemetry);
  const endpoints = new Endpoints(store.db);
  const chat = typeof model === "object" ? (model as BaseChatModel) : undefined;
  const profiles = new Profiles(settings.models, prices, endpoints, { chat });
  const idle = new IdleThreads();
  const lifetime = new Lifetime(async () => {
    idle.close();
    reader.close();
    endpoints.close();
    await toolbox.close();
    await workers.close();
    await store.db.close();
    await telemetry.close();
  });

  const caller: Caller = { kind: "operator", cwd: settings.cwd };
  const ownAgents = new Agents(settings, inlineAgents);
  const deps = {
    settings,
    caller,
    store,
    library,
    documents,
    reader,
    catalog: { settings, caller, workflows: new Workflows(settings), agents: ownAgents, toolbox },
    models: { profiles, ownProfiles: profiles, prices, endpoints },
    telemetry,
    lifetime,
    workers,
    inlineTools: new InlineTools(store.runs),
    afterRun: idle.afterRun,
  };
  return new Api(deps, new ActiveRuns());
}
