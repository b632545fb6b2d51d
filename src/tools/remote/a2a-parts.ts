import type { Part } from "@a2a-js/sdk";

/** Returns the text and the data of an A2A message or artifact, and the number of its file parts. */
export function readParts(parts: Part[]): { text: string; data: unknown[]; files: number } {
  const contents = parts.flatMap(({ content }) => content ?? []);
  const texts = contents.flatMap((content) => (content.$case === "text" ? [content.value] : []));
  const data = contents.flatMap((content): unknown[] => (content.$case === "data" ? [content.value] : []));
  return { text: texts.join("\n\n"), data, files: contents.length - texts.length - data.length };
}

export function partOf(value: unknown): object {
  return typeof value === "string" ? { text: value } : { data: value, mediaType: "application/json" };
}
