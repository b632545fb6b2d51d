/** A tool's result that has images. Only an agent's model can be shown those, and everything else gets a text. */
import { imageUrlOf } from "../files/images.js";
import { isRecord } from "../spec/values.js";

export interface ResultWithImages {
  /** Data URLs. */
  $images: string[];
  /** The text that goes with the images. */
  text: string;
  /** The text that says that they are left out. */
  textWithoutImages: string;
}

/** Any tool's JSON could have these keys, so each image is checked as those from a file are. */
export function hasImages(result: unknown): result is ResultWithImages {
  if (!isRecord(result) || !Array.isArray(result.$images) || Object.keys(result).length !== 3) return false;
  const isImage = (url: unknown): boolean =>
    typeof url === "string" && imageUrlOf(url.slice(url.indexOf(",") + 1)) === url;
  return (
    typeof result.text === "string" &&
    typeof result.textWithoutImages === "string" &&
    result.$images.every(isImage)
  );
}

export function withoutImages(result: unknown): unknown {
  return hasImages(result) ? result.textWithoutImages : result;
}
