/** Shared SVG helpers. An image loads no external resources, and follows the light or dark colour scheme. */
import { oneLine } from "../spec/values.js";

const PALETTES = {
  light: {
    page: "#fafaf9",
    card: "#ffffff",
    line: "#d6d3d1",
    edge: "#a8a29e",
    text: "#1c1917",
    soft: "#6b6560",
    accent: "#4f46e5",
  },
  dark: {
    page: "#131316",
    card: "#1c1c21",
    line: "#3a3a42",
    edge: "#6b6b76",
    text: "#ececf1",
    soft: "#a1a1ad",
    accent: "#a5b4fc",
  },
};

export type Palette = (typeof PALETTES)["light"];

export type Point = { x: number; y: number };
export type Box = Point & { width: number; height: number };

/** Escapes text or an attribute value. Characters that XML forbids are dropped. */
export function escapeXml(text: string): string {
  return text
    .toWellFormed()
    .replace(/(?![\n\t])[\p{Cc}\ufffe\uffff]/gu, "")
    .replace(/[<>&"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

/** Estimates a text's width. There is no font to measure with, so the estimate errs on the wide side. */
export function estimateTextWidth(text: string, size: number): number {
  const wide = text.match(/[^\u0020-\u2e7f]|[MW@]/gu)?.length ?? 0;
  return Math.ceil((text.length * 0.58 + wide * 0.45) * size);
}

/** Truncates a text to fit a width in pixels. */
export function truncateToWidth(text: string, size: number, width: number): string {
  let length = Math.ceil(width / size / 0.5);
  while (length > 1 && estimateTextWidth(oneLine(text, length), size) > width) length--;
  return oneLine(text, length);
}

export function svgText(text: string, x: number, y: number, kind: string): string {
  return `<text x="${Math.round(x)}" y="${Math.round(y)}" class="${kind}">${escapeXml(text)}</text>`;
}

export function svgDocument(
  { title, width, height }: { title: string; width: number; height: number },
  style: (colours: Palette) => string,
  body: string[],
): string {
  const [w, h] = [Math.ceil(width), Math.ceil(height)];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${w}" height="${h}" viewBox="0 0 ${w} ${h}" role="img" aria-label="${escapeXml(title)}" font-family="Inter, system-ui, Helvetica, Arial, sans-serif">`,
    `<style>${style(PALETTES.light)}\n@media (prefers-color-scheme: dark) {${style(PALETTES.dark)}}</style>`,
    `<rect class="page" width="${w}" height="${h}" rx="12"/>`,
    ...body,
    "</svg>",
  ].join("\n");
}
