import DOMPurify from "dompurify";
import { Marked } from "marked";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { escapeXml } from "../../draw/svg.js";

/** HTML is shown as plain text. Images are named but not loaded, because their URLs could leak data. */
const marked = new Marked({
  tokenizer: { html: () => undefined, tag: () => undefined },
  renderer: {
    image: ({ text, href }) => escapeXml(`[image: ${text || href}]`),
    checkbox: ({ checked }) => (checked ? "☑ " : "☐ "),
  },
});

const ALLOWED = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(
      " ",
    ),
  ALLOWED_ATTR: ["href", "start", "align"],
  ADD_URI_SAFE_ATTR: ["start", "align"],
  ALLOWED_URI_REGEXP: /^(https?|mailto):/i,
};

DOMPurify.addHook("afterSanitizeAttributes", (node) => {
  if (node instanceof HTMLAnchorElement)
    Object.assign(node, { target: "_blank", rel: "noopener noreferrer" });
});

export function Markdown({ text }: { text: string }): JSX.Element {
  const html = useMemo(() => {
    try {
      return DOMPurify.sanitize(marked.parse(text, { async: false }), ALLOWED);
    } catch {
      // The text nests too deeply to parse as Markdown.
      return `<pre>${escapeXml(text)}</pre>`;
    }
  }, [text]);
  return <div class="prose" dangerouslySetInnerHTML={{ __html: html }} />;
}
