import { hash } from "node:crypto";

/** 132 bits of a text's SHA-256. */
export function hashOf(text: string): string {
  return hash("sha256", text, "base64url").slice(0, 22);
}
