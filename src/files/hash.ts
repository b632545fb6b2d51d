import { createHash, hash } from "node:crypto";
import { isLarge, jsonPieces } from "../spec/large-values.js";

/** 132 bits of a text's SHA-256. */
export function hashOf(text: string): string {
  return hash("sha256", text, "base64url").slice(0, 22);
}

/** The `hashOf` a prefix followed by the JSON of a parsed value, without holding all of that text at once. */
export function hashOfJson(value: unknown, prefix = ""): string {
  if (!isLarge(value)) return hashOf(`${prefix}${JSON.stringify(value)}`);
  const sha = createHash("sha256").update(prefix);
  for (const piece of jsonPieces(value)) sha.update(piece);
  return sha.digest("base64url").slice(0, 22);
}
