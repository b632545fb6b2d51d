import { randomUUID } from "node:crypto";
import { z } from "zod";
import { hashOf } from "../files/hash.js";
import { resolveCallerPath } from "../files/text.js";
import { duplicatesAmong } from "../memory/duplicates.js";
import { searchFacts } from "../memory/recall.js";
import { consolidate } from "../runs/memory/consolidate.js";
import { downloadSearchModels, searchModels, standaloneSearch } from "../runs/memory/search.js";
import { contextSchema, threadSchema } from "../settings/run-context.js";
import { AwfError } from "../spec/errors.js";
import { isBlank, plural } from "../spec/values.js";
import { FACT_KINDS } from "../store/memory/facts.js";
import { factInput } from "../tools/built-in/memory.js";
import { flag, limit, operation } from "./operation.js";

const { namespace, caps, account, model } = contextSchema.shape;
const query = z.string().describe("A question or keywords");
const kind = z.enum(FACT_KINDS).optional().describe("Include only the entries of this kind");
const dryRun = flag("List the facts that would be affected, without changing them");
const path = z.string().min(1).describe("A folder or a file");

export const MEMORY_OPERATIONS = {
  memory: operation({
    description: "List stored facts, the newest first",
    input: z.strictObject({
      namespace,
      kind,
      matching: z
        .string()
        .optional()
        .describe("List only the facts that contain one of these words. This does not count as a recall"),
      limit: limit(20),
    }),
    async perform({ store, settings }, { namespace = settings.namespace, matching, ...filter }) {
      if (isBlank(matching)) return store.facts.list(namespace, filter);
      const found = await searchFacts(store, namespace, matching ?? "", filter.limit);
      return found.map(({ match: _, ...fact }) => fact).filter(({ kind }) => kind === (filter.kind ?? kind));
    },
  }),

  namespaces: operation({
    description: "List the namespaces that have facts",
    perform: ({ store }) => store.facts.namespaces(),
  }),

  recallMemory: operation({
    description: "Search the stored facts, the most relevant first. Each match counts as a recall",
    input: z.strictObject({ query, namespace, limit: limit(5) }),
    args: ["query"],
    async perform(deps, { query, namespace = deps.settings.namespace, limit }, observer) {
      const { store } = deps;
      const found = await searchFacts(store, namespace, query, limit, await standaloneSearch(deps, observer));
      await store.facts.recordUse(found, randomUUID());
      const hashes = found.map(({ text }) => hashOf(text));
      return store.facts.withHashes(namespace, hashes);
    },
  }),

  addMemory: operation({
    description: "Store a fact",
    input: factInput.extend({
      namespace,
      permanent: flag("Store the fact as permanent"),
      source: z.string().trim().min(1).max(200).default("user").describe("Where the fact comes from"),
    }),
    args: ["text"],
    perform: ({ store, settings }, { namespace = settings.namespace, permanent, ...fact }) =>
      store.facts.add({ ...fact, namespace, kind: permanent ? "permanent" : "episodic" }),
  }),

  forgetMemory: operation({
    description: "Delete a fact, from the store and from every index",
    input: z.strictObject({ id: z.int().min(1).describe("A fact's number"), namespace }),
    args: ["id"],
    async perform({ store, settings }, { id, namespace = settings.namespace }) {
      const fact = await store.facts.get(namespace, id);
      await store.facts.forget([fact]);
      return fact;
    },
  }),

  clearMemory: operation({
    description: "Delete the facts of a namespace",
    input: z.strictObject({
      namespace,
      kind,
      dryRun,
      yes: flag("Confirm the deletion, which cannot be undone"),
    }),
    async perform({ store, settings }, { namespace = settings.namespace, kind, dryRun, yes }) {
      const facts = await store.facts.list(namespace, { kind });
      if (dryRun || facts.length === 0) return facts;
      if (!yes)
        throw new AwfError(
          "refused",
          `That would delete ${plural(facts.length, "fact")} of the namespace "${namespace}" for good. To confirm, add --yes.`,
        );
      await store.facts.forget(facts);
      await store.db.shrink();
      return facts;
    },
  }),

  dedupMemory: operation({
    description: "Merge the facts that differ only in case, spacing or punctuation",
    input: z.strictObject({ namespace, dryRun }),
    async perform({ store, settings }, { namespace = settings.namespace, dryRun }) {
      const duplicates = duplicatesAmong(await store.facts.list(namespace));
      const groups = duplicates.map(([kept, ...merged]) => ({ kept, merged }));
      if (!dryRun) await Promise.all(groups.map(({ kept, merged }) => store.facts.merge(kept, merged)));
      return groups;
    },
  }),

  consolidateMemory: operation({
    description: "Have a model extract facts from a thread's new turns, and store them",
    input: z.strictObject({
      thread: threadSchema.describe("A thread's name"),
      namespace: namespace.describe("Fail unless the thread belongs to this namespace"),
      model,
      caps,
      account,
    }),
    args: ["thread"],
    async perform(deps, { thread, namespace, ...context }, observer) {
      await deps.store.threads.checkNamespace(thread, namespace);
      return consolidate(deps, thread, context, observer);
    },
  }),

  docs: operation({
    description: "List the folders and files that have been added for knowledge_search",
    perform: async (deps) => {
      const { embedding, inProcess } = await searchModels(deps, {});
      return deps.library.list(inProcess.embedder?.id ?? embedding?.model.name);
    },
  }),

  addDocs: operation({
    description: "Add a folder or a file to the search index. With no path, update the index",
    input: z.strictObject({ path: path.optional() }),
    args: ["path"],
    perform: async (deps, { path }, observer) =>
      deps.library.add(
        path && resolveCallerPath(path, deps.caller),
        (await standaloneSearch(deps, observer)).ranker,
      ),
  }),

  downloadSearchModels: operation({
    description:
      "Download the local embedding and reranking models that the settings name, from Hugging Face",
    perform: (deps, _, observer) => downloadSearchModels(deps, observer),
  }),

  removeDocs: operation({
    description: "Remove a folder or a file from the index. The files themselves are kept",
    input: z.strictObject({ path }),
    args: ["path"],
    async perform({ library, store, caller }, { path }) {
      const refreshed = await library.remove(resolveCallerPath(path, caller));
      await store.db.shrink();
      return refreshed;
    },
  }),

  searchDocs: operation({
    description: "Find the passages of the added documents that best match a question",
    input: z.strictObject({ query, limit: limit(5) }),
    args: ["query"],
    async perform(deps, { query, limit }, observer) {
      if (await deps.library.isEmpty())
        throw new AwfError("not_found", "No documents have been added. Add some with: awf docs add FOLDER");
      return deps.library.search(query, limit, await standaloneSearch(deps, observer));
    },
  }),
};
