/** A tool's result that has images. Only an agent's model can be shown those, and everything else gets a text. */
import { isRecord } from "../spec/values.js";

export interface ResultWithImages {
  /** Data URLs. */
  $images: string[];
  /** The text that goes with the images, and the text that says that they are left out. */
  beside: string;
  without: string;
}

export function withImages(images: string[], beside: string, without: string): ResultWithImages {
  return { $images: images, beside, without };
}

export function hasImages(result: unknown): result is ResultWithImages {
  return isRecord(result) && Array.isArray(result.$images) && typeof result.without === "string";
}

export function withoutImages(result: unknown): unknown {
  return hasImages(result) ? result.without : result;
}
