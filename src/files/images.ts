import { readFileSync } from "node:fs";
import { basename, extname } from "node:path";
import { AwfError, messageOf } from "../spec/errors.js";
import type { Item } from "../spec/items.js";
import { MB, statOf } from "./text.js";

const TYPES: Record<string, string> = {
  ".png": "png",
  ".jpg": "jpeg",
  ".jpeg": "jpeg",
  ".gif": "gif",
  ".webp": "webp",
};
const MAX_IMAGES = { count: 10, bytes: 5 * MB };

export function isImage(file: string): boolean {
  return Object.hasOwn(TYPES, extname(file).toLowerCase());
}

export function readImages(files: string[]): Item[] {
  if (files.length > MAX_IMAGES.count)
    throw new AwfError("bad_input", `A goal can bring ${MAX_IMAGES.count} images.`);
  return files.map((file) => {
    try {
      const size = statOf(file)?.size ?? 0;
      if (size === 0 || size > MAX_IMAGES.bytes)
        throw new Error(`it is empty, or larger than the limit of ${MAX_IMAGES.bytes / MB} MB`);
      const image = `data:image/${TYPES[extname(file).toLowerCase()]};base64,${readFileSync(file, "base64")}`;
      return { name: basename(file), title: basename(file), text: "(an image)", image };
    } catch (error) {
      throw new AwfError("bad_input", `Cannot read ${file}: ${messageOf(error)}.`);
    }
  });
}
