import { isUtf8 } from "node:buffer";
import { decodeBuffer } from "encoding-sniffer";
import { compile, type DomNode, type FormatCallback } from "html-to-text";
import { parse, serialize } from "parse5";
import { type Extracted, tableRow } from "../extracted.js";

const NOT_CONTENT = [
  "script, style, noscript, template, title, svg, img, del, rt, button, select, [hidden], [aria-hidden=true]",
  "nav, body > footer, [role=navigation], [role=banner], [role=contentinfo], [role=search], [role=menu]",
  // The menus that Bootstrap and MediaWiki mark only by a class.
  ".navbar, .breadcrumb, .dropdown-menu, .mw-portlet, .mw-editsection",
].flatMap((list) => list.split(", "));
/** What a page hides until a tab or a heading is clicked. */
const FOLDED = [
  "[role=tabpanel][hidden]",
  "[role=tabpanel][aria-hidden=true]",
  "[hidden][hidden=until-found]",
];
const HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"];
const MAX_SPAN = 100;
/** Marks a true heading until the lines that only start like one have been indented. */
const HEADING_MARK = "\0";

const heading: FormatCallback = (element, walk, builder) => {
  const marks = "#".repeat(Number(element.name?.slice(1)));
  builder.openBlock({ leadingLineBreaks: 2 });
  walk(element.children, builder);
  const blockTransform = (text: string): string =>
    text.trim() && `${HEADING_MARK}${marks} ${text.replace(/\s+/g, " ").trim()}`;
  builder.closeBlock({ trailingLineBreaks: 2, blockTransform });
};

/** Without a mark, 10 to the power of 6 would read as 106. */
const superscript: FormatCallback = (element, walk, builder) => {
  if (/^[-−+]?\d/.test(element.children[0]?.data ?? "")) builder.addInline("^");
  walk(element.children, builder);
};

/** The fences keep a line of code that starts with `#` from being taken for a heading. */
const code: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ isPre: true, leadingLineBreaks: 2 });
  walk(element.children, builder);
  builder.closeBlock({
    trailingLineBreaks: 2,
    blockTransform: (text) => `\`\`\`\n${text.trimEnd()}\n\`\`\``,
  });
};

/** Writes each row on one line. A cell that spans rows is repeated in each, so that the columns line up. */
const table: FormatCallback = (element, walk, builder) => {
  const textIn = (cell: DomNode): string => {
    let text = "";
    builder.openBlock({ leadingLineBreaks: 0 });
    walk(cell.children, builder);
    builder.closeBlock({ trailingLineBreaks: 0, blockTransform: (own) => ((text = own), "") });
    return text;
  };
  builder.openBlock({ leadingLineBreaks: 2 });
  if (isLayout(element)) walk(element.children, builder);
  else {
    const captions = childrenNamed(element, /^caption$/).map(textIn);
    const rows = childrenNamed(element, /^tr$/);
    const grid: string[][] = rows.map(() => []);
    for (const [index, row] of rows.entries()) {
      let column = 0;
      for (const cell of childrenNamed(row, /^t[dh]$/)) {
        while (grid[index]?.[column] !== undefined) column++;
        const [text, width] = [textIn(cell), spanOf(cell, "colspan")];
        for (const cells of grid.slice(index, index + spanOf(cell, "rowspan")))
          for (let offset = 0; offset < width; offset++) cells[column + offset] = offset === 0 ? text : "";
      }
    }
    for (const line of [
      ...captions,
      ...grid.map((cells) => tableRow(Array.from(cells, (cell) => cell ?? ""))),
    ]) {
      builder.addLiteral(line);
      builder.addLineBreak();
    }
  }
  builder.closeBlock({ trailingLineBreaks: 2, blockTransform: (text) => text.trim() });
};

/** Looks through whatever wraps the rows and cells of a table, such as `tbody` or `form`. */
function childrenNamed({ type, children }: DomNode, name: RegExp): DomNode[] {
  return (type === "tag" ? children : []).flatMap((child) =>
    name.test(child.name ?? "") ? [child] : childrenNamed(child, name),
  );
}

function spanOf({ attribs }: DomNode, name: string): number {
  return Math.min(Math.max(Number.parseInt(attribs?.[name], 10) || 1, 1), MAX_SPAN);
}

/** A table that holds headings or other tables lays out a page, and its cells are read as paragraphs. */
function isLayout({ type, children }: DomNode): boolean {
  return (
    type === "tag" && children.some((child) => /^(table|h[1-3])$/.test(child.name ?? "") || isLayout(child))
  );
}

function converterFor(baseElements: string[]): (html: string) => string {
  return compile({
    wordwrap: false,
    baseElements: { selectors: baseElements, returnDomByDefault: baseElements.includes("body") },
    limits: { maxInputLength: Number.POSITIVE_INFINITY },
    formatters: { heading, superscript, code, table },
    selectors: [
      ...HEADINGS.map((selector) => ({ selector, format: "heading" })),
      ...HEADINGS.map((name) => ({ selector: `${name} > button`, format: "inline" })),
      ...FOLDED.map((selector) => ({ selector, format: "block" })),
      ...["s", "strike"].map((selector) => ({
        selector,
        format: "inlineSurround",
        options: { prefix: "~~", suffix: "~~" },
      })),
      { selector: "sup", format: "superscript" },
      ...["td", "th", "dt", "dd", "figcaption", "summary"].map((selector) => ({ selector, format: "block" })),
      { selector: "a", format: "inline" },
      { selector: "ul", options: { itemPrefix: "- " } },
      { selector: "pre", format: "code" },
      { selector: "table", format: "table" },
      ...NOT_CONTENT.map((selector) => ({ selector, format: "skip" })),
    ],
  });
}

/** The text of a page's main content, or of its body if it marks none, with headings and lists as in Markdown. */
export function htmlText(html: string): string {
  const text = converterFor(["main", "[role=main]"])(html).trim() || converterFor(["body"])(html).trim();
  return text
    .replace(/^```\n[^]*?\n```$|^(?=#+ )/gm, (code) => code || " ")
    .replaceAll(HEADING_MARK, "")
    .replace(/\n{3,}/g, "\n\n");
}

export function readHtml(data: Buffer): Extracted {
  const html = isUtf8(data) ? new TextDecoder().decode(data) : decodeBuffer(data);
  // parse5 adds the end tags that a page leaves out, as a browser does.
  return { parts: [{ text: htmlText(serialize(parse(html))) }] };
}
