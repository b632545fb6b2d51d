import { asText, clip, isRecord } from "../../../spec/values.js";

export interface Sentence {
  text: string;
  /** A citation such as `guide.md:12`, or empty if unknown. */
  source: string;
  heading: string;
  /** The rank of the sentence's passage in the search results, from 0. */
  rank: number;
  isCode: boolean;
  /** The sentence is a cited line from notes, so an earlier step already selected it. */
  isNote?: boolean;
  /** Set for an agent that cites. It is empty if the passage does not have the sentence word for word. */
  quote?: string;
}

interface Block {
  /** A file, a place in a file, a memory's label, or empty. */
  origin: string;
  /** The file's line that `lines` starts on. */
  line?: number;
  heading: string;
  lines: string[];
}

const MAX_SENTENCE_LENGTH = 400;
const BLOCK_START = /^\[(?:(.+?\.\w+, (?!.*\.\w+:\d+\]).+?|memory #\d+)|(.+?):(\d+))\](?: (.*))?$/;
const CITED = /^(.*) \[(.+:\d+|.+\.\w+, .+|memory #\d+)\]$/;
const STARTS_PARAGRAPH = /^\s*(?:[-*+] |\d+[.)] |\||[\p{L}\d _-]{1,30}: )/u;
const NOT_PROSE = /^\s*(?:#{1,6} |[|:\s=*_-]*$|<[^>]*>\s*$|\[!\[|!\[)/;
const SENTENCE_END = /(?<=[.!?])(?<!\be\.g\.|\bi\.e\.|\bvs\.|\betc\.)\s+(?=[^\p{Ll}])|(?<=[。！？])/gu;

/** Splits any value into sentences. Search results and notes keep their citations. */
export function sentencesOf(value: unknown): Sentence[] {
  if (Array.isArray(value)) return value.flatMap(sentencesOf);
  if (isRecord(value)) return Object.values(value).flatMap(sentencesOf);
  return blocksOf(asText(value)).flatMap(readBlock);
}

function blocksOf(text: string): Block[] {
  const blocks: Block[] = [{ origin: "", heading: "", lines: [] }];
  for (const line of text.split("\n")) {
    const [start, label, file, number, heading = ""] = (line.length < 2000 && BLOCK_START.exec(line)) || [];
    const firstLine = file ? Number(number) : undefined;
    if (start) blocks.push({ origin: file ?? label ?? "", line: firstLine, heading, lines: [] });
    else blocks.at(-1)?.lines.push(line);
  }
  return blocks;
}

function readBlock({ origin, line: first, heading, lines }: Block, index: number): Sentence[] {
  const sentence = (text: string, offset: number, isCode = false): Sentence => ({
    text: clip(isCode ? `\`${text.trim().replaceAll("`", "'")}\`` : stripMarkdown(text), MAX_SENTENCE_LENGTH),
    source: first === undefined ? origin : `${origin}:${first + offset}`,
    heading,
    rank: Math.max(0, index - 1),
    isCode,
  });

  // Notes and briefs are lists of cited lines. Their other lines are only layout.
  const noteLines = origin === "" || origin.startsWith("memory #") ? lines : [];
  const cited = noteLines.map((line) => line.length < 2000 && !NOT_PROSE.test(line) && CITED.exec(line));
  if (cited.some(Boolean)) {
    return cited.flatMap((match) =>
      match ? [{ ...sentence(match[1] ?? "", 0), source: origin || (match[2] ?? ""), isNote: !origin }] : [],
    );
  }
  return paragraphsOf(lines)
    .flatMap(({ text, offset, isCode }) => {
      if (isCode || /^\s*\|/.test(text)) return [sentence(text, offset, isCode)];
      let line = offset;
      let from = 0;
      return text.split(SENTENCE_END).map((part) => {
        const start = text.indexOf(part, from);
        line += text.slice(from, start).split("\n").length - 1;
        from = start;
        return sentence(part, line);
      });
    })
    .filter(({ text }) => /[\p{L}\p{N}]/u.test(text));
}

function paragraphsOf(lines: string[]): { text: string; offset: number; isCode: boolean }[] {
  const paragraphs: ReturnType<typeof paragraphsOf> = [];
  let open: (typeof paragraphs)[number] | undefined;
  let isCode = false;
  for (const [offset, line] of lines.entries()) {
    const isFence = /^\s*(```|~~~)/.test(line);
    if (isFence) isCode = !isCode;
    if (isFence || NOT_PROSE.test(line)) {
      open = undefined;
    } else if (open && !isCode && !STARTS_PARAGRAPH.test(line)) {
      open.text += `\n${line}`;
    } else {
      open = { text: line, offset, isCode };
      paragraphs.push(open);
    }
  }
  return paragraphs;
}

/** Drops list markers, link targets and table borders, which mean nothing out of context. */
function stripMarkdown(text: string): string {
  return text
    .slice(0, MAX_SENTENCE_LENGTH * 4)
    .replace(/\s+/g, " ")
    .replace(/^ ?(?:[-*+>] |\d+[.)] |\| )*| \| ?$/g, "")
    .replace(/\[([^\]]*)\]\([^)]*\)/g, "$1")
    .trim();
}
