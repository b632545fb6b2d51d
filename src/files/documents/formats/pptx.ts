import { posix } from "node:path";
import { DomUtils, parseDocument } from "htmlparser2";
import { type Extracted, tableRow, Unreadable } from "../extracted.js";
import type { DocumentLimits } from "../limits.js";
import { checkPackage, unpackXml } from "./office.js";

type Element = ReturnType<typeof DomUtils.findAll>[number];
type Parent = Pick<Element, "children">;
type Package = Record<string, Uint8Array>;

/** Placeholders that repeat on every slide. */
const NOT_CONTENT = ["sldNum", "dt", "ftr", "hdr", "sldImg"];
/** As many as a sheet has rows. */
const MAX_POINTS = 2 ** 20;

export function readPptx(data: Buffer, limits: DocumentLimits): Extracted {
  checkPackage(data, limits);
  const files = unpackXml(data);
  const main = "ppt/presentation.xml";
  const targets = new Map(linksOf(files, main).map(({ id, path }) => [id, path]));
  const slides = all("p:sldId", xmlOf(files, main)).map(({ attribs }) => targets.get(attribs["r:id"]) ?? "");
  if (slides.length > limits.pages)
    throw new Unreadable(`it has ${slides.length} slides, and the limit is ${limits.pages}. Split it`);
  const parts = slides.map((path, index) => ({ place: `slide ${index + 1}`, text: slideText(files, path) }));
  const pictures = slides.flatMap((path, index) =>
    !parts[index]?.text && all("p:pic", xmlOf(files, path)).length > 0 ? [index + 1] : [],
  );
  const which = pictures.length === 1 ? `slide ${pictures[0]} has` : `slides ${pictures.join(", ")} have`;
  return { parts, omitted: pictures.length > 0 ? `${which} only pictures` : undefined };
}

function slideText(files: Package, path: string): string {
  const linked = (kind: string): Parent[] =>
    linksOf(files, path).flatMap((link) =>
      link.type?.endsWith(`/${kind}`) ? [xmlOf(files, link.path)] : [],
    );
  const notes = linked("notesSlide").flatMap(blocksOf).join("\n");
  return [
    ...blocksOf(xmlOf(files, path)),
    ...linked("diagramData").map(paragraphsOf),
    ...linked("chart").map(chartText),
    notes && `Speaker notes: ${notes}`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

/** The text of each shape and table, with the title first. */
function blocksOf(slide: Parent): string[] {
  const blocks: string[] = [];
  for (const shape of DomUtils.findAll(({ name }) => name === "p:sp" || name === "a:tbl", slide.children)) {
    const role = all("p:ph", shape)[0]?.attribs.type ?? "";
    const text = shape.name === "a:tbl" ? tableText(shape) : paragraphsOf(shape);
    if (!text || NOT_CONTENT.includes(role)) continue;
    if (role === "title" || role === "ctrTitle") blocks.unshift(`# ${text.replace(/\s+/g, " ")}`);
    else blocks.push(text);
  }
  return blocks;
}

function tableText(table: Element): string {
  return all("a:tr", table)
    .map((row) => tableRow(all("a:tc", row).map(paragraphsOf)))
    .join("\n");
}

/** A chart as its titles, and a row of labels and a row of values for each series. */
function chartText(chart: Parent): string {
  const rows = all("c:ser", chart).flatMap((series) => {
    const values = (...names: string[]): string[] => pointsOf(names.flatMap((name) => all(name, series)));
    return [
      tableRow(["", ...values("c:cat", "c:xVal")]),
      tableRow([values("c:tx").join(" "), ...values("c:val", "c:yVal")]),
    ];
  });
  return [paragraphsOf(chart), ...new Set(rows)].filter(Boolean).join("\n");
}

/** A chart leaves out its empty points, so each point has its index. Labels with several levels share one. */
function pointsOf(lists: Element[]): string[] {
  const points: string[] = [];
  for (const value of lists.flatMap((list) => all("c:v", list))) {
    const index = Math.min(Number((value.parent as Element).attribs.idx ?? 0), MAX_POINTS);
    points[index] = `${points[index] ?? ""} ${DomUtils.textContent(value)}`.trim();
  }
  return Array.from(points, (point) => point ?? "");
}

function paragraphsOf(parent: Parent): string {
  const lineOf = ({ children }: Element): string =>
    DomUtils.findAll(({ name }) => name === "a:t" || name === "a:br", children)
      .map((run) => (run.name === "a:br" ? "\n" : DomUtils.textContent(run)))
      .join("");
  return all("a:p", parent).map(lineOf).filter(Boolean).join("\n").trim();
}

/** The other files of the package that a file refers to. */
function linksOf(files: Package, path: string): { id?: string; type?: string; path: string }[] {
  const folder = posix.dirname(path);
  const list = `${folder}/_rels/${posix.basename(path)}.rels`;
  if (!files[list]) return [];
  return all("Relationship", xmlOf(files, list)).map(({ attribs: { Id, Type, Target = "" } }) => ({
    id: Id,
    type: Type,
    path: posix.resolve("/", folder, Target).slice(1),
  }));
}

function xmlOf(files: Package, path: string): Parent {
  if (!files[path]) throw new Error(`${path || "A slide"} is missing`);
  return parseDocument(new TextDecoder().decode(files[path]), { xmlMode: true });
}

function all(name: string, { children }: Parent): Element[] {
  return DomUtils.getElementsByTagName(name, children);
}
