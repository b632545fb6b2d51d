import { hashOf } from "../files/hash.js";
import type { Dispatcher } from "../models/gateway/dispatch.js";
import type { StoredReply } from "../models/gateway/stored-reply.js";
import type { InProcessEmbedder, InProcessReranker } from "../models/in-process/models.js";
import type { ModelRequest } from "../models/model.js";
import type { Profile } from "../models/profile.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { truncateToBytes } from "../spec/values.js";
import type { Database, Statement } from "../store/database.js";
import { dropOutdatedVectors, type PassageHit, type Passages, putVector } from "../store/memory/passages.js";
import type { Journal, JournalCall } from "../store/runs/journal.js";
import { embedInProcess, textToEmbed } from "./embed-in-process.js";

/** The most passages in one request. */
export const EMBEDDING_BATCH_SIZE = 32;
/** Longer texts are truncated, because small local models accept only 512 tokens. */
export const MAX_SEARCH_TEXT_BYTES = 1200;

export interface SearchModels {
  embedding?: Profile;
  rerank?: Profile;
  /** Models that run in this process make no requests, so nothing counts them. */
  inProcess: { embedder?: InProcessEmbedder; reranker?: InProcessReranker; cacheFile: string };
  /** An error message for each configured model that cannot be used. */
  errors: string[];
}

type Vector = ArrayLike<number>;
/** Relevance scores, keyed by passage id. */
type Scores = Record<number, number>;

/** How long a search spends on passages that have no vector yet. It leaves half of a tool's usual time-out. */
const SEARCH_EMBEDDING_MS = 60_000;

const NON_FATAL_CODES = ["endpoint", "unavailable", "rejected", "rate_limit", "cap", "account"];

/** Sends the embedding and reranking requests of a run or command. A model that fails is not used again. */
export class Ranker {
  readonly #failed = new Set<object>();

  constructor(
    private readonly models: SearchModels,
    private readonly dispatcher: Dispatcher,
    private readonly db: Database,
    private readonly journal?: Journal,
  ) {}

  /** The embedding model's name, which vectors are stored under. */
  get model(): string | undefined {
    const {
      embedding,
      inProcess: { embedder },
    } = this.models;
    if (embedder) return this.#failed.has(embedder) ? undefined : embedder.id;
    return embedding && !this.#failed.has(embedding) ? embedding.model.name : undefined;
  }

  get reranks(): boolean {
    return (this.models.rerank ?? this.models.inProcess.reranker) !== undefined;
  }

  async warnOfUnusableModels(): Promise<void> {
    for (const fault of this.models.errors) await this.#warn(fault);
  }

