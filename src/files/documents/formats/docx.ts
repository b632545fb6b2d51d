import mammoth from "mammoth";
import type { Extracted } from "../extracted.js";
import type { DocumentLimits } from "../limits.js";
import { htmlText } from "./html.js";
import { checkPackage } from "./office.js";

/** mammoth takes tracked changes as accepted, and lists the footnotes and endnotes at the end. */
export async function readDocx(data: Buffer, limits: DocumentLimits): Promise<Extracted> {
  checkPackage(data, limits);
  const { value } = await mammoth.convertToHtml(
    { buffer: data },
    {
      styleMap: ["p[style-name='Title'] => h1:fresh"],
      includeEmbeddedStyleMap: false,
      convertImage: mammoth.images.imgElement(async () => ({ src: "" })),
    },
  );
  const html = value
    .replace(/<ol><li id="(foot|end)note-/, "<h1>Footnotes</h1>$&")
    .replace(/<a href="#(foot|end)note-ref-\d+">↑<\/a>/g, "");
  return { parts: [{ text: htmlText(html) }] };
}
