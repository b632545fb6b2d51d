import { Graph, layout } from "@dagrejs/dagre";
import { AwfError } from "../spec/errors.js";
import { describeGuard } from "../spec/guards.js";
import { kindsOf } from "../spec/kinds.js";
import type { Node, Route, Spec } from "../spec/schema.js";
import { isTerminal, routesOf } from "../spec/traverse.js";
import { plural } from "../spec/values.js";
import { describeWork } from "./mermaid.js";
import type { Box, Palette, Point } from "./svg.js";
import { escapeXml, estimateTextWidth, svgDocument, svgText, truncateToWidth } from "./svg.js";

const MAX_WIDTH = 220;
const MARGIN = 20;
/** With more edges than this, as in a swarm, a label on each would make the diagram too wide to read. */
const MAX_LABELLED = 20;
const MAX_BRANCHES = 8;
/** With more edges than this, the layout blocks the event loop for seconds. */
const MAX_EDGES = 300;
const LOOP_WIDTH = 34;
const START = "$start";

/** The routes from one node to another, which are drawn as one arrow. */
interface Edge {
  from: string;
  to: string;
  routes: Route[];
  isOnError: boolean;
  tag: string;
}

const style = ({ page, card, line, edge, text, soft, accent }: Palette): string => `
.page { fill: ${page} } text { text-anchor: middle; fill: ${text} }
.name { font-size: 14px; font-weight: 600 } .detail, .tag { font-size: 11px; fill: ${soft} } .budget .tag { fill: ${accent} }
.node rect { fill: ${card}; stroke: ${line}; stroke-width: 1.5 } .node circle, .head { fill: ${edge} }
.line { fill: none; stroke: ${edge}; stroke-width: 1.5 } .on-error .line { stroke-dasharray: 4 4 }`;

/** Draws a workflow. The studio highlights elements by their `data-node`, `data-from` and `data-to`. */
export function toSvg(spec: Spec): string {
  const edges = edgesOf(spec);
  if (edges.length > MAX_EDGES)
    throw new AwfError(
      "refused",
      `A picture can have ${plural(MAX_EDGES, "edge")}. Draw this one as Mermaid.`,
    );
  const names = [START, ...Object.keys(spec.nodes), ...new Set(edges.map(({ to }) => to).filter(isTerminal))];
  const graph = new Graph().setGraph({ nodesep: 28, ranksep: 36, edgesep: 14 });
  for (const name of names) graph.setNode(name, sizeOfNode(name, spec.nodes[name]));
  for (const edge of edges) {
    graph.setEdge(edge.from, edge.to, {
      width: estimateTextWidth(edge.tag, 11) + (edge.from === edge.to ? LOOP_WIDTH : 0),
      height: edge.tag ? 14 : 0,
      labelpos: "r",
      labeloffset: 6,
    });
  }
  layout(graph);
  for (const { from, to, tag } of edges)
    if (from === to) Object.assign(graph.edge(from, to), selfLoop(graph.node(from), tag));
  // The size that dagre reports leaves out edges that curve around the sides.
  const { width = 0, height = 0 } = graph.graph();
  const xs = edges.flatMap(({ from, to, tag }) => {
    const { points, x = 0 } = graph.edge(from, to);
    return [...points.map((point: Point) => point.x), x + estimateTextWidth(tag, 11) / 2];
  });
  const [left, right] = [Math.min(0, ...xs) - MARGIN, Math.max(width, ...xs) + MARGIN];
  const title = `The workflow ${spec.name}`;
  return svgDocument({ title, width: right - left, height: height + 2 * MARGIN }, style, [
    `<g transform="translate(${-left} ${MARGIN})">`,
    ...edges.map((edge) => drawEdge(edge, graph.edge(edge.from, edge.to))),
    ...names.map((name) => drawNode(name, spec.nodes[name], graph.node(name))),
    "</g>",
  ]);
}

/** Routes an edge from a node to itself. dagre reserves room for one, but does not lead it back. */
function selfLoop({ x, y, width }: Box, tag: string): Point & { points: Point[] } {
  const side = x + width / 2;
  const far = side + LOOP_WIDTH;
  const points = [
    { x: side, y: y - 8 },
    { x: far, y: y - 20 },
    { x: far, y: y + 20 },
    { x: side, y: y + 8 },
  ];
  return { points, x: far + 6 + estimateTextWidth(tag, 11) / 2, y };
}

