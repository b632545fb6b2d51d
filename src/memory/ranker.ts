import { hashOf } from "../files/hash.js";
import type { Dispatcher } from "../models/gateway/dispatch.js";
import type { StoredReply } from "../models/gateway/stored-reply.js";
import type { ModelRequest } from "../models/model.js";
import type { Profile } from "../models/profile.js";
import { AwfError } from "../spec/errors.js";
import { truncateToBytes } from "../spec/values.js";
import type { Database, Statement } from "../store/database.js";
import { dropOutdatedVectors, type PassageHit, putVector } from "../store/memory/passages.js";
import type { Journal, JournalCall } from "../store/runs/journal.js";

/** The most passages in one request. */
export const EMBEDDING_BATCH_SIZE = 32;
/** Longer texts are truncated, because small local models accept only 512 tokens. */
export const MAX_SEARCH_TEXT_BYTES = 1200;

export interface SearchModels {
  embedding?: Profile;
  rerank?: Profile;
  /** An error message for each configured model that cannot be used. */
  errors: string[];
}

type Vector = number[];
/** Relevance scores, keyed by passage id. */
type Scores = Record<number, number>;

const NON_FATAL_CODES = ["endpoint", "unavailable", "rejected", "rate_limit", "cap", "account"];

/** Sends the embedding and reranking requests of a run or command. A model that fails is not used again. */
export class Ranker {
  readonly #failed = new Set<Profile>();

  constructor(
    private readonly models: SearchModels,
    private readonly dispatcher: Dispatcher,
    private readonly db: Database,
    private readonly journal?: Journal,
  ) {}

  /** The embedding model's name, which vectors are stored under. */
  get model(): string | undefined {
    const { embedding } = this.models;
    return embedding && !this.#failed.has(embedding) ? embedding.model.name : undefined;
  }

  get reranks(): boolean {
    return this.models.rerank !== undefined;
  }

  async warnOfUnusableModels(): Promise<void> {
    for (const fault of this.models.errors) await this.#warn(fault);
  }

  /** Stores the passages' vectors and returns the query's vector, or undefined on failure. */
  async embed(path: string, query: string | undefined, passages: PassageHit[]): Promise<Vector | undefined> {
    const { embedding } = this.models;
    const model = embedding?.model.name ?? "";
    const texts = [...passages.map(passageText), ...(query === undefined ? [] : [truncate(query)])];
    return this.#request(embedding, `${path}/embed`, "", texts, (vectors: Vector[]) => ({
      value: vectors[passages.length] ?? [],
      statements: [
        dropOutdatedVectors(model, vectors[0] ?? []),
        ...passages.map(({ id }, index) => putVector(id, model, vectors[index] ?? [])),
      ],
    }));
  }

  async rerank(path: string, query: string, passages: PassageHit[]): Promise<Scores | undefined> {
    if (passages.length < 2) return undefined;
    const { rerank } = this.models;
    const texts = passages.map(passageText);
    return this.#request(rerank, `${path}/rerank`, truncate(query), texts, (scores: number[]) => ({
      value: Object.fromEntries(passages.map(({ id }, index) => [id, scores[index] ?? 0])),
      statements: [],
    }));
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
        await this.#warn(`Keyword search goes on without ${name}. ${error.message}`);
      }
      return undefined;
    }
  }

  async #warn(message: string): Promise<void> {
    const statements = this.dispatcher.warn([message]);
    if (statements.length > 0) await this.db.write(statements);
  }
}

function passageText({ heading, text }: PassageHit): string {
  return truncate(`${heading}\n${text}`.trim());
}

function truncate(text: string): string {
  return truncateToBytes(text, MAX_SEARCH_TEXT_BYTES);
}
