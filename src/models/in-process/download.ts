import { createWriteStream } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { proxiedFetch } from "../../net/proxy.js";
import { AwfError, messageOf } from "../../spec/errors.js";
import { WEIGHTS, weightsIn } from "./location.js";

const DEFAULT_HUB = "https://huggingface.co";
const REQUIRED = ["config.json", "tokenizer.json", "tokenizer_config.json"];
/** sentence-transformers says in these how a text becomes one vector. */
const OPTIONAL = ["1_Pooling/config.json", "config_sentence_transformers.json"];

interface DownloadOptions {
  hub?: string;
  signal?: AbortSignal;
  /** Called as each file begins, with its size if the server gives that. */
  onFile: (file: string, bytes: number | undefined) => void;
}

/** Downloads a model from Hugging Face, whole or not at all. Returns false if it is there already. */
export async function downloadModel(
  name: string,
  folder: string,
  options: DownloadOptions,
): Promise<boolean> {
  if (weightsIn(folder)) return false;
  const { hub = DEFAULT_HUB, signal, onFile } = options;
  await mkdir(dirname(folder), { recursive: true });
  const partial = await mkdtemp(`${folder}.partial-`);

  /** Returns the status of the answer, which is 200 if the file was saved. */
  const save = async (file: string): Promise<number> => {
    const url = `${hub.replace(/\/$/, "")}/${name}/resolve/main/${file}`;
    const { status, headers, body } = await proxiedFetch(url, { signal });
    if (status !== 200 || !body) return body?.cancel().then(() => status) ?? status;
    onFile(file, Number(headers.get("content-length")) || undefined);
    await mkdir(dirname(join(partial, file)), { recursive: true });
    await pipeline(body, createWriteStream(join(partial, file)));
    return status;
  };
  const saveIfPresent = async (file: string): Promise<boolean> => {
    const status = await save(file);
    if (status === 200 || status === 404) return status === 200;
    throw new Error(
      `the server answered ${status} for ${file}. Check the name, and that the model is public`,
    );
  };

  try {
    for (const file of REQUIRED) if (!(await saveIfPresent(file))) throw new Error(`it has no ${file}`);
    for (const file of OPTIONAL) await saveIfPresent(file);
    if (!(await saveIfPresent(WEIGHTS[0].file)) && !(await saveIfPresent(WEIGHTS[1].file)))
      throw new Error(`it has no ${WEIGHTS[1].file}. Choose a model that is published in ONNX form`);
    // A large model keeps its numbers in a second file.
    await saveIfPresent(`${weightsIn(partial)?.file}_data`);
    await rename(partial, folder);
    return true;
  } catch (error) {
    throw new AwfError("endpoint", `The model ${name} could not be downloaded: ${messageOf(error)}.`);
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
}