  /** Returns a query's vector, and first embeds some of the passages that have none. Undefined means by keyword only. */
  async embedQuery(
    path: string,
    query: string,
    passages: Passages,
    corpora: string[],
  ): Promise<Vector | undefined> {
    const { model } = this;
    const { embedder } = this.models.inProcess;
    if (!model) return undefined;
    if (!embedder) {
      // The vectors of an index that is kept in memory would be paid for again in every process.
      if (!passages.keepsVectors) return undefined;
      return this.#embed(path, query, await passages.unembedded(corpora, model, EMBEDDING_BATCH_SIZE));
    }
    return this.#inProcess(embedder, async () => {
      const { left } = await this.#embedInProcess(embedder, passages, corpora, SEARCH_EMBEDDING_MS);
      if (left > 0)
        await this.#warn(
          "Some passages have no vector yet, and are found by keyword only. Each search embeds more of them.",
        );
      return embedder.embed(query, "query");
    });
  }

  /** Embeds every passage that has no vector, and returns how many got one. */
  async embedAll(passages: Passages, corpora: string[]): Promise<number> {
    const { embedder } = this.models.inProcess;
    if (embedder) {
      const all = await this.#inProcess(embedder, () =>
        this.#embedInProcess(embedder, passages, corpora, Infinity),
      );
      return all?.embedded ?? 0;
    }
    let embedded = 0;
    for (let page = 0; this.model; page++) {
      const pending = await passages.unembedded(corpora, this.model, 100 * EMBEDDING_BATCH_SIZE);
      if (pending.length === 0) break;
      while (pending.length > 0) {
        const group = pending.splice(0, EMBEDDING_BATCH_SIZE);
        if (await this.#embed(`documents/${page}`, undefined, group)) embedded += group.length;
      }
    }
    return embedded;
  }

  /** Makes one small use of each model, to test it. */
  async tryModels(path: string): Promise<void> {
    const { embedder } = this.models.inProcess;
    await (embedder
      ? this.#inProcess(embedder, () => embedder.embed("test", "query"))
      : this.#embed(path, "test", []));
    const passages = ["one", "two"].map((text, id) => ({
      id,
      text,
      heading: "",
      line: 1,
      corpus: "",
      owner: "",
    }));
    await this.rerank(path, "test", passages);
  }

  /** Stores the passages' vectors and returns the query's vector, or undefined on failure. */
  async #embed(path: string, query: string | undefined, passages: PassageHit[]): Promise<Vector | undefined> {
    const { embedding } = this.models;
    const model = embedding?.model.name ?? "";
    const texts = [...passages.map(passageText), ...(query === undefined ? [] : [truncate(query)])];
    return this.#request(embedding, `${path}/embed`, "", texts, (vectors: number[][]) => ({
      value: vectors[passages.length] ?? [],
      statements: [
        dropOutdatedVectors(model, vectors[0] ?? []),
        ...passages.map(({ id }, index) => putVector(id, model, vectors[index] ?? [])),
      ],
    }));
  }

  async rerank(path: string, query: string, passages: PassageHit[]): Promise<Scores | undefined> {
    if (passages.length < 2) return undefined;
    const {
      rerank,
      inProcess: { reranker },
    } = this.models;
    if (reranker) {
      return this.#inProcess(reranker, async () => {
        const scores: Scores = {};
        for (const passage of passages)
          scores[passage.id] = await reranker(truncate(query), textToEmbed(passage));
        return scores;
      });
    }
    const texts = passages.map(passageText);
    return this.#request(rerank, `${path}/rerank`, truncate(query), texts, (scores: number[]) => ({
      value: Object.fromEntries(passages.map(({ id }, index) => [id, scores[index] ?? 0])),
      statements: [],
    }));
  }

  #embedInProcess(
    embedder: InProcessEmbedder,
    passages: Passages,
    corpora: string[],
    maxMs: number,
  ): ReturnType<typeof embedInProcess> {
    const { signal, emit } = this.dispatcher.deps;
    return embedInProcess(passages, corpora, {
      embedder,
      cacheFile: this.models.inProcess.cacheFile,
      maxMs,
      signal,
      emit,
    });
  }

  async #inProcess<Value>(model: object, work: () => Promise<Value>): Promise<Value | undefined> {
    if (this.#failed.has(model)) return undefined;
    try {
      return await work();
    } catch (error) {
      this.dispatcher.deps.signal.throwIfAborted();
      if (error instanceof AwfError && error.code === "store") throw error;
      this.#failed.add(model);
      await this.#warn(`Search continues without its local model. ${messageOf(error)}`);
      return undefined;
    }
  }

  /** The journal matches a request by its path, not its texts, which may differ after a crash. */
  async #request<Answer, Value>(
    profile: Profile | undefined,
    path: string,
    query: string,
    texts: string[],
    toRecord: (answer: Answer) => { value: Value; statements: Statement[] },
  ): Promise<Value | undefined> {
    if (!profile || this.#failed.has(profile)) return undefined;
    const { provider: agent, name } = profile.model;
    const call: JournalCall = { kind: "search", name: agent, path, hash: hashOf(name) };
    // Only sizes the reservation: the query is read with each text, and a template adds a few tokens.
    const content = texts.map((text) => `${query}${text}${" ".repeat(16)}`).join("");
    const request: ModelRequest = {
      messages: [{ role: "user", content }],
      tools: [],
      mayCall: false,
      material: { goal: query, values: texts },
    };
    const record = ({ text }: StoredReply): Statement[] => {
      const { value, statements } = toRecord(JSON.parse(text));
      if (!this.journal) return statements;
      return [...statements, this.journal.recordStatement(call, { state: "ok", value })];
    };
    try {
      const earlier = await this.journal?.find<Value>(call);
      if (earlier?.state === "ok") return earlier.value;

      const modelCall = {
        request,
        agent,
        path,
        streamsToObserver: false,
        isOptional: true,
        minOutputLimit: 0,
        record,
      };
      const { text } = await this.dispatcher.send(modelCall, profile);
      return toRecord(JSON.parse(text)).value;
    } catch (error) {
      if (!(error instanceof AwfError) || !NON_FATAL_CODES.includes(error.code)) throw error;
      if (!this.#failed.has(profile)) {
        this.#failed.add(profile);
        await this.#warn(`Search continues without ${name}. ${error.message}`);
      }
      return undefined;
    }
  }

  async #warn(message: string): Promise<void> {
    const statements = this.dispatcher.warn([message]);
    if (statements.length > 0) await this.db.write(statements);
  }
}

function passageText(passage: PassageHit): string {
  return truncate(textToEmbed(passage));
}

function truncate(text: string): string {
  return truncateToBytes(text, MAX_SEARCH_TEXT_BYTES);
}
