// Writes small documents of each format, for the tests and the benchmark.
import { strToU8, zipSync } from "fflate";

const OFFICE = "http://schemas.openxmlformats.org";
const RELATION = `${OFFICE}/officeDocument/2006/relationships`;

export function zip(files) {
  return Buffer.from(
    zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, strToU8(text)]))),
  );
}

function links(list) {
  const entries = list.map(
    ([type, target], index) => `<Relationship Id="r${index}" Type="${RELATION}/${type}" Target="${target}"/>`,
  );
  return `<Relationships xmlns="${OFFICE}/package/2006/relationships">${entries.join("")}</Relationships>`;
}

/** Drawing commands that put lines of text in a column. */
export function column(lines, x = 50) {
  return `BT /Latin 10 Tf 12 TL ${x} 750 Td ${lines.map((line) => `(${line}) Tj T*`).join(" ")} ET`;
}

/** Drawing commands for Chinese text in a font that is not embedded, which only a character map can decode. */
export function chinese(lines) {
  const hex = (line) => Buffer.from(line, "utf16le").swap16().toString("hex");
  return `BT /Song 10 Tf 12 TL 50 750 Td ${lines.map((line) => `<${hex(line)}> Tj T*`).join(" ")} ET`;
}

/** A PDF with these drawing commands on each page. `isLocked` gives it a password that nobody knows. */
export function pdf(pages, { isLocked = false, annotations = "" } = {}) {
  const song = `/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[<</Type/Font/Subtype/CIDFontType0
    /BaseFont/STSong-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 4>>
    /FontDescriptor<</Type/FontDescriptor/FontName/STSong-Light/Flags 6>>>>]`;
  const fonts = "/Font<</Latin 3 0 R/Song 4 0 R>>";
  const objects = [
    "<</Type/Catalog/Pages 2 0 R>>",
    `<</Type/Pages/Count ${pages.length}/Kids[${pages.map((_, index) => `${5 + 2 * index} 0 R`).join(" ")}]>>`,
    "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    `<</Type/Font${song}>>`,
    ...pages.flatMap((commands, index) => [
      `<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<<${fonts}>>/Annots[${annotations}]/Contents ${6 + 2 * index} 0 R>>`,
      `<</Length ${commands.length}>>\nstream\n${commands}\nendstream`,
    ]),
  ];
  let text = "%PDF-1.4\n";
  const offsets = objects.map((object, index) => {
    const offset = text.length;
    text += `${index + 1} 0 obj\n${object}\nendobj\n`;
    return `${String(offset).padStart(10, "0")} 00000 n \n`;
  });
  const key = `<${"ab".repeat(32)}>`;
  const lock = isLocked ? `/ID[<01><01>]/Encrypt<</Filter/Standard/V 1/R 2/P -4/O${key}/U${key}>>` : "";
  const size = objects.length + 1;
  const table = `xref\n0 ${size}\n0000000000 65535 f \n${offsets.join("")}`;
  return Buffer.from(
    `${text}${table}trailer<</Size ${size}/Root 1 0 R${lock}>>\nstartxref\n${text.length}\n%%EOF`,
  );
}

export const run = (text) => `<w:r><w:t xml:space="preserve">${text}</w:t></w:r>`;
export const paragraph = (text, style) =>
  `<w:p>${style ? `<w:pPr><w:pStyle w:val="${style}"/></w:pPr>` : ""}${run(text)}</w:p>`;

/** A Word file with this XML as its body, and perhaps a footnote with the id 1. */
export function docx(body, footnote = "") {
  const names = `xmlns:w="${OFFICE}/wordprocessingml/2006/main"`;
  return zip({
    "_rels/.rels": links([["officeDocument", "word/document.xml"]]),
    "word/document.xml": `<w:document ${names}><w:body>${body}</w:body></w:document>`,
    "word/footnotes.xml": `<w:footnotes ${names}><w:footnote w:id="1">${paragraph(footnote)}</w:footnote></w:footnotes>`,
  });
}

/** A presentation of `{ title, text, notes }`. Its files are numbered backwards, as after slides were moved. */
export function pptx(slides) {
  const shape = (type, text) =>
    text
      ? `<p:sp><p:nvSpPr><p:nvPr><p:ph type="${type}"/></p:nvPr></p:nvSpPr><p:txBody><a:p><a:r><a:t>${text}</a:t></a:r></a:p></p:txBody></p:sp>`
      : "";
  const nameOf = (index) => `slide${slides.length - index}.xml`;
  const ids = slides.map((_, index) => `<p:sldId r:id="r${index}"/>`).join("");
  const files = {
    "ppt/presentation.xml": `<p:presentation><p:sldIdLst>${ids}</p:sldIdLst></p:presentation>`,
    "ppt/_rels/presentation.xml.rels": links(slides.map((_, index) => ["slide", `slides/${nameOf(index)}`])),
  };
  for (const [index, { title, text, notes }] of slides.entries()) {
    const name = nameOf(index);
    files[`ppt/slides/${name}`] =
      `<p:sld>${shape("body", text)}${shape("title", title)}${shape("sldNum", "99")}</p:sld>`;
    files[`ppt/slides/_rels/${name}.rels`] = links([["notesSlide", `../notesSlides/${name}`]]);
    files[`ppt/notesSlides/${name}`] = `<p:notes>${shape("body", notes)}</p:notes>`;
  }
  return zip(files);
}

/** A workbook with these rows for each sheet's name. A cell is a text, a number, a boolean, a date, `{ padded }` or null. */
export function xlsx(sheets) {
  const names = `xmlns="${OFFICE}/spreadsheetml/2006/main" xmlns:r="${RELATION}"`;
  const cell = (value, at) => {
    if (value === null) return "";
    if (typeof value === "string") return `<c r="${at}" t="inlineStr"><is><t>${value}</t></is></c>`;
    if (value.padded) return `<c r="${at}" s="2"><v>${value.padded}</v></c>`;
    if (value instanceof Date)
      return `<c r="${at}" s="1"><v>${value.getTime() / 86_400_000 + 25_569}</v></c>`;
    return typeof value === "boolean"
      ? `<c r="${at}" t="b"><v>${Number(value)}</v></c>`
      : `<c r="${at}"><v>${value}</v></c>`;
  };
  const row = (cells, index) =>
    `<row r="${index + 1}">${cells.map((value, at) => cell(value, `${"ABCDEFGH"[at]}${index + 1}`)).join("")}</row>`;
  const entries = Object.entries(sheets);
  const list = entries.map(
    ([name], index) => `<sheet name="${name}" sheetId="${index + 1}" r:id="r${index}"/>`,
  );
  return zip({
    "xl/workbook.xml": `<workbook ${names}><sheets>${list.join("")}</sheets></workbook>`,
    "xl/_rels/workbook.xml.rels": links([
      ...entries.map((_, index) => ["worksheet", `worksheets/sheet${index}.xml`]),
      ["styles", "styles.xml"],
    ]),
    "xl/styles.xml": `<styleSheet ${names}><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="164"/></cellXfs></styleSheet>`,
    ...Object.fromEntries(
      entries.map(([, rows], index) => [
        `xl/worksheets/sheet${index}.xml`,
        `<worksheet ${names}><sheetData>${rows.map(row).join("")}</sheetData></worksheet>`,
      ]),
    ),
  });
}