function edgesOf({ start, nodes, budgets }: Spec): Edge[] {
  const own = Object.entries(nodes).flatMap(([from, node]) =>
    Array.from(new Set(routesOf(node).map(({ to }) => to)), (to) => {
      const isOnError = !node.next.some((route) => route.to === to);
      const routes = (isOnError ? routesOf(node) : node.next).filter((route) => route.to === to);
      return { from, to, isOnError, routes };
    }),
  );
  const tags = own.map((edge) => tagOf(edge, budgets));
  const isShown = (tag: string, index: number): boolean =>
    own.length <= MAX_LABELLED || (/: \d+$/.test(tag) && tags.indexOf(tag) === index);
  const shown = tags.map((tag, index) => (isShown(tag, index) ? tag : ""));
  const tagged = own.map((edge, index) => ({ ...edge, tag: shown[index] ?? "" }));
  return [{ from: START, to: start, routes: [], isOnError: false, tag: "" }, ...tagged];
}

function tagOf({ routes, isOnError }: Pick<Edge, "routes" | "isOnError">, budgets: Spec["budgets"]): string {
  const spend = routes.find((route) => route.spend)?.spend;
  const [when, other] = routes.map((route) => route.when);
  if (spend) return `${spend}: ${budgets[spend]}`;
  const guard = when && !other ? describeGuard(when) : "";
  return isOnError ? "on error" : guard.length <= 28 ? guard : "";
}

function linesOf(name: string, node: Node | undefined): string[] {
  const branches = Object.keys(node?.parallel ?? {});
  const more = branches.length > MAX_BRANCHES ? [`and ${branches.length - MAX_BRANCHES} more`] : [];
  const work = node && describeWork(node);
  const details =
    branches.length > 0
      ? [...branches.slice(0, MAX_BRANCHES), ...more]
      : [work && work !== name ? work : kindsOf(node ?? {})[0]];
  return [
    truncateToWidth(name, 14, MAX_WIDTH),
    ...details.flatMap((text) => (text ? [truncateToWidth(text, 11, MAX_WIDTH)] : [])),
  ];
}

function sizeOfNode(name: string, node: Node | undefined): Pick<Box, "width" | "height"> {
  if (name === START) return { width: 12, height: 12 };
  const lines = linesOf(name, node);
  const widths = lines.map((text, index) => estimateTextWidth(text, index === 0 ? 14 : 11));
  return { width: Math.max(node ? 80 : 0, ...widths) + 32, height: 18 + 16 * lines.length };
}

function drawNode(name: string, node: Node | undefined, { x, y, width, height }: Box): string {
  const open = `<g class="node" data-node="${escapeXml(name)}">`;
  if (name === START) return `${open}<circle cx="${x}" cy="${y}" r="6"/></g>`;
  const top = y - height / 2;
  const lines = linesOf(name, node).map((text, index) =>
    svgText(text, x, top + 22 + 16 * index, index === 0 ? "name" : "detail"),
  );
  return `${open}<rect x="${x - width / 2}" y="${top}" width="${width}" height="${height}" rx="${node ? 10 : height / 2}"/>${lines.join("")}</g>`;
}

function drawEdge(edge: Edge, { points, x, y }: Partial<Point> & { points: Point[] }): string {
  const { from, to, routes, isOnError, tag } = edge;
  const at = (point: Point): string => `${point.x.toFixed(1)} ${point.y.toFixed(1)}`;
  const [first, before, last] = [points[0], points.at(-2), points.at(-1)] as [Point, Point, Point];
  // Round each bend with a curve between the midpoints of its two segments.
  const bends = points.slice(1, -1).map((bend, index) => {
    const next = points[index + 2] as Point;
    return `Q${at(bend)} ${at({ x: (bend.x + next.x) / 2, y: (bend.y + next.y) / 2 })}`;
  });
  const angle = (Math.atan2(last.y - before.y, last.x - before.x) * 180) / Math.PI;
  const spend = routes.find((route) => route.spend)?.spend;
  const why = routes.map(({ when }) => (when ? describeGuard(when) : "otherwise")).join("\n");
  return [
    `<g class="edge${isOnError ? " on-error" : ""}${spend ? " budget" : ""}" data-from="${escapeXml(from)}" data-to="${escapeXml(to)}"${spend ? ` data-budget="${escapeXml(spend)}"` : ""}>`,
    routes.some(({ when }) => when) ? `<title>${escapeXml(why)}</title>` : "",
    `<path class="line" d="M${at(first)} ${bends.join(" ")} L${at(last)}"/>`,
    `<path class="head" d="M0 0L-8 -4L-8 4Z" transform="translate(${at(last)}) rotate(${angle.toFixed(1)})"/>`,
    tag ? svgText(tag, x ?? 0, (y ?? 0) + 4, "tag") : "",
    "</g>",
  ].join("");
}
