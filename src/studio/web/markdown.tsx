import DOMPurify from "dompurify";
import { Marked } from "marked";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { escapeXml } from "../../draw/svg.js";

/** HTML is shown as plain text. Images are named but not loaded, because their URLs could leak data. */
const marked = new Marked({
  breaks: true,
  tokenizer: {
    html: () => undefined,
    tag: () => undefined,
    // Only asterisks outside a word mark emphasis, so that 2*3*4 and __init__.py stay whole. `false` means the usual rule.
    emStrong: (source, masked) =>
      source.startsWith("_") || /[\p{L}\p{N}]/u.test(masked.at(-source.length - 1) ?? "") ? undefined : false,
  },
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

/** Each of `citations` becomes a button where the text has it. */
type MarkdownProps = { text: string; citations?: string[]; onCitation?: (citation: string) => void };

export function Markdown({ text, citations = [], onCitation }: MarkdownProps): JSX.Element {
  const html = useMemo(() => {
    try {
      return DOMPurify.sanitize(marked.parse(text, { async: false }), ALLOWED);
    } catch {
      // The text nests too deeply to parse as Markdown.
      return `<pre>${escapeXml(text)}</pre>`;
    }
  }, [text]);
  const prose = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (prose.current && onCitation) linkCitations(prose.current, citations, onCitation);
  }, [html, citations.join()]);
  return <div ref={prose} class="prose" dangerouslySetInnerHTML={{ __html: html }} />;
}

function linkCitations(root: HTMLElement, citations: string[], onCitation: (citation: string) => void): void {
  // The longest comes first, so that guide.md:1 is not found inside guide.md:12.
  const longestFirst = citations.toSorted((a, b) => b.length - a.length);
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  for (let node = walker.nextNode(); node instanceof Text; node = walker.nextNode()) {
    const { data } = node;
    const [citation] = longestFirst
      .filter((one) => data.includes(one))
      .sort((a, b) => data.indexOf(a) - data.indexOf(b));
    if (citation === undefined || node.parentElement?.closest("button, a")) continue;
    const own = node.splitText(data.indexOf(citation));
    own.splitText(citation.length);
    const button = Object.assign(document.createElement("button"), {
      type: "button",
      className: "link",
      textContent: citation,
    });
    button.addEventListener("click", () => onCitation(citation));
    own.replaceWith(button);
  }
}
