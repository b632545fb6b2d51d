import { type Box, type Palette, svgDocument, svgText, truncateToWidth } from "./svg.js";

export interface SvgCard {
  title: string;
  rows: [name: string, value: string][];
}

const [WIDTH, GAP, PADDING, ROW, NAME_WIDTH] = [1040, 20, 24, 26, 130];

const style = ({ page, card, line, text, soft, accent }: Palette): string => `
.page { fill: ${page} } .card { fill: ${card}; stroke: ${line} } text { font-size: 13px; fill: ${text} }
.title { font-size: 15px; font-weight: 600; fill: ${accent} } .key { fill: ${soft} }`;

/** Draws rows of cards. The cards in a row share its width equally. */
export function cardsSvg(title: string, rows: SvgCard[][]): string {
  let top = GAP;
  const body = rows.flatMap((cards) => {
    const width = (WIDTH - GAP) / cards.length - GAP;
    const height = 2 * PADDING + 20 + ROW * Math.max(...cards.map(({ rows }) => rows.length));
    const y = top;
    top += height + GAP;
    return cards.flatMap((card, index) =>
      drawCard(card, { x: GAP + index * (width + GAP), y, width, height }),
    );
  });
  return svgDocument({ title, width: WIDTH, height: top }, style, body);
}

function drawCard({ title, rows }: SvgCard, { x, y, width, height }: Box): string[] {
  const left = x + PADDING;
  return [
    `<rect class="card" x="${x}" y="${y}" width="${width}" height="${height}" rx="12"/>`,
    svgText(title, left, y + PADDING + 12, "title"),
    ...rows.flatMap(([name, value], index) => {
      const line = y + PADDING + 42 + ROW * index;
      const shown = truncateToWidth(value, 13, width - 2 * PADDING - NAME_WIDTH);
      return [
        svgText(truncateToWidth(name, 13, NAME_WIDTH - 8), left, line, "key"),
        svgText(shown, left + NAME_WIDTH, line, "value"),
      ];
    }),
  ];
}
