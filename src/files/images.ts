import { readFileSync } from "node:fs";
import { basename } from "node:path";
import type { Item } from "../spec/data/items.js";
import { AwfError, messageOf } from "../spec/errors.js";
import { MB, statOf } from "./text.js";

/** Each type's magic bytes in base64. An extension can be wrong, and providers refuse a mislabelled image. */
const SIGNATURES = { png: "iVBORw0KGg", jpeg: "/9j/", gif: "R0lGOD", webp: "UklGR" };
const MAX_IMAGES = { count: 10, bytes: 5 * MB };

export function isImage(file: string): boolean {
  return /\.(png|jpe?g|gif|webp)$/i.test(file);
}

/** Returns a data URL, or `undefined` if these bytes are no image that the providers take. */
export function imageUrlOf(base64: string): string | undefined {
  const [type] = Object.entries(SIGNATURES).find(([, start]) => base64.startsWith(start)) ?? [];
  // WebP shares its first bytes with WAV.
  if (type === "webp" && Buffer.from(base64.slice(0, 16), "base64").toString("latin1", 8) !== "WEBP")
    return undefined;
  return type && Buffer.byteLength(base64, "base64") <= MAX_IMAGES.bytes
    ? `data:image/${type};base64,${base64}`
    : undefined;
}

export function readImages(files: string[]): Item[] {
  if (files.length > MAX_IMAGES.count)
    throw new AwfError("bad_input", `A run can attach at most ${MAX_IMAGES.count} images.`);
  return files.map((file) => {
    try {
      const size = statOf(file)?.size ?? 0;
      if (size === 0 || size > MAX_IMAGES.bytes)
        throw new Error(`it is empty, or larger than the limit of ${MAX_IMAGES.bytes / MB} MB`);
      const image = imageUrlOf(readFileSync(file, "base64"));
      if (!image) throw new Error("it is not a PNG, JPEG, GIF or WebP image");
      return { name: basename(file), title: basename(file), text: "(an image)", image };
    } catch (error) {
      throw new AwfError("bad_input", `Cannot read ${file}: ${messageOf(error)}.`);
    }
  });
}
