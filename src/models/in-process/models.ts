/** Embedding and reranking models that run in this process, through the optional package `@huggingface/transformers`. */
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { hashOf } from "../../files/hash.js";
import { missingPackageHandler } from "../../files/optional-packages.js";
import { MB, readText, statOf } from "../../files/text.js";
import { AwfError } from "../../spec/errors.js";
import { tryParseJson, valueAt } from "../../spec/values.js";
import { type ModelLocation, WEIGHTS, weightsIn } from "./location.js";

const PACKAGE = "@huggingface/transformers";
/** More tokens take much longer, and a passage seldom has them. */
const TRUNCATION = { truncation: true, max_length: 512 };

/** The part of the package that is used here. It is too large to install for its types alone. */
interface Tensor {
  data: Float32Array;
  dims: number[];
}
type Tokenizer = (text: string, options: object) => object;
type Network = (tokens: object) => Promise<Partial<Record<"last_hidden_state" | "logits", Tensor>>>;
type Loader<T> = { from_pretrained(folder: string, options: object): Promise<T> };
interface Transformers {
  AutoTokenizer: Loader<Tokenizer>;
  AutoModel: Loader<Network>;
  AutoModelForSequenceClassification: Loader<Network>;
}

export interface InProcessEmbedder {
  /** What its vectors are stored under. It changes with the model's weights. */
  id: string;
  embed(text: string, kind: "query" | "passage"): Promise<Float32Array>;
}

export type InProcessReranker = (query: string, passage: string) => Promise<number>;

/** Loads each model once for a runtime, when it is first used. It reads local files only. */
export class InProcessModels {
  readonly #loaded = new Map<string, Promise<{ tokenizer: Tokenizer; network: Network }>>();

  /** Throws if the model's files are not there. */
  embedder(location: ModelLocation): InProcessEmbedder {
    const { folder, hubName = folder } = location;
    const weights = statOf(join(folder, weightsOf(location).file));
    const setting = (file: string, path: string): unknown =>
      statOf(join(folder, file)) && valueAt(Object(tryParseJson(readText(join(folder, file), MB))), path);
    const uses = (mode: string): unknown => setting("1_Pooling/config.json", `pooling_mode_${mode}`);
    const pooling = uses("cls_token") ? "first" : uses("lasttoken") ? "last" : "mean";
    if (pooling === "mean" && uses("mean_tokens") === false)
      throw new AwfError("bad_setting", `${hubName} needs a kind of pooling that awf does not have.`);
    const prompts: Record<string, string> = Object(setting("config_sentence_transformers.json", "prompts"));
    const prefixes = { query: prompts.query ?? "", passage: prompts.document ?? prompts.passage ?? "" };
    // A model that is trained further keeps its size. A download must have the same id on every machine.
    const version = [weights?.size, location.hubName ?? weights?.mtimeMs, pooling, prefixes];
    return {
      id: `local:${hubName}:${hashOf(JSON.stringify(version)).slice(0, 12)}`,
      embed: async (text, kind) => {
        const output = await this.#run(location, "AutoModel", `${prefixes[kind]}${text}`, {});
        if (!output.last_hidden_state) throw new Error("It is not an embedding model.");
        return pooled(output.last_hidden_state, pooling);
      },
    };
  }

  /** Throws if the model's files are not there. */
  reranker(location: ModelLocation): InProcessReranker {
    weightsOf(location);
    return async (query, passage) => {
      const { logits } = await this.#run(location, "AutoModelForSequenceClassification", query, {
        text_pair: passage,
      });
      if (logits?.data.length !== 1) throw new Error("It is not a reranking model with one score.");
      return logits.data[0] as number;
    };
  }

  /** Takes one text at a time. That needs no padding, and keeps the process from other work only briefly. */
  async #run(
    location: ModelLocation,
    kind: Exclude<keyof Transformers, "AutoTokenizer">,
    text: string,
    options: object,
  ): ReturnType<Network> {
    const key = `${kind} ${location.folder}`;
    const loading = this.#loaded.get(key) ?? load(location, kind);
    this.#loaded.set(key, loading);
    loading.catch(() => this.#loaded.delete(key));
    const { tokenizer, network } = await loading;
    await nextTurn();
    return network(tokenizer(text, { ...TRUNCATION, ...options }));
  }
}

async function load(
  location: ModelLocation,
  kind: Exclude<keyof Transformers, "AutoTokenizer">,
): Promise<{ tokenizer: Tokenizer; network: Network }> {
  const library: Transformers = await import(PACKAGE).catch(missingPackageHandler("A local search model"));
  const options = { local_files_only: true, dtype: weightsOf(location).dtype };
  return {
    tokenizer: await library.AutoTokenizer.from_pretrained(location.folder, options),
    network: await library[kind].from_pretrained(location.folder, options),
  };
}

function weightsOf({ folder, hubName }: ModelLocation): (typeof WEIGHTS)[number] {
  const weights = weightsIn(folder);
  if (weights) return weights;
  if (!hubName) throw new AwfError("bad_setting", `The folder ${folder} has no ${WEIGHTS[1].file}.`);
  throw new AwfError("bad_setting", `${hubName} has not been downloaded. To download it: awf docs download`);
}

/** One vector for a text, from the vectors of its tokens. Only its direction counts, so a sum serves as the mean. */
function pooled({ data, dims }: Tensor, pooling: "first" | "last" | "mean"): Float32Array {
  const size = dims.at(-1) as number;
  if (pooling === "last") return data.slice(-size);
  const sum = data.slice(0, size);
  if (pooling === "first") return sum;
  for (let index = size; index < data.length; index++)
    sum[index % size] = (sum[index % size] as number) + (data[index] as number);
  return sum;
}
