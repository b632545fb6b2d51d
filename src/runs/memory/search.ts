import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { MB } from "../../files/text.js";
import type { SearchModels } from "../../memory/ranker.js";
import { Ranker } from "../../memory/ranker.js";
import { nonEmptyBlocks, recallFor } from "../../memory/recall.js";
import type { SearchContext } from "../../memory/retrieve.js";
import { Dispatcher } from "../../models/gateway/dispatch.js";
import { downloadModel } from "../../models/in-process/download.js";
import { locationOf, type SearchApi } from "../../models/in-process/location.js";
import { checkCapsEnforceable } from "../../models/profile.js";
import type { Caps } from "../../spec/caps.js";
import { userRequestOf } from "../../spec/data/input.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import type { Memory, Recalled } from "../../spec/run/memory.js";
import type { Spec } from "../../spec/schema.js";
import { toolNames } from "../../spec/traverse.js";
import { asText } from "../../spec/values.js";
import { RateLimiter } from "../../store/rate-limits.js";
import { Ledger } from "../../store/runs/ledger.js";
import type { Run, StartValues } from "../../store/runs/run.js";
import type { Store } from "../../store/store.js";
import { BLOCK_TOOLS } from "../../tools/built-in/thread.js";
import type { Gate } from "../../tools/gate.js";
import type { RunDeps } from "../dependencies.js";
import type { Observer } from "../observer.js";

type Deps = Pick<RunDeps, "models" | "settings" | "store">;

/** The embedding and reranking models. One that cannot be used, as under a cap that it could pass, is left out with an error. */
export async function searchModels({ models, settings, store }: Deps, caps: Caps): Promise<SearchModels> {
  const found: SearchModels = {
    inProcess: { cacheFile: join(settings.home, "vector-cache.sqlite") },
    errors: [],
  };
  const { inProcess } = models.endpoints;
  const load = async (api: SearchApi, name?: string): Promise<void> => {
    try {
      const location = locationOf(api, name, settings);
      const profile = location ? undefined : await models.profiles.forSearch(api, name);
      if (profile) checkCapsEnforceable(profile, caps);
      if (api === "rerank") {
        [found.rerank, found.inProcess.reranker] = [profile, location && inProcess.reranker(location)];
      } else if (profile ?? location) {
        await store.db.search.distance();
        [found.embedding, found.inProcess.embedder] = [profile, location && inProcess.embedder(location)];
      }
    } catch (error) {
      found.errors.push(`Search continues without ${name}. ${messageOf(error)}`);
    }
  };
  await load("embeddings", settings.memory.embeddingModel);
  await load("rerank", settings.memory.rerankModel);
  return found;
}

/** Downloads the Hugging Face models that the settings name for searching in this process. Nothing else does. */
export async function downloadSearchModels(
  { settings }: Deps,
  { signal, onEvent }: Observer,
): Promise<{ model: string; folder: string; isNew: boolean }[]> {
  const { embeddingModel, rerankModel } = settings.memory;
  const hub = settings.models.variable("HF_ENDPOINT");
  const downloaded = [];
  for (const location of [
    locationOf("embeddings", embeddingModel, settings),
    locationOf("rerank", rerankModel, settings),
  ]) {
    if (!location?.hubName) continue;
    const { hubName: model, folder } = location;
    const onFile = (file: string, bytes = 0): void => {
      if (bytes >= MB)
        onEvent?.({
          type: "progress",
          message: `Downloading ${model}/${file}, ${Math.round(bytes / MB)} MB.`,
        });
    };
    downloaded.push({ model, folder, isNew: await downloadModel(model, folder, { hub, signal, onFile }) });
  }
  if (downloaded.length > 0) return downloaded;
  throw new AwfError(
    "bad_setting",
    "No setting names a model to download. Set embeddingModel to local:default, or to local:OWNER/NAME.",
  );
}

/** Prepares a search outside any run. The caps and the account in the settings hold for it, and its requests count in the usage. */
export async function standaloneSearch(
  deps: Deps,
  { signal = new AbortController().signal, onEvent: emit = () => {} }: Observer,
): Promise<SearchContext> {
  const { store } = deps;
  const { policy, rates, caps, account } = deps.settings;
  if (account !== undefined) await store.accounts.get(account);
  const ledger = await Ledger.open(store.db, { run: `search-${randomUUID().slice(0, 8)}`, account }, caps);
  const rateLimiter = new RateLimiter(store.db, rates, "");
  const { endpoints } = deps.models;
  const dispatcher = new Dispatcher({
    history: { isUnattended: false, answeredBy: [], putAnsweredBy: () => [] },
    policy,
    endpoints,
    rateLimiter,
    ledger,
    signal,
    emit,
    putWarning: () => [],
  });
  return { ranker: new Ranker(await searchModels(deps, caps), dispatcher, store.db), path: "search" };
}

export function editsBlocks(spec: Spec): boolean {
  return toolNames(spec).some((name) => BLOCK_TOOLS.includes(name));
}

/** Reads an agent's memory. What is read after the run's start goes through the journal, so that a resume sees the same. */
export function memoryReader(
  store: Store,
  gate: Gate,
  { id: run, thread, options }: Run,
  { spec, input, memory }: StartValues,
): (path: string) => Promise<Memory> {
  const scope = { run, thread, namespace: options.namespace };
  const isLive = editsBlocks(spec);
  let recalled: Promise<Recalled> | undefined;
  return async (path) => {
    if (memory.mayRecall)
      recalled ??= gate.read("recall", "$memory", (searchContext) =>
        recallFor(store, scope, asText(userRequestOf(input)), searchContext),
      );
    const blocks = isLive
      ? await gate.read("blocks", path, async () => nonEmptyBlocks(await store.blocks.list(thread)))
      : memory.blocks;
    return { ...memory, blocks, recalled: await recalled };
  };
}
