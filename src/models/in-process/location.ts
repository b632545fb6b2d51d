import { join } from "node:path";
import { absolutePath, statOf } from "../../files/text.js";
import { AwfError } from "../../spec/errors.js";

const PREFIX = "local:";
/** The smallest embedding model in wide use. docs/project/performance.md has what was measured with it. */
const DEFAULT_EMBEDDING_MODEL = "Xenova/all-MiniLM-L6-v2";
const HUB_NAME = /^\w[\w.-]*\/\w[\w.-]*$/;

/** The forms of a model's weights, best first. The quantized ones are a quarter of the size, and faster. */
export const WEIGHTS = [
  { file: "onnx/model_quantized.onnx", dtype: "q8" },
  { file: "onnx/model.onnx", dtype: "fp32" },
] as const;

export type SearchApi = "embeddings" | "rerank";

/** Where the files of a model that runs in this process are, or will be once it is downloaded. */
export interface ModelLocation {
  folder: string;
  /** Its name on Hugging Face. Unset if the user has named a folder. */
  hubName?: string;
}

/** Reads a setting such as `local:owner/name` or `local:./folder`. Any other name is a model at an endpoint. */
export function locationOf(
  api: SearchApi,
  setting: string | undefined,
  { home, cwd }: { home: string; cwd: string },
): ModelLocation | undefined {
  if (!setting?.startsWith(PREFIX)) return undefined;
  const given = setting.slice(PREFIX.length);
  const name = given === "default" && api === "embeddings" ? DEFAULT_EMBEDDING_MODEL : given;
  if (HUB_NAME.test(name)) return { folder: join(home, "models", name), hubName: name };
  if (/^([.~/\\]|[A-Za-z]:)/.test(name)) return { folder: absolutePath(name, cwd) };
  const message = `${setting} names no model. Write local:OWNER/NAME for one on Hugging Face, or local:./FOLDER.`;
  throw new AwfError("bad_setting", message);
}

export function weightsIn(folder: string): (typeof WEIGHTS)[number] | undefined {
  return WEIGHTS.find(({ file }) => statOf(join(folder, file))?.isFile());
}
