import { keywords } from "../../../store/memory/words.js";
import type { Sentence } from "./sentences.js";

/** A sentence that scores below this fraction of the best score is dropped. */
const MIN_SCORE_RATIO = 0.4;

/** Returns the sentences most relevant to the goal, best first, or the leading ones if none is relevant. */
export function mostRelevant(goal: string, all: Sentence[], limit: number): Sentence[] {
  const sentences = distinct(goal, all);
  const cited = sentences.filter(({ source }) => source !== "");
  const warnings =
    cited.length > 0 ? sentences.filter(({ text, source }) => !source && text.startsWith("Warning: ")) : [];
  if (cited.length > 0 && cited.every(({ isNote }) => isNote)) return [...cited.slice(0, limit), ...warnings];
  const chosen = matchingSentences(goal, cited.length > 0 ? cited : sentences);
  const own = sentences.filter(({ source }) => !source.startsWith("memory"));
  const leading = own.some(isProse) ? own.filter(isProse) : own;
  return chosen.length > 0 ? [...chosen.slice(0, limit), ...warnings] : leading.slice(0, limit);
}

/** Returns only the sentences that match the goal, best first. */
export function matchingSentences(goal: string, sentences: Sentence[]): Sentence[] {
  const scored = score(goal, distinct(goal, sentences)).sort((a, b) => b.score - a.score);
  const best = scored[0]?.score ?? 0;
  return scored
    .filter(({ score }) => score > 0 && score >= best * MIN_SCORE_RATIO)
    .map(({ sentence }) => sentence);
}

function distinct(goal: string, all: Sentence[]): Sentence[] {
  return [...new Map(all.toReversed().map((sentence) => [sentence.text, sentence])).values()]
    .reverse()
    .filter(({ text }) => text !== goal.trim());
}

/** Whether the text is more than a name or a label. */
function isProse({ text }: Sentence): boolean {
  return /[\s。]/.test(text);
}

function score(goal: string, sentences: Sentence[]): { sentence: Sentence; score: number }[] {
  const texts = sentences.map(({ text }) => normalize(text));
  const terms = [...new Set(keywords(goal).map(stem))].map((term) => {
    const pattern = new RegExp(/^[a-z\d]/.test(term) ? `(?<![a-z\\d])${term}` : term, "u");
    const rarity = Math.log(1 + texts.length / (1 + texts.filter((text) => pattern.test(text)).length));
    return { pattern, weight: 1 + rarity };
  });
  const overlap = (text: string): number =>
    terms.reduce((sum, term) => sum + (term.pattern.test(text) ? term.weight : 0), 0);

  return sentences.map((sentence, index) => {
    const { text, heading, rank, isCode, source } = sentence;
    const isStatement = !isCode && text.length >= 30 && !/[?:]$/.test(text);
    const match = overlap(texts[index] ?? "") + 0.5 * overlap(normalize(heading));
    const weight = (isStatement ? 1 : 0.5) * (source.startsWith("memory") ? 0.7 : 1);
    return { sentence, score: (match * weight) / (1 + 0.15 * rank) };
  });
}

/** Lowercases, strips accents, and appends the parts of camelCase names as separate words. */
function normalize(text: string): string {
  const camelParts = text.match(/(?<=[a-z])[A-Z][a-z]+/g) ?? [];
  return [text, ...camelParts]
    .join(" ")
    .normalize("NFD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
}

function stem(word: string): string {
  return normalize(word).replace(/(?<=.{3})(?:ies|ied|ing|ed|es|e|s|y)$/, "");
}
