/** Reads a server's tools and results. Whatever is faulty in them is dropped by itself, and costs nothing else. */
import { z } from "zod";
import { imageUrlOf } from "../../files/images.js";
import { asText, canonicalJson, isRecord, tryParseJson } from "../../spec/values.js";
import type { ResultWithImages } from "../image-results.js";

const record = z.looseObject({});
const text = z.string().optional().catch(undefined);

export const serverToolSchema = z.looseObject({
  name: z.string().min(1),
  description: z.string().catch(""),
  inputSchema: record.catch({}),
  annotations: record.catch({}),
});
export type ServerTool = z.output<typeof serverToolSchema>;

const contents = z.looseObject({ text, mimeType: text, blob: text });
const part = contents.extend({
  type: text,
  data: text,
  name: text,
  uri: text,
  resource: contents.optional().catch(undefined),
});
type Part = z.output<typeof part>;

export const serverResultSchema = z.object({
  content: z.array(part.catch(({ value }) => ({ text: asText(value) }))).catch([]),
  structuredContent: z.unknown().optional(),
  isError: z.boolean().catch(false),
});
export type ServerResult = z.output<typeof serverResultSchema>;

export function toolResultOf({ content, structuredContent }: ServerResult): string | ResultWithImages {
  const structured = addsNothing(structuredContent, content) ? [] : [JSON.stringify(structuredContent)];
  const textOfAll = (parts: Part[]): string => [...parts.map(textOf), ...structured].join("\n");
  const images = content.map(({ data, resource }) => imageUrlOf(data ?? resource?.blob ?? ""));
  if (!images.some(Boolean)) return textOfAll(content);
  return {
    $images: images.filter((image) => image !== undefined),
    text: textOfAll(content.filter((_, index) => !images[index])),
    textWithoutImages: textOfAll(content),
  };
}

function textOf({ type, text, name, uri, resource, mimeType }: Part): string {
  if (type === "resource_link") return `[${name}](${uri})`;
  return (
    text ?? resource?.text ?? `[A result of the type ${resource?.mimeType ?? mimeType ?? type} is left out.]`
  );
}

/** Most servers repeat their structured content: as JSON, or with each of its values as a part of its own. */
function addsNothing(structured: unknown, content: Part[]): boolean {
  if (structured == null) return true;
  const parsed = content.map(({ text = "" }) => tryParseJson(text) ?? null);
  if (parsed.some((json) => canonicalJson(json) === canonicalJson(structured))) return true;
  const shown = new Set(valuesIn([content, parsed]));
  return content.length > 0 && valuesIn(structured).every((value) => shown.has(value));
}

function valuesIn(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(valuesIn);
  return isRecord(value) ? Object.values(value).flatMap(valuesIn) : [asText(value)];
}
