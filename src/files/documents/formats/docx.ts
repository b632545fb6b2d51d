import mammoth from "mammoth";
import type { Extracted } from "../extracted.js";
import type { DocumentLimits } from "../limits.js";
import { htmlText } from "./html.js";
import { checkPackage, withXmlChanged } from "./office.js";

/** Fields, text with phonetic guides and right-to-left text. mammoth would drop these elements with their text. */
const WRAPPER = /(<\/?w:)(?:fldSimple|ruby|rubyBase|dir|bdo)(?=[\s/>])/g;
/** The other content that mammoth drops, by the element that its warning names. */
const DROPPED = { oMath: "its equations", altChunk: "the documents that are embedded in it" };

/** mammoth takes tracked changes as accepted, and lists the footnotes and endnotes at the end. */
export async function readDocx(data: Buffer, limits: DocumentLimits): Promise<Extracted> {
  checkPackage(data, limits);
  const { value, messages } = await mammoth.convertToHtml(
    { buffer: withReadableWrappers(data) },
    {
      styleMap: ["p[style-name='Title'] => h1:fresh"],
      includeEmbeddedStyleMap: false,
      convertImage: mammoth.images.imgElement(async () => ({ src: "" })),
    },
  );
  const html = value
    .replace(/<ol><li id="(foot|end)note-/, "<h1>Footnotes</h1>$&")
    .replace(/<a href="#(foot|end)note-ref-\d+">↑<\/a>/g, "");
  const dropped = Object.entries(DROPPED).flatMap(([element, name]) =>
    messages.some(({ message }) => message.includes(element)) ? [name] : [],
  );
  return { parts: [{ text: htmlText(html) }], omitted: dropped.join(" and ") || undefined };
}

/** Renames each wrapper to one whose content mammoth reads. */
function withReadableWrappers(data: Buffer): Buffer {
  return withXmlChanged(data, /^word\/(document\d*|footnotes|endnotes)\.xml$/, (xml) =>
    xml.replace(WRAPPER, "$1smartTag"),
  );
}
